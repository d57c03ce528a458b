#include "transform/boxes.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"

namespace levada::transform {
namespace {

using namespace ir;

constexpr std::int64_t kMaxThickness = 8;

}  // namespace

std::optional<BoxWrite> as_box_write(const NodePtr& node, Container array) {
  std::vector<const Loop*> loops;
  std::vector<NodePtr> blocks{node};
  while (blocks.size() == 1 && blocks.front()->as<Map>()) {
    loops.push_back(blocks.front()->as_loop());
    blocks = nodes_of(loops.back()->body);
  }
  const auto is_write = [&](const NodePtr& block) {
    const auto* store = block->as<Store>();
    return store && store->target.container == array && !store->combine;
  };
  const auto found = std::ranges::find_if(blocks, is_write);
  if (loops.empty() || found == blocks.end()) return std::nullopt;
  const std::vector<Expr>& subscripts = (*found)->as<Store>()->target.subscripts;
  int accesses = 0;
  for_each_node(node, [&](const NodePtr& inner) {
    analysis::for_each_access(
        *inner, [&](const analysis::Access& access) { accesses += access.container == array; });
  });
  if (subscripts.size() != loops.size() || accesses != 1 || analysis::effects_of(node).may_fail ||
      can_end_early(loops.back()->body))
    return std::nullopt;

  const std::set<Symbol> inner = analysis::symbols_defined_in(node);
  const auto varies = [&](Expr expr) { return uses_any(expr, inner); };
  const bool is_alone =
      *found == blocks.back() &&
      std::all_of(blocks.begin(), found, [](auto& one) { return one->template as<Let>(); });
  BoxWrite write{{subscripts, subscripts},
                 (*found)->as<Store>(),
                 {},
                 std::vector<Symbol>(loops.size()),
                 blocks,
                 is_alone};
  for (const Loop* loop : loops) {
    const auto follows = [&](Expr subscript) { return !varies(subscript - loop->index); };
    const std::size_t axis = std::ranges::find_if(subscripts, follows) - subscripts.begin();
    if (axis == subscripts.size() || varies(loop->begin) || varies(loop->end)) return std::nullopt;
    write.axes.push_back(axis);
    write.indices[axis] = loop->index;
    write.box.begin[axis] = subscripts[axis] - loop->index + loop->begin;
    write.box.end[axis] = subscripts[axis] - loop->index + loop->end;
  }
  return write;
}

std::optional<Frame> frame_between(const Box& outer, const Box& inner, const sym::Facts& facts) {
  Frame frame;
  for (std::size_t axis = 0; axis < outer.begin.size(); ++axis) {
    const auto thickness = [&](Expr gap) { return facts.simplify(gap).as_constant().value_or(-1); };
    frame.low.push_back(thickness(inner.begin[axis] - outer.begin[axis]));
    frame.high.push_back(thickness(outer.end[axis] - inner.end[axis]));
    const auto [least, most] = std::minmax(frame.low.back(), frame.high.back());
    if (least < 0 || most > kMaxThickness) return std::nullopt;
  }
  return frame;
}

NodePtr copy_of_box(Container target, Container source, const Box& box,
                    const std::vector<std::size_t>& axes, const Node& origin, Names& names) {
  const NodeMaker make(names, origin);
  std::vector<Expr> subscripts;
  while (subscripts.size() < axes.size()) subscripts.emplace_back(names.symbol());
  NodePtr nest = make.block(Store{{target, subscripts}, load({source, subscripts}), std::nullopt});
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const Symbol index = *subscripts[*axis].as_symbol();
    nest = make(Map{{index, box.begin[*axis], box.end[*axis], make.sequence({nest})}, {}});
  }
  return nest;
}

std::vector<NodePtr> only_frame(const Node& nest, const BoxWrite& write, const Frame& frame,
                                Names& names) {
  const auto is_zero = [](std::int64_t thickness) { return thickness == 0; };
  if (std::ranges::all_of(frame.low, is_zero) && std::ranges::all_of(frame.high, is_zero))
    return {};
  const NodeMaker make(names, nest);
  // The bounds of the nest's own loop over each axis.
  const auto range_of = [&](std::size_t axis) {
    const Expr offset = write.store->target.subscripts[axis] - write.indices[axis];
    return std::pair(write.box.begin[axis] - offset, write.box.end[axis] - offset);
  };
  const std::size_t last = write.axes.back();
  const auto line = [&](Expr from, Expr to) {
    const Symbol index = names.symbol();
    const auto blocks = instantiate(write.blocks, {{write.indices[last], index}}, names);
    return make(Map{{index, from, to, make.sequence(blocks)}, {}});
  };
  const auto [begin, end] = range_of(last);
  std::vector<NodePtr> nodes{line(begin, sym::min(begin + frame.low[last], end)),
                             line(sym::max(end - frame.high[last], begin), end)};
  if (write.axes.size() == 1) return nodes;

  // One nest does all the faces: a line is written whole, or else at its ends.
  Value crosses_box = boolean(true);
  for (const std::size_t axis : std::span(write.axes).first(write.axes.size() - 1)) {
    const auto [first, past] = range_of(axis);
    crosses_box = crosses_box && less_equal(first + frame.low[axis], write.indices[axis]) &&
                  less(write.indices[axis], past - frame.high[axis]);
  }
  NodePtr result =
      make(IfElse{crosses_box, make.sequence(nodes), make.sequence({line(begin, end)})});
  for (auto axis = write.axes.rbegin() + 1; axis != write.axes.rend(); ++axis) {
    const auto [first, past] = range_of(*axis);
    result = make(Map{{write.indices[*axis], first, past, make.sequence({result})}, {}});
  }
  return {result};
}

}  // namespace levada::transform
