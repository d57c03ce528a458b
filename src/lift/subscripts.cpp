#include "lift/subscripts.hpp"

#include <algorithm>
#include <numeric>

#include "lift/polynomials.hpp"

namespace levada::lift {
namespace {

/// A smaller constant stride is that of a record or a step, and not of a row that data indexes.
constexpr std::int64_t kShortestRow = 32;

bool varies(const Subscript& subscript) {
  return !subscript.scope->bets().is_invariant(subscript.expr);
}

std::int64_t magnitude(Expr stride) try {
  return sym::evaluate(stride, [](Symbol) { return 1009; });
} catch (const sym::Overflow&) {
  return INT64_MAX;
}

/// In rising order.
std::vector<Expr> likely_strides(const std::vector<Subscript>& offsets) {
  const Bets& bets = offsets.front().scope->bets();
  std::vector<Expr> strides;
  const auto add = [&](Expr stride) {
    if (stride != 1 && std::ranges::find(strides, stride) == strides.end())
      strides.push_back(stride);
  };
  for (const Subscript& offset : offsets)
    for (const Expr& found : multipliers(offset.expr, [&](Expr e) { return bets.is_invariant(e); }))
      add(found);
  // Rows `2 * i` and `3 * i` are rows of one array.
  for (const Expr& first : std::vector(strides)) {
    for (const Expr& second : std::vector(strides)) {
      const auto content = [](Expr e) { return std::gcd(step_of(e), e.constant_term()); };
      const Expr shape = *divide_exactly(first, content(first));
      if (shape == *divide_exactly(second, content(second)))
        add(shape * std::gcd(content(first), content(second)));
    }
  }
  std::ranges::stable_sort(strides, {}, magnitude);
  return strides;
}

/// A step along a diagonal is a few elements more or less than whole rows.
Expr rows_along_diagonals(Expr offset, std::int64_t length) {
  constexpr std::int64_t kMostColumns = 2;
  Expr rows;
  if (length < 4 * kMostColumns) return rows;
  for (const sym::Term& term : offset.terms()) {
    const Expr count = sym::floor_div(Expr(term.coefficient) + length / 2, length);
    if (std::abs((term.coefficient - count * length).constant_term()) <= kMostColumns)
      rows = rows + count * to_expr(sym::Term{1, term.factors});
  }
  return rows;
}

/// Division leaves the last column of one row as column -1 of the next, or the like.
Division within_row(const Subscript& offset, Expr stride) {
  Division parts = divide(offset.expr, stride);
  const auto move = [&](Expr rows) {
    parts = {parts.quotient + rows, parts.remainder - rows * stride};
  };
  const auto bound = [&](End end) { return offset.scope->extreme(parts.remainder, end); };
  const Scope anywhere(offset.scope->bets());
  if (const auto length = stride.as_constant()) {
    move(rows_along_diagonals(parts.remainder, *length));
    move(sym::floor_div(parts.remainder.constant_term() + *length / 2, *length));
    const auto low = bound(End::Low);
    const auto high = bound(End::High);
    if (low && low->as_constant() &&
        (*low->as_constant() >= 0 || (high && anywhere.proves(-*high - 1))))
      move(sym::floor_div(*low, stride));
  }
  const auto low = bound(End::Low);
  const auto high = bound(End::High);
  if (high && low != 0 && anywhere.proves(-*high)) move(-1);
  return parts;
}

/// A loop over the whole of an array, whose length is given apart from the rows, would pass.
bool stays_in_row(const Subscript& column, Expr stride, std::span<const Subscript> others) {
  const auto high = column.scope->extreme(column.expr, End::High);
  const auto usual = extreme_of(others, End::High);
  return high && std::ranges::all_of(high->symbols(), [&](Symbol symbol) {
           return stride.uses(symbol) || !usual || usual->uses(symbol);
         });
}

bool are_rows(const std::vector<Subscript>& rows, const std::vector<Subscript>& columns,
              Expr stride) {
  std::vector<Subscript> of_moving_rows;
  for (std::size_t place = 0; place < rows.size(); ++place)
    if (varies(rows[place])) of_moving_rows.push_back(columns[place]);
  if (of_moving_rows.empty()) return false;
  for (std::size_t place = 0; place < rows.size(); ++place) {
    if (!varies(rows[place]) && varies(columns[place]) &&
        !stays_in_row(columns[place], stride, of_moving_rows))
      return false;
  }
  const auto low = extreme_of(columns, End::Low);
  const auto high = extreme_of(columns, End::High);
  if (!low || !high) return stride.as_constant().value_or(kShortestRow) >= kShortestRow;
  const Expr slack = stride - (*high - *low + 1);
  if (Scope(rows.front().scope->bets()).proves(slack)) return true;
  return stride.as_constant().value_or(kShortestRow) >= kShortestRow && Bets::is_plausible(slack);
}

void split(std::vector<Subscript> offsets, Expr unit, int levels, std::vector<Dimension>& found) {
  for (const Expr& stride : levels > 0 ? likely_strides(offsets) : std::vector<Expr>{}) {
    std::vector<Subscript> rows;
    std::vector<Subscript> columns;
    for (const Subscript& offset : offsets) {
      const Division parts = within_row(offset, stride);
      rows.push_back({parts.quotient, offset.scope});
      columns.push_back({parts.remainder, offset.scope});
    }
    if (!are_rows(rows, columns, stride)) continue;
    split(std::move(rows), unit * stride, levels - 1, found);
    split(std::move(columns), unit, levels - 1, found);
    return;
  }
  found.push_back({unit, std::move(offsets)});
}

}  // namespace

std::vector<Dimension> dimensions_of(std::vector<Subscript> offsets) {
  constexpr int kMostLevels = 6;
  std::vector<Dimension> found;
  split(std::move(offsets), 1, kMostLevels, found);
  return found;
}

std::optional<Expr> extreme_of(std::span<const Subscript> subscripts, End end) {
  std::optional<Expr> result;
  std::vector<Expr> seen;
  for (const Subscript& subscript : subscripts) {
    const auto bound = subscript.scope->extreme(subscript.expr, end);
    if (!bound) return std::nullopt;
    if (std::ranges::find(seen, *bound) != seen.end()) continue;
    seen.push_back(*bound);
    const Expr joined = !result ? *bound : (end == End::Low ? sym::min : sym::max)(*result, *bound);
    result = Scope(subscript.scope->bets()).facts().simplify(joined);
  }
  return result;
}

std::optional<Expr> origin_of(std::span<const Subscript> subscripts) {
  const auto exact = extreme_of(subscripts, End::Low);
  if (!exact || exact->as_constant()) return exact;
  std::optional<std::int64_t> constant;
  std::vector<Expr> others;
  for (const Subscript& subscript : subscripts) {
    const Expr low = *subscript.scope->extreme(subscript.expr, End::Low);
    if (const auto number = low.as_constant()) {
      constant = std::min({constant.value_or(0), *number});
    } else {
      others.push_back(low);
    }
  }
  const auto is_above = [&](Expr low) { return Bets::is_plausible(low - *constant); };
  if (!constant || !std::ranges::all_of(others, is_above)) return exact;
  for (const Expr& low : others) subscripts.front().scope->bets().add(low - *constant);
  return *constant;
}

}  // namespace levada::lift
