#include "ir/value.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <set>

#include "ir/fold.hpp"
#include "support/error.hpp"
#include "support/overloaded.hpp"

namespace levada::ir {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Literals compare by these, so NaN equals itself and the two zeros differ.
std::array<std::uint64_t, 3> bit_pattern(const Constant& constant) {
  return {static_cast<std::uint64_t>(constant.bits),
          std::bit_cast<std::uint64_t>(constant.number.real()),
          std::bit_cast<std::uint64_t>(constant.number.imag())};
}

Value make(DType dtype, decltype(ValueNode::kind) kind) {
  if (dtype == DType::Reference) throw InternalError("a reference is not a value");
  std::uint64_t hash = static_cast<std::uint64_t>(dtype) * 8 + kind.index();
  const auto mix = [&hash](std::uint64_t word) {
    hash = (std::rotl(hash, 23) ^ word) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  };
  bool reads_memory = false;
  match(
      kind, [&](const Constant& constant) { std::ranges::for_each(bit_pattern(constant), mix); },
      [&](const Index& whole) { mix(whole.expr.hash()); },
      [&](const Use& used) { mix(static_cast<std::uint32_t>(used.symbol)); },
      [&](const Load& loaded) {
        reads_memory = true;
        mix(loaded.source.container.id);
        for (const Expr& subscript : loaded.source.subscripts) mix(subscript.hash());
      },
      [&](const Tasklet& tasklet) {
        mix(static_cast<std::uint64_t>(tasklet.op));
        for (const Value& operand : tasklet.operands) {
          mix(operand->hash);
          reads_memory |= operand->reads_memory;
        }
      });
  return Value(std::make_shared<ValueNode>(ValueNode{dtype, std::move(kind), hash, reads_memory}));
}

/// One comparison of two graphs. The first difference ends it, so a pair met again is equal.
class Equality {
 public:
  bool same(const Value& left, const Value& right) {
    if (left.get() == right.get()) return true;
    if (left->hash != right->hash || left.dtype() != right.dtype() ||
        left->kind.index() != right->kind.index()) {
      return false;
    }
    return match(
        left->kind,
        [&](const Constant& a) { return bit_pattern(a) == bit_pattern(*right.as<Constant>()); },
        [&](const Index& a) { return a.expr == right.as<Index>()->expr; },
        [&](const Use& a) { return a.symbol == right.as<Use>()->symbol; },
        [&](const Load& a) { return a.source == right.as<Load>()->source; },
        [&](const Tasklet& a) {
          const Tasklet& b = *right.as<Tasklet>();
          if (++steps_ > kStepsWithoutMemory && !met_.emplace(&a, &b).second) return true;
          return a.op == b.op &&
                 std::ranges::equal(a.operands, b.operands,
                                    [this](auto& x, auto& y) { return same(x, y); });
        });
  }

 private:
  static constexpr std::size_t kStepsWithoutMemory = 64;
  std::size_t steps_ = 0;
  std::set<std::pair<const Tasklet*, const Tasklet*>> met_;
};

double round_to_half(double number) {
  if (!std::isfinite(number) || number == 0) return number;
  const double spacing = std::ldexp(1.0, std::max(std::ilogb(number), -14) - 10);
  const double nearest = std::nearbyint(number / spacing) * spacing;
  return std::abs(nearest) > 65504 ? std::copysign(kInfinity, number) : nearest;
}

double rounded(double number, DType part) {
  if (part == DType::Float16) return round_to_half(number);
  if (part == DType::Float64) return number;
  // gcc 12's vectorizer drops a pair of round trips through `float`.
  const volatile auto single = static_cast<float>(number);
  return single;
}

}  // namespace

bool Value::operator==(const Value& other) const { return Equality().same(*this, other); }

Value integer(std::int64_t number, DType dtype) {
  if (dtype == DType::Int64) return index(number);
  if (dtype == DType::Bool) return boolean(number != 0);
  if (!is_integer(dtype)) return cast(index(number), dtype);
  const int unused = 64 - 8 * size_in_bytes(dtype);
  const std::uint64_t raised = static_cast<std::uint64_t>(number) << unused;
  const std::int64_t bits = is_signed(dtype) ? static_cast<std::int64_t>(raised) >> unused
                                             : static_cast<std::int64_t>(raised >> unused);
  return make(dtype, Constant{bits, {}});
}

Value floating(std::complex<double> number, DType dtype) {
  const DType part = real_part(dtype);
  if (!is_float(part)) throw InternalError(fmt::format("{} is not a float type", name(dtype)));
  const double imaginary = is_complex(dtype) ? rounded(number.imag(), part) : 0.0;
  return make(dtype, Constant{0, {rounded(number.real(), part), imaginary}});
}

Value real(double number) { return floating(number, DType::Float64); }

