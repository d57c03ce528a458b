"""`levada compile`: shared libraries that run without Python or a compiler."""
