"""Plans for block-sparse products."""