Value boolean(bool truth) { return make(DType::Bool, Constant{truth ? 1 : 0, {}}); }
Value index(Expr expr) { return make(DType::Int64, Index{expr}); }

Value as_real(Expr count) { return cast(index(count), DType::Float64); }

Value use(Symbol symbol, DType dtype) {
  return dtype == DType::Int64 ? index(symbol) : make(dtype, Use{symbol});
}

Value load(Memlet source) {
  const DType dtype = source.container.dtype;
  return make(dtype, Load{std::move(source)});
}

Value apply(Op op, std::vector<Value> operands) {
  std::vector<DType> types(operands.size());
  std::ranges::transform(operands, types.begin(), &Value::dtype);
  const auto dtype = result_type(op, types);
  if (!dtype) {
    std::vector<std::string_view> names;
    for (DType type : types) names.push_back(name(type));
    throw InternalError(
        fmt::format("{} does not take ({})", info(op).name, fmt::join(names, ", ")));
  }
  if (auto folded = fold(op, operands)) return *std::move(folded);
  return make(*dtype, Tasklet{op, std::move(operands)});
}

Value cast(const Value& value, DType dtype) {
  if (dtype == DType::Reference) throw InternalError("a value cannot be cast to a reference");
  if (auto folded = fold_cast(value, dtype)) return *std::move(folded);
  return make(dtype, Tasklet{Op::Cast, {value}});
}

Value bitcast(const Value& value, DType dtype) {
  const DType from = value.dtype();
  if (is_complex(from) || is_complex(dtype) || size_in_bytes(from) != size_in_bytes(dtype)) {
    throw InternalError(fmt::format("there is no bitcast from {} to {}", name(from), name(dtype)));
  }
  if (auto folded = fold_bitcast(value, dtype)) return *std::move(folded);
  return make(dtype, Tasklet{Op::Bitcast, {value}});
}

Value with_operands(const Value& original, std::vector<Value> operands) {
  const Op op = std::get<Tasklet>(original->kind).op;
  if (op == Op::Cast) return cast(operands.at(0), original.dtype());
  if (op == Op::Bitcast) return bitcast(operands.at(0), original.dtype());
  return ir::apply(op, std::move(operands));
}

Value operator&&(const Value& left, const Value& right) { return apply(Op::And, {left, right}); }
Value operator||(const Value& left, const Value& right) { return apply(Op::Or, {left, right}); }
Value operator!(const Value& operand) { return apply(Op::Not, {operand}); }
Value less(Expr left, Expr right) { return apply(Op::Less, {index(left), index(right)}); }
Value less_equal(Expr left, Expr right) {
  return apply(Op::LessEqual, {index(left), index(right)});
}
Value equal(Expr left, Expr right) { return apply(Op::Equal, {index(left), index(right)}); }

std::optional<bool> as_boolean(const Value& value) {
  const Constant* constant = value.as<Constant>();
  if (constant == nullptr || value.dtype() != DType::Bool) return std::nullopt;
  return constant->bits != 0;
}

std::optional<Expr> as_expr(const Value& value) {
  if (const Index* whole = value.as<Index>()) return whole->expr;
  return std::nullopt;
}

std::optional<Symbol> as_symbol(const Value& value) {
  if (const auto* used = value.as<Use>()) return used->symbol;
  const auto expr = as_expr(value);
  return expr ? expr->as_symbol() : std::nullopt;
}

bool is_literal(const Value& value) {
  const Index* whole = value.as<Index>();
  return whole != nullptr ? whole->expr.terms().empty() : value.as<Constant>() != nullptr;
}

const Tasklet* as_tasklet(const Value& value, Op op) {
  const Tasklet* tasklet = value.as<Tasklet>();
  return tasklet != nullptr && tasklet->op == op ? tasklet : nullptr;
}

bool is_combiner(Op op) {
  return op == Op::Add || op == Op::Multiply || op == Op::Minimum || op == Op::Maximum ||
         op == Op::And || op == Op::Or || op == Op::Xor;
}

Value identity(Op combiner, DType dtype) {
  const bool inexact = is_float(real_part(dtype));
  const auto extreme = [&](double infinity, Wide whole) {
    return inexact ? floating({infinity, infinity}, dtype)
                   : integer(static_cast<std::int64_t>(whole), dtype);
  };
  switch (combiner) {
    case Op::Add:
      return inexact ? floating({-0.0, -0.0}, dtype) : integer(0, dtype);
    case Op::Multiply:
      return integer(1, dtype);
    case Op::Minimum:
      return extreme(kInfinity, exact_integers(dtype).high);
    case Op::Maximum:
      return extreme(-kInfinity, exact_integers(dtype).low);
    case Op::And:
      return integer(-1, dtype);
    case Op::Or:
    case Op::Xor:
      return integer(0, dtype);
    default:
      throw InternalError(fmt::format("{} is not a combiner", info(combiner).name));
  }
}

}  // namespace levada::ir
