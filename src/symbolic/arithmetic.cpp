// Sums, products and long division of polynomials.
#include <algorithm>
#include <iterator>
#include <numeric>

#include "symbolic/polynomial.hpp"

namespace levada::sym {
namespace {

bool precedes(const Expr& left, const Expr& right) { return structural_order(left, right) < 0; }

/// The sum of summands in any order, among which a monomial may repeat.
Expr collect(std::int64_t constant, std::vector<Summand> summands) {
  std::ranges::stable_sort(summands, precedes, &Summand::monomial);
  std::vector<Summand> merged;
  merged.reserve(summands.size());
  for (const Summand& next : summands) {
    if (merged.empty() || merged.back().monomial != next.monomial) {
      merged.push_back(next);
    } else {
      merged.back().coefficient = checked_add(merged.back().coefficient, next.coefficient);
    }
  }
  std::erase_if(merged, [](const Summand& summand) { return summand.coefficient == 0; });
  return intern_sum(constant, merged);
}

Expr multiply_monomials(const Expr& left, const Expr& right) {
  std::vector<Expr> factors;
  std::ranges::merge(parts(left).factors, parts(right).factors, std::back_inserter(factors),
                     precedes);
  return intern_monomial(factors);
}

std::int64_t narrow(__int128 value) {
  if (value != static_cast<std::int64_t>(value)) throw Overflow();
  return static_cast<std::int64_t>(value);
}

std::uint64_t magnitude(std::int64_t value) {
  return value < 0 ? -static_cast<std::uint64_t>(value) : value;
}

}  // namespace

std::int64_t checked_add(std::int64_t left, std::int64_t right) {
  return narrow(__int128{left} + right);
}

std::int64_t checked_multiply(std::int64_t left, std::int64_t right) {
  return narrow(__int128{left} * right);
}

std::int64_t floor_quotient(std::int64_t dividend, std::int64_t divisor) {
  if (divisor == 0 || divisor == -1) return checked_multiply(dividend, divisor);
  const std::int64_t remainder = dividend % divisor;
  return dividend / divisor - (remainder != 0 && (remainder < 0) != (divisor < 0));
}

std::int64_t floor_remainder(std::int64_t dividend, std::int64_t divisor) {
  if (divisor == 0 || divisor == -1) return 0;
  const std::int64_t remainder = dividend % divisor;
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

Expr combine(std::int64_t left_scale, const Expr& left, std::int64_t right_scale,
             const Expr& right) {
  const auto weigh = [&](std::int64_t first, std::int64_t second) {
    __int128 total = 0;
    if (__builtin_add_overflow(__int128{left_scale} * first, __int128{right_scale} * second,
                               &total)) {
      throw Overflow();
    }
    return narrow(total);
  };
  std::span<const Summand> first = parts(left).summands;
  std::span<const Summand> second = parts(right).summands;
  std::vector<Summand> merged;
  merged.reserve(first.size() + second.size());
  while (!first.empty() || !second.empty()) {
    const auto order = first.empty()    ? std::strong_ordering::greater
                       : second.empty() ? std::strong_ordering::less
                                        : structural_order(first[0].monomial, second[0].monomial);
    const std::int64_t coefficient =
        weigh(order <= 0 ? first[0].coefficient : 0, order >= 0 ? second[0].coefficient : 0);
    if (coefficient != 0)
      merged.push_back({coefficient, (order <= 0 ? first : second)[0].monomial});
    if (order <= 0) first = first.subspan(1);
    if (order >= 0) second = second.subspan(1);
  }
  return intern_sum(weigh(left.constant_term(), right.constant_term()), merged);
}

Expr operator+(const Expr& left, const Expr& right) {
  if (left.as_constant() == 0) return right;
  if (right.as_constant() == 0) return left;
  return combine(1, left, 1, right);
}

Expr operator-(const Expr& left, const Expr& right) { return combine(1, left, -1, right); }
Expr operator-(const Expr& operand) { return combine(-1, operand, 0, 0); }

Expr operator*(const Expr& left, const Expr& right) {
  if (left.as_constant() && !right.as_constant()) return right * left;
  if (const auto scale = right.as_constant())
    return *scale == 1 ? left : combine(*scale, left, 0, 0);
  std::vector<Summand> summands;
  for (const auto& [coefficient, monomial] : parts(left).summands) {
    summands.push_back({checked_multiply(coefficient, right.constant_term()), monomial});
    for (const Summand& other : parts(right).summands) {
      summands.push_back({checked_multiply(coefficient, other.coefficient),
                          multiply_monomials(monomial, other.monomial)});
    }
  }
  for (const auto& [coefficient, monomial] : parts(right).summands) {
    summands.push_back({checked_multiply(coefficient, left.constant_term()), monomial});
  }
  return collect(checked_multiply(left.constant_term(), right.constant_term()),
                 std::move(summands));
}

Expr product(std::span<const Expr> factors) {
  return std::accumulate(factors.begin(), factors.end(), Expr(1), std::multiplies());
}

std::int64_t common_divisor(const Expr& expr, std::int64_t seed) {
  std::uint64_t divisor = magnitude(seed);
  for (const Summand& summand : parts(expr).summands) {
    divisor = std::gcd(divisor, magnitude(summand.coefficient));
  }
  return std::max<std::int64_t>(static_cast<std::int64_t>(divisor), 1);
}

Expr divide_coefficients(const Expr& expr, std::int64_t divisor) {
  if (divisor == 1) return expr;
  std::vector<Summand> summands = parts(expr).summands;
  for (Summand& summand : summands) summand.coefficient /= divisor;
  return intern_sum(floor_quotient(expr.constant_term(), divisor), summands);
}

Division divide(const Expr& dividend, const Expr& divisor) {
  if (divisor.as_constant() == 0) return {0, dividend};
  const Polynomial& whole = parts(divisor);
  const Summand leading =
      whole.summands.empty() ? Summand{whole.constant, 1} : whole.summands.back();
  const std::vector<Expr>& wanted = parts(leading.monomial).factors;

  // Dividing by one monomial keeps the order of those that it divides.
  std::vector<Summand> multiples;
  std::vector<Summand> others;
  std::int64_t constant = 0;
  for (const Summand& summand : parts(dividend).summands) {
    const std::vector<Expr>& factors = parts(summand.monomial).factors;
    if (floor_remainder(summand.coefficient, leading.coefficient) != 0 ||
        !std::ranges::includes(factors, wanted, precedes)) {
      others.push_back(summand);
      continue;
    }
    std::vector<Expr> left_over;
    std::ranges::set_difference(factors, wanted, std::back_inserter(left_over), precedes);
    const std::int64_t coefficient = floor_quotient(summand.coefficient, leading.coefficient);
    if (left_over.empty()) {
      constant = coefficient;
    } else {
      multiples.push_back({coefficient, intern_monomial(left_over)});
    }
  }
  const std::int64_t offset = dividend.constant_term();
  if (whole.summands.empty()) {
    return {intern_sum(floor_quotient(offset, whole.constant), multiples),
            intern_sum(floor_remainder(offset, whole.constant), others)};
  }
  const Expr quotient = intern_sum(constant, multiples);
  if (whole.constant == 0 && whole.summands.size() == 1)
    return {quotient, intern_sum(offset, others)};
  return {quotient, dividend - quotient * divisor};
}

}  // namespace levada::sym
