"""Times as logs spell them."""
