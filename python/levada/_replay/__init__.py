"""Running the entries of a capture again, each in a process of its own."""
