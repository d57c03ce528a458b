#include "transform/vector_forms/variation.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"

namespace levada::transform {

using namespace ir;

bool calls_math(const Value& value) {
  const auto* tasklet = value.as<Tasklet>();
  if (!tasklet || !is_float(value.dtype())) return false;
  const Op op = tasklet->op;
  return op == Op::Power || (op >= Op::Exp && op <= Op::LogGamma) || op == Op::Atan2 ||
         op == Op::Hypot || op == Op::NextAfter;
}

bool has_math(const NodePtr& root) {
  return any_node(root, [](const Node& node) {
    bool found = false;
    for_each_value(node, [&](const Value& part) { found |= calls_math(part); });
    return found;
  });
}

Variation::Variation(const Loop& loop)
    : written_(analysis::effects_of(loop.body).writes), varying_{loop.index} {
  for_each_node(loop.body, [&](const NodePtr& node) {
    if (const auto* let = node->as<Let>()) learn(*let);
  });
}

void Variation::learn(const Let& let) {
  if (!varies(let.value)) return;
  varying_.insert(let.symbol);
  if (!is_integer(let.value.dtype())) {
    uneven_.insert(let.symbol);
    return;
  }
  for_each_value(let.value, [&](const Value& part) {
    const auto* tasklet = part.as<Tasklet>();
    const bool is_linear = tasklet && (tasklet->op == Op::Add || tasklet->op == Op::Subtract ||
                                       tasklet->op == Op::Multiply || tasklet->op == Op::Negate);
    const auto expr = as_expr(part);
    if (expr ? is_uneven(*expr) : !is_linear && varies(part)) uneven_.insert(let.symbol);
  });
}

bool Variation::varies(const Value& value) const {
  bool found = false;
  for_each_symbol(value, [&](Symbol symbol) { found |= varying_.contains(symbol); });
  if (found || !value->reads_memory) return found;
  for_each_value(value, [&](const Value& part) {
    found |= part.as<Load>() && written_.contains(part.as<Load>()->source.container);
  });
  return found;
}

bool Variation::is_uneven(Expr expr) const {
  return std::ranges::any_of(expr.symbols(), [&](Symbol symbol) {
    return uneven_.contains(symbol) || (varying_.contains(symbol) && !sym::as_linear(expr, symbol));
  });
}

bool Variation::is_scattered(const Memlet& memlet) const {
  return std::ranges::any_of(memlet.subscripts, [&](Expr expr) { return is_uneven(expr); });
}

}  // namespace levada::transform
