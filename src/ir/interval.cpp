#include <algorithm>
#include <bit>
#include <limits>

#include "ir/fold.hpp"
#include "ir/reasoning.hpp"
#include "ir/value_map.hpp"

namespace levada::ir {
namespace {

constexpr std::int64_t kLargest = std::numeric_limits<std::int64_t>::max();

WideRange hull(WideRange a, WideRange b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}
Wide magnitude(WideRange range) { return std::max(-range.low, range.high); }

Wide floor_quotient(Wide dividend, Wide positive_divisor) {
  return dividend / positive_divisor - (dividend % positive_divisor < 0 ? 1 : 0);
}

/// The range of an operation that is monotonic in each operand while the other is fixed.
template <class Operation>
WideRange at_corners(WideRange a, WideRange b, Operation operation) {
  const auto [low, high] = std::minmax<Wide>({operation(a.low, b.low), operation(a.low, b.high),
                                              operation(a.high, b.low), operation(a.high, b.high)});
  return {low, high};
}

/// Bounds on the result before it wraps. A unary operation ignores `b`.
std::optional<WideRange> unwrapped(Op op, WideRange a, WideRange b, DType dtype) {
  const bool shifts_within = WideRange{0, 8 * size_in_bytes(dtype) - 1}.contains(b);
  switch (op) {
    case Op::Cast:
      return a;
    case Op::Add:
      return WideRange{a.low + b.low, a.high + b.high};
    case Op::Subtract:
      return WideRange{a.low - b.high, a.high - b.low};
    case Op::Negate:
      return WideRange{-a.high, -a.low};
    case Op::Abs:
      return WideRange{std::max<Wide>({a.low, -a.high, 0}), magnitude(a)};
    case Op::Minimum:
      return WideRange{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Maximum:
      return WideRange{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Multiply:
      if (a.high > kLargest && b.high > kLargest) break;
      return at_corners(a, b, std::multiplies<>());
    case Op::FloorDivide:
      if (b.low > 0) return at_corners(a, b, floor_quotient);
      return WideRange{a.low >= 0 && b.low == 0 ? 0 : -magnitude(a), magnitude(a)};
    case Op::Remainder:
      return hull({0, 0}, {b.low < 0 ? b.low + 1 : 0, b.high - 1});
    case Op::Fmod: {
      const Wide largest = std::max<Wide>(magnitude(b) - 1, 0);
      return WideRange{std::clamp<Wide>(a.low, -largest, 0), std::clamp<Wide>(a.high, 0, largest)};
    }
    case Op::And:
      if (a.low < 0 && b.low < 0) break;
      return WideRange{0, a.low < 0 ? b.high : b.low < 0 ? a.high : std::min(a.high, b.high)};
    case Op::Or:
    case Op::Xor:
      if (a.low < 0 || b.low < 0) break;
      return WideRange{
          0, (Wide{1} << std::bit_width(static_cast<std::uint64_t>(a.high | b.high))) - 1};
    case Op::ShiftLeft:
      if (!shifts_within) break;
      return at_corners(a, b, [](Wide number, Wide count) { return number << count; });
    case Op::ShiftRight:
      if (!shifts_within) return hull(a, {a.low < 0 ? -1 : 0, 0});
      return at_corners(a, b, [](Wide number, Wide count) { return number >> count; });
    default:
      break;
  }
  return std::nullopt;
}

class Ranges {
 public:
  explicit Ranges(const sym::Facts& facts) : facts_(facts) {}

  WideRange of(const Value& value) {
    return known_.memoize(value, [&] {
      const WideRange whole = exact_integers(value.dtype());
      const auto found = find(value);
      // Facts that contradict each other give an empty range.
      return found && found->low <= found->high && whole.contains(*found) ? *found : whole;
    });
  }

 private:
  std::optional<WideRange> find(const Value& value) {
    if (const auto number = as_wide(value)) return WideRange{*number, *number};
    if (const Index* whole = value.as<Index>()) return from_facts(whole->expr, value.dtype());
    if (const Use* used = value.as<Use>()) return from_facts(used->symbol, value.dtype());
    const Tasklet* tasklet = value.as<Tasklet>();
    if (tasklet == nullptr || value.dtype() == DType::Bool) return std::nullopt;
    const std::vector<Value>& operands = tasklet->operands;
    if (tasklet->op == Op::Select) return hull(of(operands[1]), of(operands[2]));
    if (is_float(real_part(operands.front().dtype()))) return std::nullopt;
    return unwrapped(tasklet->op, of(operands.front()), of(operands.back()), value.dtype());
  }

  WideRange from_facts(Expr expr, DType dtype) const {
    const sym::Interval known = facts_.interval(expr);
    const WideRange whole = exact_integers(dtype);
    return {std::max<Wide>(known.low, whole.low),
            known.high == kLargest ? whole.high : std::min<Wide>(known.high, whole.high)};
  }

  const sym::Facts& facts_;
  ValueMap<WideRange> known_;
};

}  // namespace

sym::Interval interval(const Value& value, const sym::Facts& facts) {
  if (is_float(real_part(value.dtype()))) return {};
  const WideRange range = Ranges(facts).of(value);
  if (range.low > kLargest) return value_range(value.dtype());
  return {static_cast<std::int64_t>(range.low),
          static_cast<std::int64_t>(std::min<Wide>(range.high, kLargest))};
}

}  // namespace levada::ir
