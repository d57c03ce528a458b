#include "transform/nests/ranges.hpp"

#include "ir/walk.hpp"

namespace levada::transform {

using namespace ir;

std::optional<Expr> as_test(const Value& condition) {
  const auto* tasklet = condition.as<Tasklet>();
  if (!tasklet) return std::nullopt;
  if (tasklet->op == Op::Not) {
    const auto opposite = as_test(tasklet->operands[0]);
    return opposite ? std::optional(-1 - *opposite) : std::nullopt;
  }
  if (tasklet->op != Op::Less && tasklet->op != Op::LessEqual) return std::nullopt;
  const auto left = as_expr(tasklet->operands[0]);
  const auto right = as_expr(tasklet->operands[1]);
  if (!left || !right) return std::nullopt;
  return *right - *left - (tasklet->op == Op::Less ? 1 : 0);
}

std::optional<int> unit_slope(Expr expr, Symbol index) {
  const auto linear = sym::as_linear(expr, index);
  for (const int slope : {-1, 0, 1}) {
    if (linear && linear->slope == Expr(slope)) return slope;
  }
  return std::nullopt;
}

Expr turning_point(Expr test, Symbol index) {
  const Expr rest = substitute(test, {{index, 0}});
  return unit_slope(test, index) == 1 ? -rest : rest + 1;
}

Range narrowed(Range range, Expr test, Symbol index) {
  const auto slope = unit_slope(test, index);
  if (slope == 1) range.begin = sym::max(range.begin, turning_point(test, index));
  if (slope == -1) range.end = sym::min(range.end, turning_point(test, index));
  return range;
}

Range hull(Range inner, Symbol index, Range outer) {
  const auto extreme = [&](Expr bound, int sign) {
    return substitute(bound,
                      {{index, unit_slope(bound, index) == sign ? outer.end - 1 : outer.begin}});
  };
  return {extreme(inner.begin, -1), extreme(inner.end, 1)};
}

bool has_few_trips(const Loop& loop) {
  constexpr std::int64_t kFewTrips = 4;
  return (loop.end - loop.begin).as_constant().value_or(kFewTrips + 1) <= kFewTrips;
}

bool is_plain(const NodePtr& node) {
  return !any_node(node, [](const Node& inner) {
    if (const auto* allocate = inner.as<Allocate>())
      return allocate->container.dtype == DType::Reference;
    return !(inner.as<Let>() || inner.as<Store>() || inner.as<Sequence>() || inner.as<IfElse>() ||
             inner.as_loop());
  });
}

bool is_free_parallel(const Node& node) {
  return is_parallel(node) && !node.schedule()->threaded_work;
}

bool has_long_loop(const NodePtr& node) {
  return any_node(
      node, [](const Node& inner) { return inner.as_loop() && !has_few_trips(*inner.as_loop()); });
}

bool is_surely_short(const Loop& loop) {
  constexpr std::int64_t kLong = 256;
  return (loop.end - loop.begin).as_constant().value_or(kLong) < kLong;
}

}  // namespace levada::transform
