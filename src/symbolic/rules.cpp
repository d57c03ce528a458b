// The rules that apply whenever a compound atom is built. Generated code computes in wrapping
// 64-bit integers, so no rule makes an operand that can overflow where the given ones did not.
#include <algorithm>

#include "symbolic/polynomial.hpp"

namespace levada::sym {
namespace {

Expr compound(AtomKind kind, std::vector<Expr> operands) {
  return intern_atom({kind, Symbol{}, std::move(operands)});
}

const Atom* as_atom(const Expr& expr, AtomKind kind) {
  const std::optional<Atom>& atom = parts(expr).atom;
  return atom && atom->kind == kind ? &*atom : nullptr;
}

/// The atom of an expression that is one atom plus a constant.
const Atom* shifted_atom(const Expr& expr) {
  const std::vector<Summand>& summands = parts(expr).summands;
  if (summands.size() != 1 || summands[0].coefficient != 1) return nullptr;
  const std::optional<Atom>& atom = parts(summands[0].monomial).atom;
  return atom ? &*atom : nullptr;
}

/// Whether `low <= high + slack` shows in the constants, through `depth` levels of `min` and `max`.
bool evidently_at_most(const Expr& low, const Expr& high, __int128 slack = 0, int depth = 3) {
  if (differ_by_constant(low, high)) return low.constant_term() <= high.constant_term() + slack;
  if (depth == 0) return false;
  if (const Atom* atom = shifted_atom(low); atom && atom->kind == AtomKind::Min) {
    for (const Expr& operand : atom->operands) {
      if (evidently_at_most(operand, high, slack - low.constant_term(), depth - 1)) return true;
    }
  }
  if (const Atom* atom = shifted_atom(high); atom && atom->kind == AtomKind::Max) {
    for (const Expr& operand : atom->operands) {
      if (evidently_at_most(low, operand, slack + high.constant_term(), depth - 1)) return true;
    }
  }
  return false;
}

Expr extremum(AtomKind kind, const Expr& left, const Expr& right) {
  const auto beats = [&](const Expr& winner, const Expr& loser) {
    return kind == AtomKind::Min ? evidently_at_most(winner, loser)
                                 : evidently_at_most(loser, winner);
  };
  if (structural_order(left, right) > 0) return extremum(kind, right, left);
  if (beats(left, right)) return left;
  if (beats(right, left)) return right;
  // min(min(x + 1, y), x) is min(y, x).
  for (const auto& [nested, other] : {std::pair(left, right), std::pair(right, left)}) {
    if (const Atom* inner = as_atom(nested, kind)) {
      if (beats(other, inner->operands[0])) return extremum(kind, inner->operands[1], other);
      if (beats(other, inner->operands[1])) return extremum(kind, inner->operands[0], other);
    }
  }
  return compound(kind, {left, right});
}

/// The multiples of a constant divisor, where what remains is surely within 64 bits: a constant,
/// an atom, or a value between an atom and the dividend.
std::optional<Division> pull_out_multiples(const Expr& dividend, std::int64_t divisor) {
  const Division division = divide(dividend, divisor);
  const Expr remainder = division.remainder;
  if (remainder.as_constant()) return division;
  if (remainder == dividend || !shifted_atom(remainder)) return std::nullopt;
  const std::int64_t before = dividend.constant_term();
  const std::int64_t after = remainder.constant_term();
  const bool between = differ_by_constant(dividend, remainder) && (before < 0) == (after < 0);
  if (after == 0 || between) return division;
  return std::nullopt;
}

/// The quotient of an exact division by a single term.
std::optional<Expr> exact_quotient(const Expr& dividend, const Expr& divisor) {
  if (parts(divisor).summands.size() != 1 || divisor.constant_term() != 0) return std::nullopt;
  const auto [quotient, remainder] = divide(dividend, divisor);
  return remainder == 0 ? std::optional(quotient) : std::nullopt;
}

}  // namespace

Expr floor_div(const Expr& dividend, const Expr& divisor) {
  if (dividend == 0 || divisor == 0) return 0;
  if (const auto constant = divisor.as_constant()) {
    if (const auto division = pull_out_multiples(dividend, *constant)) {
      const auto [quotient, remainder] = *division;
      return remainder.as_constant() ? quotient : quotient + floor_div(remainder, divisor);
    }
    // (2x + 1) // 6 is x // 3.
    if (const std::int64_t common = common_divisor(dividend, *constant);
        common > 1 && *constant > 0) {
      return floor_div(divide_coefficients(dividend, common), *constant / common);
    }
    // x // 2 // 3 is x // 6.
    if (const Atom* inner = as_atom(dividend, AtomKind::FloorDiv); inner && *constant > 0) {
      const std::int64_t first = inner->operands[1].as_constant().value_or(0);
      std::int64_t both = 0;
      if (first > 0 && !__builtin_mul_overflow(first, *constant, &both)) {
        return floor_div(inner->operands[0], both);
      }
    }
  } else if (const auto quotient = exact_quotient(dividend, divisor)) {
    // The quotient has to vanish with the divisor: n * m // m is not n where m is zero.
    const std::vector<Expr>& factors = parts(parts(divisor).summands[0].monomial).factors;
    const auto divides = [&](const Expr& factor) {
      return exact_quotient(*quotient, factor).has_value();
    };
    if (std::ranges::all_of(factors, divides)) return *quotient;
  }
  return compound(AtomKind::FloorDiv, {dividend, divisor});
}

Expr ceil_div(const Expr& dividend, const Expr& divisor) {
  return floor_div(dividend - 1, divisor) + 1;
}

Expr mod(const Expr& dividend, const Expr& divisor) {
  if (dividend == 0 || dividend == divisor || divisor == 0 || divisor == -1) return 0;
  if (const auto constant = divisor.as_constant()) {
    if (const auto division = pull_out_multiples(dividend, *constant)) {
      const Expr remainder = division->remainder;
      return remainder.as_constant() ? remainder : mod(remainder, divisor);
    }
  } else if (exact_quotient(dividend, divisor)) {
    return 0;
  }
  const Atom* inner = as_atom(dividend, AtomKind::Mod);
  if (inner && inner->operands[1] == divisor) return dividend;
  return compound(AtomKind::Mod, {dividend, divisor});
}

Expr min(const Expr& left, const Expr& right) { return extremum(AtomKind::Min, left, right); }
Expr max(const Expr& left, const Expr& right) { return extremum(AtomKind::Max, left, right); }

Expr select(const Expr& test, const Expr& usual, const Expr& rare) {
  if (const auto constant = test.as_constant()) return *constant >= 0 ? usual : rare;
  if (usual == rare) return usual;
  return compound(AtomKind::Select, {test, usual, rare});
}

}  // namespace levada::sym
