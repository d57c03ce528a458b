#include <algorithm>
#include <bit>

#include "codegen/operations.hpp"
#include "ir/walk.hpp"
#include "targets/cpu/toolchain.hpp"
#include "targets/cpu/vector_forms/forms.hpp"
#include "targets/cpu/vector_forms/vector_forms.hpp"

// What gcc 12 cannot vectorize, as the printer spells it.
namespace levada::cpu {
namespace {

using namespace ir;
using transform::Variation;

constexpr int kNarrowestGatherBytes = 4;

/// The value of a literal that is a whole number, or else 0.
std::int64_t whole_literal(const Value& value) {
  if (!is_literal(value)) return 0;
  const Value whole = cast(value, DType::Int64);
  if (!is_literal(whole) || cast(whole, value.dtype()) != value) return 0;
  return as_expr(whole)->as_constant().value_or(0);
}

bool is_scalar_operation(const Value& value, const Tasklet& tasklet) {
  const Op op = tasklet.op;
  const DType dtype = tasklet.operands.back().dtype();
  const auto literal = [&] { return whole_literal(tasklet.operands.back()); };
  switch (op) {
    case Op::Power:
      if (is_integer(dtype)) return literal() < 1 || literal() > codegen::kLongestProduct;
      if (literal() == 2) return false;
      break;
    case Op::FloorDivide:
    case Op::Remainder:
    case Op::Fmod:
      return is_float(dtype) || (dtype == DType::UInt64 &&
                                 !std::has_single_bit(static_cast<std::uint64_t>(literal())));
    case Op::Gcd:
    case Op::AddOverflows:
    case Op::SubtractOverflows:
    case Op::MultiplyOverflows:
      return true;
    default:
      break;
  }
  if (is_complex(dtype)) return op == Op::Power || (op >= Op::Sqrt && op <= Op::Atanh);
  if (!transform::calls_math(value)) return false;
  const std::string symbol =
      std::string(codegen::libm_name(op)) + (dtype == DType::Float32 ? "f" : "");
  return !has_vector_version(symbol, info(op).arity, dtype);
}

std::optional<std::string_view> scalar_part(const NodePtr& node, const Variation& variation,
                                            bool is_masked) {
  std::optional<std::string_view> reason;
  const auto check_mask = [&](const Memlet& memlet) {
    const bool is_strided = is_complex(memlet.container.dtype) && !memlet.subscripts.empty();
    if (is_masked && (is_strided || variation.is_scattered(memlet)))
      reason = "under a condition it touches elements that are not neighbors";
  };
  if (const auto* store = node->as<Store>()) {
    check_mask(store->target);
    if (variation.is_scattered(store->target)) reason = "it writes to scattered places";
  }
  for_each_value(*node, [&](const Value& value) {
    if (const auto* read = value.as<Load>()) check_mask(read->source);
    if (!needs_scalar_code(value, variation)) return;
    reason = value.as<Load>() ? "it gathers narrow elements"
                              : "one of its operations has no vector version";
  });
  for_each_child(*node, [&](const NodePtr& child) {
    if (!reason) reason = scalar_part(child, variation, is_masked || node->as<IfElse>());
  });
  return reason;
}

}  // namespace

bool needs_scalar_code(const Value& value, const Variation& variation) {
  if (const auto* read = value.as<Load>()) {
    return size_in_bytes(value.dtype()) < kNarrowestGatherBytes &&
           variation.is_scattered(read->source);
  }
  const auto* tasklet = value.as<Tasklet>();
  return tasklet && is_scalar_operation(value, *tasklet) && variation.varies(value);
}

bool counts_on_exact_math(const transform::FlatBody& flat) {
  const auto is_whole_number = [&](const Value& value) {
    const Tasklet* converted = flat.tasklet(value, Op::Cast);
    return converted ? is_whole(converted->operands[0].dtype()) : whole_literal(value) != 0;
  };
  std::set<Symbol> results;
  for (const auto& [symbol, value] : flat.definitions) {
    if (!transform::calls_math(value)) continue;
    const Tasklet* power = as_tasklet(value, Op::Power);
    if (power && std::ranges::all_of(power->operands, is_whole_number)) return true;
    results.insert(symbol);
  }
  return std::ranges::any_of(flat.downstream(std::move(results)), [&](Symbol symbol) {
    const Value& value = flat.definitions.at(symbol);
    const Tasklet* converted = as_tasklet(value, Op::Cast);
    return converted && is_integer(value.dtype()) && is_float(converted->operands[0].dtype());
  });
}

bool has_varying(const Loop& loop, const std::function<bool(const Value&)>& test) {
  std::optional<Variation> variation;
  return any_node(loop.body, [&](const Node& node) {
    bool found = false;
    for_each_value(node, [&](const Value& value) {
      if (found || !test(value)) return;
      if (!variation) variation.emplace(loop);
      found = variation->varies(value);
    });
    return found;
  });
}

std::optional<std::string_view> scalar_part_of(const Loop& loop) {
  return scalar_part(loop.body, Variation(loop), false);
}

}  // namespace levada::cpu
