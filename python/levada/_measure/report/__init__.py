"""A trace as a table by source line, and as a page."""
