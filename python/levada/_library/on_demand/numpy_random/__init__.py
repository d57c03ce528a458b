"""`np.random`, with the same streams as NumPy and the same state afterwards."""

from levada._library.on_demand.numpy_random import choices, generator, legacy, outside, streams

__all__ = ["choices", "generator", "legacy", "outside", "streams"]
