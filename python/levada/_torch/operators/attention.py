"""PyTorch's fused attention operators."""

from typing import Any

from levada._core import Expr
from levada._torch.arrays import Array, allocate
from levada._torch.kernels.tiled_attention import Attention, attend, gradients_of
from levada._torch.numbers import Number, number, sqrt
from levada._torch.operators.registry import Kind, Result, aten, lowers
from levada._torch.writing import NotCovered


def _task(
    queries: Array,
    keys: Array,
    values: Array,
    dropout: float,
    is_causal: bool,
    mask: Array | None,
    scale: float | None,
) -> tuple[Attention, Number]:
    if dropout != 0:
        raise NotCovered("with dropout")
    if any(extent == 0 for extent in (*queries.shape, *values.shape)):
        raise NotCovered("for an empty sequence")
    usual = 1 / sqrt(number(queries.shape[-1], "float64"))
    factor = number(usual if scale is None else scale, queries.dtype).now()

    def score(product: Number, at: list[Expr]) -> Number:
        return product * factor if mask is None else product * factor + mask[at]

    return Attention(queries, keys, values, score, is_causal, True), factor


@lowers(aten._scaled_dot_product_flash_attention_for_cpu.default, kind=Kind.KERNEL)
def attention(out: Result, *arguments: Any) -> list[Array | None]:
    task, _ = _task(*arguments)
    # With the heads of a query side by side, as the projection that follows wants them.
    result = allocate(out.shape, out.dtype, [0, 2, 1, 3])
    log_totals = allocate(out.shape[:-1], out.dtype) if out.wanted[1] else None
    attend(task, result, log_totals)
    return [result, log_totals]


@lowers(aten._scaled_dot_product_flash_attention_for_cpu_backward.default, kind=Kind.KERNEL)
def gradients(out: Result, gradient: Array, *rest: Any) -> list[Array]:
    return gradients_of(*_task(*rest[:3], *rest[5:]), gradient, *rest[3:5])


@lowers(aten._scaled_dot_product_efficient_attention.default, kind=Kind.KERNEL)
def attention_on_a_gpu(
    out: Result, queries: Array, keys: Array, values: Array, mask: Array | None, *rest: Any
) -> list[Array | None]:
    if any(out.wanted[1:]):  # they are in the form that PyTorch's backward kernel reads
        raise NotCovered("for training")
    _, dropout, is_causal, scale = rest
    return attention(out, queries, keys, values, dropout, is_causal, mask, scale)
