"""Block-sparse matrices times multivectors."""

from levada._sparse.plan import plan

__all__ = ["plan"]
