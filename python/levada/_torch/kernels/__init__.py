"""The loop nests for the CPU that the optimizer could not find from plain formulas."""
