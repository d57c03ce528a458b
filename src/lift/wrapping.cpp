#include "lift/wrapping.hpp"

#include <algorithm>

namespace levada::lift {
namespace {

/// Leaves room for a sum of two.
constexpr unsigned kWidest = 62;
constexpr unsigned kNarrowestToBetOn = 31;

sym::Interval range_of(unsigned bits, Sign sign) {
  const unsigned magnitude = std::min(sign == Sign::Signed ? bits - 1 : bits, kWidest);
  const std::int64_t end = std::int64_t{1} << magnitude;
  return {sign == Sign::Signed ? -end : 0, end - 1};
}

std::int64_t sign_extended(std::int64_t number, unsigned bits) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(number) << (64 - bits)) >>
         (64 - bits);
}

bool confirm_range(Expr expr, sym::Interval range, const Scope& scope) try {
  const sym::Interval known = scope.facts().interval(expr);
  if (known.high > range.high && !scope.confirm(range.high - expr)) return false;
  if (known.low >= range.low) return true;
  return range.low == 0 ? scope.ensure(expr) : scope.confirm(expr - range.low);
} catch (const sym::Overflow&) {
  return false;
}

}  // namespace

Expr reduced(Expr expr, unsigned bits) {
  if (bits >= 64) return expr;
  Expr result = sign_extended(expr.constant_term(), bits);
  for (const sym::Term& term : expr.terms()) {
    // With one bit, 1 is as small as -1.
    const std::int64_t coefficient =
        bits == 1 ? term.coefficient & 1 : sign_extended(term.coefficient, bits);
    if (coefficient != 0) result = result + to_expr(sym::Term{coefficient, term.factors});
  }
  return result;
}

std::optional<Expr> narrowed(Expr congruent, unsigned bits, Sign sign, const Scope& scope) {
  const sym::Interval range = range_of(bits, sign);
  const Expr expr = reduced(congruent, bits);
  if (const auto number = expr.as_constant()) {
    if (sign == Sign::Signed || *number >= 0) return expr;
    return bits <= kWidest ? std::optional(expr + range.high + 1) : std::nullopt;
  }
  if (bits == 64 && sign == Sign::Signed && expr.as_symbol()) return expr;
  for (const Expr& candidate : {congruent, expr}) {
    const sym::Interval known = scope.facts().interval(candidate);
    if (range.low <= known.low && known.high <= range.high) return candidate;
  }
  if (bits < kNarrowestToBetOn || !confirm_range(expr, range, scope)) return std::nullopt;
  return expr;
}

ir::Value as_int(Expr expr) { return ir::cast(ir::index(expr), ir::DType::Int32); }

std::optional<Expr> wrapped_in(const ir::Value& value) {
  const ir::Tasklet* widening = ir::as_tasklet(value, ir::Op::Cast);
  if (!widening || value.dtype() != ir::DType::Int64 ||
      widening->operands[0].dtype() != ir::DType::Int32)
    return std::nullopt;
  const ir::Tasklet* narrowing = ir::as_tasklet(widening->operands[0], ir::Op::Cast);
  return narrowing ? ir::as_expr(narrowing->operands[0]) : std::nullopt;
}

bool confirm_fit(Expr expr, unsigned bits, const Scope& scope) {
  return confirm_range(expr, range_of(bits, Sign::Signed), scope);
}

}  // namespace levada::lift
