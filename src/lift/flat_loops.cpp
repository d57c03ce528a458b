#include "lift/flat_loops.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "lift/groups.hpp"
#include "lift/polynomials.hpp"
#include "lift/visit.hpp"

namespace levada::lift {
namespace {

using namespace ir;

constexpr std::int64_t kShortestRow = 8;

class Nester {
 public:
  Nester(const NodePtr& body, Sketch& sketch) : sketch_(sketch) {
    for (const Access& access : accesses_in(body, sketch)) {
      const std::vector<Expr> found = multipliers(
          access.memlet.subscripts.back(), [&](Expr e) { return sketch.bets.is_invariant(e); });
      std::vector<Expr>& known = strides_[owner_of(access.memlet.container)];
      if (found.size() > 1) known.insert(known.end(), found.begin(), found.end());
    }
  }

  NodePtr visit(const NodePtr& node) {
    const NodePtr result = ir::map_children(node, [&](const NodePtr& n) { return visit(n); });
    const auto* loop = result->as<For>();
    const auto length = loop && node->id != sketch_.outermost ? row_length(*loop) : std::nullopt;
    if (!length) return result;

    sketch_.bets.add(*length - 1);
    const Symbol row = sketch_.names.symbol();
    const Symbol column = sketch_.names.symbol();
    const NodePtr body =
        substitute(loop->body, {{loop->index, loop->begin + row * *length + column}});
    const auto make = [&](Node::Kind kind) {
      return make_node(sketch_.names.node(), node->location, std::move(kind));
    };
    const NodePtr inner = make(Sequence{{make(For{{column, 0, *length, body}})}});
    return with_kind(*node,
                     For{{row, 0, *divide_exactly(loop->end - loop->begin, *length), inner}});
  }

 private:
  /// Buffers that take turns have one layout.
  BaseId owner_of(Container container) const {
    const BaseId base = sketch_.memory.at(container);
    const Rotation* rotation = rotation_of(base, sketch_);
    return rotation ? rotation->turns.front() : base;
  }

  std::optional<Expr> row_length(const Loop& loop) {
    const Expr trips = loop.end - loop.begin;
    std::optional<Expr> shortest;
    for_each_node(loop.body, [&](const NodePtr& node) {
      analysis::for_each_access(*node, [&](const analysis::Access& access) {
        if (!sketch_.base_of(access.container)) return;
        const auto offset = sym::as_linear(access.subscripts->back(), loop.index);
        if (!offset || offset->slope.as_constant().value_or(0) <= 0) return;
        for (const Expr& stride : strides_[owner_of(access.container)]) {
          const auto length = divide_exactly(stride, offset->slope);
          if (!length || length->as_constant().value_or(kShortestRow) < kShortestRow ||
              *length == trips || !divide_exactly(trips, *length))
            continue;
          if (!shortest || divide_exactly(*shortest, *length)) shortest = length;
        }
      });
    });
    return shortest;
  }

  Sketch& sketch_;
  std::map<BaseId, std::vector<Expr>> strides_;
};

}  // namespace

NodePtr with_flat_loops_nested(Sketch& sketch) {
  constexpr int kMostRounds = 3;
  NodePtr body = sketch.body;
  for (int round = 0; round < kMostRounds; ++round) {
    const NodePtr before = body;
    body = Nester(body, sketch).visit(body);
    if (body == before) break;
  }
  return body;
}

}  // namespace levada::lift
