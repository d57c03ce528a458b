#include "transform/queries.hpp"

#include "analysis/effects.hpp"

namespace levada::transform {

using namespace ir;

bool is_parallel(const Node& node) { return node.as<Map>() || node.as<Reduce>(); }

std::vector<Accumulator> accumulators_of(const Node& node) {
  return node.as<Reduce>() ? node.as<Reduce>()->accumulators : std::vector<Accumulator>{};
}

bool reads(const Node& node, Container container) {
  bool found = false;
  analysis::for_each_access(node, [&](const analysis::Access& access) {
    found |= access.container == container && (!access.writes || access.combine);
  });
  return found;
}

std::optional<Symbol> as_symbol(const Value& value) {
  if (const auto* used = value.as<Use>()) return used->symbol;
  const auto expr = as_expr(value);
  return expr ? expr->as_symbol() : std::nullopt;
}

}  // namespace levada::transform
