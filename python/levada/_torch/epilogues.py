"""Finding the nodes after a kernel that it can compute while a tile is at hand."""

from __future__ import annotations

import heapq
from collections.abc import Container

from levada._torch.graph import Graph, Node, Value
from levada._torch.operators.registry import aten, kind_of, operator_for
from levada._torch.operators.views import permute, reshape, transpose

_LONGEST = 32
_SOFTMAXES = (aten._softmax.default, aten._safe_softmax.default)
Path = tuple[Node, ...]  # the views since the kernel


def permutes(node: Node) -> bool:
    found = operator_for(node.op)
    return found is not None and found.lower in (permute, transpose)


def _reshapes(node: Node) -> bool:
    if node.op is aten.expand.default:
        return bool(node.result.tensor.shape == node.arguments[0].tensor.shape)
    found = operator_for(node.op)
    return found is not None and found.lower is reshape


def _keeps_rows(view: Node) -> bool:
    """If not, an operand's subscripts would need a division for each element."""
    before, after = view.arguments[0].tensor.shape, view.result.tensor.shape
    if len(before) <= 3 and before[-1:] == after[-1:]:
        return True
    return [n for n in before if n != 1] == [n for n in after if n != 1]


class Epilogues:
    def __init__(self, graph: Graph, eager: Container[Node], exposed: Container[Value]) -> None:
        self._graph, self._eager, self._exposed = graph, eager, exposed
        self.taken: set[Node] = set()

    def of(self, kernel: Node) -> tuple[list[Node], list[Node]]:
        """The kernel with the longest epilogue of which the outside sees only the last result.

        If that is the scores of attention, also the nodes from the softmax to the second product.
        """
        nodes, length = [kernel], 1
        paths: dict[Value, Path] = {kernel.result: ()}
        pending: list[tuple[int, Node]] = []
        while len(kernel.results) == 1 and len(nodes) < _LONGEST:
            for user in self._graph.users[nodes[-1].result]:
                if (self._graph.positions[user], user) not in pending:
                    heapq.heappush(pending, (self._graph.positions[user], user))
            if not pending or nodes[-1].result in self._exposed:
                break
            _, node = heapq.heappop(pending)
            if not self._is_free(node):
                break
            if not pending and _weighs_scores(node, kernel, paths):
                if rest := self._up_to_the_values(node, kernel):
                    return nodes, rest
            if (path := _path_through(node, paths)) is None:
                break
            paths[node.result] = path
            nodes.append(node)
            if not pending and kind_of(node).is_pointwise:
                length = len(nodes)
        return nodes[:length], []

    def _is_free(self, node: Node) -> bool:
        return node not in self._eager and node not in self.taken

    def _up_to_the_values(self, softmax: Node, kernel: Node) -> list[Node]:
        rest = [softmax]
        while (weights := rest[-1].result) not in self._exposed:
            user = self._graph.only_user(weights)
            if user is None or not self._is_free(user):
                break
            rest.append(user)
            if user.op is aten.bmm.default:
                values = user.arguments[1]
                is_whole = weights.tensor.shape == kernel.result.tensor.shape
                return (
                    rest
                    if is_whole and values is not weights and 0 not in values.tensor.shape
                    else []
                )
            if not _reshapes(user):
                break
        return []


def _path_through(node: Node, paths: dict[Value, Path]) -> Path | None:
    inner = [operand for operand in node.operands if operand in paths]
    path, shape = paths[inner[0]], node.first_tensor.tensor.shape
    if _reshapes(node) and shape == inner[0].tensor.shape:
        return path
    if permutes(node) or (_reshapes(node) and _keeps_rows(node)):
        return *path, node
    fits = all(paths[each] == path and each.tensor.shape == shape for each in inner)
    return path if fits and kind_of(node).is_pointwise else None


def _weighs_scores(node: Node, kernel: Node, paths: dict[Value, Path]) -> bool:
    """Whether it is a softmax along the rows of the kernel's products."""
    if kernel.op is not aten.bmm.default or node.op not in _SOFTMAXES:
        return False
    scores, dim = node.arguments[:2]
    shape, products = scores.tensor.shape, kernel.result.tensor
    return (
        dim in (-1, len(shape) - 1)
        and shape[-1:] == products.shape[-1:]
        and not any(map(permutes, paths[scores]))
        and scores.tensor.dtype == node.result.tensor.dtype == products.dtype
        and 0 not in products.shape + kernel.arguments[0].tensor.shape
    )
