#include "transform/dense/domain.hpp"

#include <algorithm>
#include <set>

#include "symbolic/polyhedral.hpp"

namespace levada::transform::dense {

using namespace ir;
using sym::Facts;

namespace {

/// Past this, rows stay whole and projections lose some. Both only make a domain look larger.
constexpr std::size_t kMostRows = 64;

}  // namespace

Domain Domain::with(Expr row) const {
  if (row.as_constant().value_or(-1) >= 0 || std::ranges::count(rows_, row) != 0) return *this;
  for (const sym::Term& term : row.terms()) {
    const sym::Atom& atom = term.factors.front();
    const auto both = term.coefficient > 0 ? sym::AtomKind::Min : sym::AtomKind::Max;
    if (term.factors.size() != 1 || atom.kind != both || rows_.size() >= kMostRows) continue;
    const Expr rest = row - sym::to_expr(term);
    return with(rest + term.coefficient * atom.operands[0])
        .with(rest + term.coefficient * atom.operands[1]);
  }
  Domain result = *this;
  result.rows_.push_back(row);
  return result;
}

Domain Domain::with(const Domain& other) const {
  Domain result = *this;
  for (const Expr& row : other.rows_) result = result.with(row);
  return result;
}

Domain Domain::with(Symbol index, Range range) const {
  return with(Expr(index) - range.begin).with(range.end - 1 - index);
}

Domain Domain::substituted(const sym::Substitution& replacements) const {
  Domain result;
  for (const Expr& row : rows_) result = result.with(substitute(row, replacements));
  return result;
}

Domain Domain::on(Symbol index) const {
  Domain result = *this;
  std::erase_if(result.rows_, [&](Expr row) { return !row.uses(index); });
  return result;
}

Domain Domain::apart_from(Symbol index) const {
  Domain result = *this;
  std::erase_if(result.rows_, [&](Expr row) { return row.uses(index); });
  return result;
}

Domain Domain::projected(Symbol index) const {
  Domain result = apart_from(index);
  for (const Expr& lower : rows_) {
    const std::int64_t rise = slope_of(lower, index).value_or(0);
    for (const Expr& upper : rows_) {
      const std::int64_t fall = slope_of(upper, index).value_or(0);
      if (rise > 0 && fall < 0 && result.rows_.size() < kMostRows)
        result = result.with(rise * upper - fall * lower);
    }
  }
  return result;
}

Domain Domain::projected(std::span<const Symbol> indices) const {
  Domain result = *this;
  for (const Symbol index : indices) result = result.projected(index);
  return result;
}

std::optional<Range> Domain::range(Symbol index) const {
  std::optional<Expr> begin;
  std::optional<Expr> end;
  for (const Expr& row : rows_) {
    const auto slope = slope_of(row, index);
    if (!slope) return std::nullopt;
    if (*slope == 0) continue;
    const Expr quotient = sym::floor_div(row - *slope * Expr(index), std::abs(*slope));
    if (*slope > 0) {
      begin = begin ? sym::max(*begin, -quotient) : -quotient;
    } else {
      end = end ? sym::min(*end, quotient + 1) : quotient + 1;
    }
  }
  return begin && end ? std::optional(Range{*begin, *end}) : std::nullopt;
}

std::optional<Range> Domain::hull(Symbol index, std::span<const Symbol> indices,
                                  const Facts& facts) const {
  std::vector<Symbol> others(indices.begin(), indices.end());
  std::erase(others, index);
  return projected(others).on(index).pruned(facts).range(index);
}

bool Domain::is_empty(const Facts& facts) const {
  std::set<Symbol> used;
  for (const Expr& row : rows_) used.insert(row.symbols().begin(), row.symbols().end());
  std::vector<Expr> all = facts.constraints_on(std::vector(used.begin(), used.end()));
  all.insert(all.end(), rows_.begin(), rows_.end());
  return sym::has_solution(all, {}) == sym::Answer::No;
}

bool Domain::implies(Expr row, const Facts& facts) const {
  return std::ranges::count(rows_, row) != 0 || with(-1 - row).is_empty(facts);
}

Domain Domain::pruned(const Facts& facts, const Domain& known) const {
  Domain result = *this;
  for (std::size_t place = rows_.size(); place-- > 0;) {
    Domain others = result;
    others.rows_.erase(others.rows_.begin() + static_cast<std::ptrdiff_t>(place));
    if (others.with(known).implies(rows_[place], facts)) result = std::move(others);
  }
  return result;
}

Value Domain::condition() const {
  Value all = boolean(true);
  for (const Expr& row : rows_) all = all && less_equal(0, row);
  return all;
}

}  // namespace levada::transform::dense
