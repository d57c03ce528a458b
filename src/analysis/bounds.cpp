#include "analysis/bounds.hpp"

#include <algorithm>
#include <limits>

#include "ir/walk.hpp"

namespace levada::analysis {

using namespace ir;

Bounds::Bounds(const NodePtr& root) {
  const auto note = [&](Symbol symbol, const std::optional<Range>& range) {
    std::optional<Range>& known = inner_.try_emplace(symbol, range).first->second;
    if (known != range) known.reset();  // two versions of some code differ on it
  };
  for_each_node(root, [&](const NodePtr& node) {
    if (const Loop* loop = node->as_loop()) {
      const bool is_endless = loop->end.constant_term() == std::numeric_limits<std::int64_t>::min();
      note(loop->index,
           is_endless ? std::nullopt : std::optional(Range{loop->begin, loop->end - 1}));
    } else if (const auto* let = node->as<Let>()) {
      const auto expr = as_expr(let->value);
      note(let->symbol, expr ? std::optional(Range{*expr, *expr}) : std::nullopt);
    }
  });
}

bool Bounds::varies(Expr expr) const {
  return std::ranges::any_of(expr.symbols(),
                             [&](Symbol symbol) { return inner_.contains(symbol); });
}

Expr Bounds::trips(const Loop& loop) const try {
  constexpr std::int64_t kGuess = 32;
  return most(loop.end - loop.begin).value_or(kGuess);
} catch (const sym::Overflow&) {
  return std::numeric_limits<std::int32_t>::max();
}

std::optional<Expr> Bounds::extreme(Expr expr, bool is_upper) const try {
  Expr total = expr.constant_term();
  for (const sym::Term& term : expr.terms()) {
    if (!varies(to_expr(term))) {
      total = total + to_expr(term);
      continue;
    }
    const auto factor = term.factors.size() == 1
                            ? extreme(term.factors[0], is_upper == (term.coefficient > 0))
                            : std::nullopt;
    if (!factor) return std::nullopt;
    total = total + term.coefficient * *factor;
  }
  return total;
} catch (const sym::Overflow&) {
  return std::nullopt;
}

std::optional<Expr> Bounds::extreme(const sym::Atom& atom, bool is_upper) const {
  using sym::AtomKind;
  if (atom.kind == AtomKind::Symbol) {
    const std::optional<Range>& range = inner_.at(atom.symbol);
    return range ? extreme(is_upper ? range->high : range->low, is_upper) : std::nullopt;
  }
  const auto first = extreme(atom.operands[atom.kind == AtomKind::Select ? 1 : 0], is_upper);
  const Expr last = atom.operands.back();
  if (atom.kind == AtomKind::FloorDiv || atom.kind == AtomKind::Mod) {
    if (last.as_constant().value_or(0) <= 0) return std::nullopt;
    if (atom.kind == AtomKind::Mod) return is_upper ? last - 1 : 0;
    return first ? std::optional(floor_div(*first, last)) : std::nullopt;
  }
  const auto second = extreme(last, is_upper);
  const bool either_serves = atom.kind == (is_upper ? AtomKind::Min : AtomKind::Max);
  if (first && second)
    return is_upper == either_serves ? sym::min(*first, *second) : sym::max(*first, *second);
  return !either_serves ? std::nullopt : first ? first : second;
}

}  // namespace levada::analysis
