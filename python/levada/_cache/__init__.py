"""Variants on disk. Finding one there takes neither the reader nor the optimizer."""
