"""Build a site from a table of sensors and a survey."""
