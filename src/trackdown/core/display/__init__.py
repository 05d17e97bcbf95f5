"""What pictures, pages and notebooks share."""
