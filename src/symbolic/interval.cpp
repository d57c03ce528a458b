// Interval arithmetic: the quick answer to most questions.
#include <algorithm>

#include "symbolic/state.hpp"

namespace levada::sym {
namespace {

using Wide = __int128;
/// Past every product of two finite ends, and still safe to add to itself.
constexpr Wide kInfinite = (Wide{1} << 126) - 1;

Wide low_of(Interval range) { return range.low == kNoLow ? -kInfinite : range.low; }
Wide high_of(Interval range) { return range.high == kNoHigh ? kInfinite : range.high; }
bool is_infinite(Wide end) { return end == kInfinite || end == -kInfinite; }

/// Rounds outwards, so that a finite end never takes the value that stands for the other infinity.
Interval enclose(Wide low, Wide high) {
  return {static_cast<std::int64_t>(std::clamp<Wide>(low, kNoLow, kNoHigh - 1)),
          static_cast<std::int64_t>(std::clamp<Wide>(high, kNoLow + 1, kNoHigh))};
}

Interval hull(Interval left, Interval right) {
  return {std::min(left.low, right.low), std::max(left.high, right.high)};
}

Interval negate(Interval range) { return enclose(-high_of(range), -low_of(range)); }

Interval add(Interval left, Interval right) {
  return enclose(low_of(left) + low_of(right), high_of(left) + high_of(right));
}

Wide multiply_ends(Wide left, Wide right) {
  if (left == 0 || right == 0) return 0;
  if (!is_infinite(left) && !is_infinite(right)) return left * right;
  return (left < 0) == (right < 0) ? kInfinite : -kInfinite;
}

/// The hull of an operation that is monotonic in each operand.
template <class Operation>
Interval over_corners(Interval left, Interval right, Operation operation) {
  const auto [low, high] = std::minmax(
      {operation(low_of(left), low_of(right)), operation(low_of(left), high_of(right)),
       operation(high_of(left), low_of(right)), operation(high_of(left), high_of(right))});
  return enclose(low, high);
}

Interval multiply(Interval left, Interval right) {
  return over_corners(left, right, multiply_ends);
}

Interval divide_by_positive(Interval dividend, Interval divisor) {
  return over_corners(dividend, divisor, [](Wide top, Wide bottom) {
    return is_infinite(top) ? top : top / bottom - (top % bottom < 0);
  });
}

Interval quotient_range(Interval dividend, Interval divisor) {
  std::optional<Interval> range;
  const auto include = [&](Interval part) { range = hull(range.value_or(part), part); };
  const auto include_positive = [&](Interval top, Interval bottom) {
    if (bottom.high <= 0) return;
    include(divide_by_positive(top, {std::max<std::int64_t>(bottom.low, 1), bottom.high}));
  };
  include_positive(dividend, divisor);
  include_positive(negate(dividend), negate(divisor));
  if (divisor.low <= 0 && divisor.high >= 0) include({0, 0});
  return *range;
}

Interval remainder_range(Interval dividend, Interval divisor) {
  Interval range =
      enclose(std::min<Wide>(low_of(divisor) + 1, 0), std::max<Wide>(high_of(divisor) - 1, 0));
  if (dividend.low >= 0 && divisor.low >= 0) range.high = std::min(range.high, dividend.high);
  return range;
}

Interval atom_range(const State& state, const Expr& factor) {
  const Atom& atom = *parts(factor).atom;
  if (atom.kind == AtomKind::Symbol) return state[atom.symbol].range;
  if (factor.size() > kMaxSize) return {};
  const Interval first = range_of(state, atom.operands[0]);
  const Interval second = range_of(state, atom.operands[1]);
  switch (atom.kind) {
    case AtomKind::FloorDiv:
      return quotient_range(first, second);
    case AtomKind::Mod:
      return remainder_range(first, second);
    case AtomKind::Min:
      return {std::min(first.low, second.low), std::min(first.high, second.high)};
    case AtomKind::Max:
      return {std::max(first.low, second.low), std::max(first.high, second.high)};
    default:
      if (first.low >= 0) return second;
      const Interval third = range_of(state, atom.operands[2]);
      return first.high < 0 ? third : hull(second, third);
  }
}

Interval monomial_range(const State& state, std::span<const Expr> factors) {
  const Interval first = atom_range(state, factors[0]);
  if (factors.size() == 1) return first;
  if (factors[0] != factors[1]) return multiply(first, monomial_range(state, factors.subspan(1)));
  Interval square = multiply(first, first);
  square.low = std::max<std::int64_t>(square.low, 0);
  return factors.size() == 2 ? square : multiply(square, monomial_range(state, factors.subspan(2)));
}

}  // namespace

Interval range_of(const State& state, const Expr& expr) {
  const Polynomial& sum = parts(expr);
  Interval total = enclose(sum.constant, sum.constant);
  for (const auto& [coefficient, monomial] : sum.summands) {
    Interval term = monomial_range(state, parts(monomial).factors);
    if (coefficient == -1) {
      term = negate(term);
    } else if (coefficient != 1) {
      term = multiply(term, enclose(coefficient, coefficient));
    }
    total = add(total, term);
  }
  return total;
}

}  // namespace levada::sym
