#include "array/ufunc.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "array/broadcast.hpp"
#include "array/creation.hpp"
#include "array/layout.hpp"
#include "array/power.hpp"
#include "array/promotion.hpp"
#include "array/result_order.hpp"
#include "array/shape.hpp"
#include "support/error.hpp"
#include "support/overloaded.hpp"

namespace levada::array {
namespace {

/// Whether `operand` is a Python int that `dtype` may be unable to hold.
bool may_not_fit(const Operand& operand, DType dtype) {
  const auto* weak = std::get_if<Weak>(&operand);
  if (weak == nullptr || weak->value.dtype() == dtype) return false;
  const auto expr = as_expr(weak->value);
  const auto number = expr ? expr->as_constant() : std::nullopt;
  return !number || *number < value_range(dtype).low || *number > value_range(dtype).high;
}

/// The loop for comparing two integers that their common dtype would not compare exactly.
std::optional<Signature> exact_comparison(const std::vector<Operand>& operands) {
  const DType left = dtype_of(operands[0]);
  const DType right = dtype_of(operands[1]);
  if (!is_integer(left) || !is_integer(right)) return std::nullopt;
  const DType common = result_type(operands);
  if (is_integer(common) && !may_not_fit(operands[0], common) &&
      !may_not_fit(operands[1], common)) {
    return std::nullopt;
  }
  const auto widest = [](DType dtype) { return dtype == DType::UInt64 ? dtype : DType::Int64; };
  return Signature{{widest(left), widest(right)}, DType::Bool};
}

Signature uniform(const Ufunc& ufunc, DType dtype) {
  if (ufunc.has(kTakesExponent)) return {{dtype, DType::Int64}, dtype};
  return {std::vector(ufunc.arity, dtype), ufunc.result(dtype)};
}

std::optional<Signature> scaling_loop(const Ufunc& ufunc, const Operand& number,
                                      const Operand& exponent) {
  if (!casts_safely(dtype_of(exponent), DType::Int64)) return std::nullopt;
  // A Python int adapts to any integer array beside it, and then fits the narrowest float.
  const bool adapts = std::holds_alternative<Weak>(number) && is_integer(dtype_of(number)) &&
                      !std::holds_alternative<Weak>(exponent) && is_integer(dtype_of(exponent));
  for (const DType dtype : kDTypes) {
    if (ufunc.has_loop(dtype) && (adapts || casts_safely(dtype_of(number), dtype))) {
      return uniform(ufunc, dtype);
    }
  }
  return std::nullopt;
}

std::optional<Signature> natural_loop(const Ufunc& ufunc, const std::vector<Operand>& operands) {
  if (ufunc.name == "where") {
    const DType dtype = result_type({operands[1], operands[2]});
    return Signature{{DType::Bool, dtype, dtype}, dtype};
  }
  if (const auto* weak = std::get_if<Weak>(&operands[0]); weak != nullptr && ufunc.name == "clip") {
    // `np.clip` makes an array of its first operand.
    return natural_loop(ufunc, {weak->value, operands[1], operands[2]});
  }
  if (ufunc.has(kTakesExponent)) return scaling_loop(ufunc, operands[0], operands[1]);
  if (ufunc.has(kTakesTruth)) return uniform(ufunc, DType::Bool);
  if (ufunc.has(kComparison)) {
    if (auto exact = exact_comparison(operands)) return exact;
  }
  const DType common = result_type(operands);
  if (ufunc.has(kRejectsBool) && common == DType::Bool) return std::nullopt;
  if (ufunc.has(kIntegersToDouble) && !is_inexact(common)) return uniform(ufunc, DType::Float64);
  for (const DType dtype : kDTypes) {
    if (ufunc.has_loop(dtype) && can_hold(dtype, operands)) return uniform(ufunc, dtype);
  }
  return std::nullopt;
}

void check_cast(Builder& builder, const Ufunc& ufunc, std::string_view role, const Operand& from,
                DType to) {
  if (casts_within_kind(from, to)) return;
  builder.fail({"TypeError",
                fmt::format("Cannot cast ufunc '{}' {} from dtype('{}') to dtype('{}') with "
                            "casting rule 'same_kind'",
                            ufunc.name, role, name(dtype_of(from)), name(to)),
                {}});
}

/// The Python int as operand number `position` of `ufunc`, in an integer loop.
Value python_integer(Builder& builder, const Ufunc& ufunc, int position, Value number,
                     DType dtype) {
  if (ufunc.name == "where") return cast(number, dtype);
  // A bound of `np.clip` that lies beyond the dtype's range on its own side has no effect.
  if (ufunc.name == "clip" && position > 0 && number.dtype() == DType::Int64 &&
      may_not_fit(Weak{number}, dtype)) {
    const sym::Interval range = value_range(dtype);
    const Expr bound = builder.let_index(number);
    number = ir::index(position == 1 ? sym::max(bound, range.low) : sym::min(bound, range.high));
  }
  return convert(builder, Weak{number}, dtype);
}

/// An array as it is, and a scalar converted and held.
Result prepare(Builder& builder, const Ufunc& ufunc, int position, const Operand& operand,
               DType dtype) {
  return match(
      operand,
      [&](const View& array) -> Result {
        if (array.rank() > 0) return array;
        return builder.let(cast(ir::load(array.origin), dtype));
      },
      [&](const Value& value) -> Result { return builder.let(cast(value, dtype)); },
      [&](const Weak& weak) -> Result {
        return builder.let(is_integer(dtype)
                               ? python_integer(builder, ufunc, position, weak.value, dtype)
                               : convert(builder, weak, dtype));
      });
}

/// The elements that one call visits.
struct Domain {
  Shape shape;
  Axes order;
};

/// Broadcasts the arrays among `inputs` against each other, or to `out`.
Domain align(Builder& builder, std::vector<Result>& inputs, const std::optional<View>& out) {
  std::vector<View> arrays;
  std::vector<Shape> shapes;
  for (const Result& input : inputs) {
    if (const auto* array = std::get_if<View>(&input)) {
      arrays.push_back(*array);
      shapes.push_back(array->shape());
    }
  }
  const Shape shape = out ? out->shape() : broadcast_shapes(builder, shapes);
  if (out) {
    for (const Shape& from : shapes) {
      check_broadcast(builder, from, shape,
                      shape_failure("ValueError",
                                    "operands could not be broadcast together: the output has "
                                    "shape {} and an input has shape {}",
                                    {shape, from}));
    }
    arrays = {*out};
  }
  for (Result& input : inputs) {
    if (auto* array = std::get_if<View>(&input)) *array = stretched(builder, *array, shape);
  }
  return {shape, broadcast_result_order(builder, arrays, static_cast<int>(shape.size()))};
}

Value read(const Result& input, const Indices& indices) {
  const auto* array = std::get_if<View>(&input);
  return array != nullptr ? element(*array, indices) : std::get<Value>(input);
}

void check_exponents(Builder& builder, const Result& exponents, const Result& mask,
                     const Domain& domain) {
  if (!is_signed(std::visit([](const auto& given) { return given.dtype(); }, exponents))) return;
  const auto check = [&](const Indices& indices, const Value& excused) {
    const Value allowed = ir::less_equal(0, builder.let_index(read(exponents, indices)));
    if (builder.holds(allowed)) return;
    builder.check(allowed || excused || !read(mask, indices),
                  {"ValueError", "Integers to negative integer powers are not allowed.", {}});
  };
  if (std::holds_alternative<Value>(exponents) && std::holds_alternative<Value>(mask)) {
    check({}, is_empty(domain.shape));
  } else {
    builder.map_nest(domain.shape, domain.order,
                     [&](const Indices& indices) { check(indices, ir::boolean(false)); });
  }
}

Result prepare_mask(Builder& builder, const Ufunc& ufunc, const std::optional<Result>& where) {
  if (!where) return ir::boolean(true);
  const Operand mask = std::visit([](const auto& given) { return Operand(given); }, *where);
  if (std::holds_alternative<View>(mask)) check_cast(builder, ufunc, "mask", mask, DType::Bool);
  return prepare(builder, ufunc, ufunc.arity, mask, DType::Bool);
}

using Kernel = std::function<Value(const Values&)>;

/// The ufunc's formula, or the one that NumPy switches to for such operands.
Kernel kernel_for(const Ufunc& ufunc, const std::vector<Operand>& operands,
                  const std::vector<Result>& inputs, DType dtype, bool is_operator) {
  if (ufunc.name == "power") {
    const bool root = half_means_root(operands[0], operands[1], dtype, is_operator);
    return [root](const Values& x) { return power(x[0], x[1], root); };
  }
  const bool is_half = dtype == DType::Float16;
  if (is_half && (ufunc.name == "minimum" || ufunc.name == "maximum")) {
    // Of two zeros, float16 takes the first and the other types the second.
    return [&ufunc](const Values& x) { return ufunc.compute({x[1], x[0]}); };
  }
  const auto is_scalar = [&](int k) { return std::holds_alternative<Value>(inputs[k]); };
  if (ufunc.name == "clip" && (is_half || (is_scalar(1) && is_scalar(2)))) {
    // An element that equals a bound keeps its own sign of zero.
    return [](const Values& x) {
      return ir::apply(Op::Minimum, {x[2], ir::apply(Op::Maximum, {x[1], x[0]})});
    };
  }
  return ufunc.compute;
}

/// Evaluates `formula` over the domain, into `out` if there is one.
Result evaluate(Builder& builder, const Domain& domain, DType dtype, const std::optional<View>& out,
                const Formula& formula) {
  if (domain.shape.empty()) {
    const Value value = builder.let(formula({}));
    if (!out) return value;
    builder.store(out->origin, value);
    return *out;
  }
  const View result = tabulate(builder, domain.shape, dtype, domain.order, formula);
  if (!out) return result;
  fill(builder, *out, [&](const Indices& indices) { return element(result, indices); });
  return *out;
}

}  // namespace

std::optional<Signature> ufunc_loop(const Ufunc& ufunc, const std::vector<Operand>& operands,
                                    std::optional<DType> dtype) {
  if (std::ssize(operands) != ufunc.arity) {
    throw Refusal(fmt::format("np.{} takes {} operand(s) here, not {}", ufunc.name, ufunc.arity,
                              operands.size()));
  }
  const std::optional<Signature> natural = natural_loop(ufunc, operands);
  if (!dtype || (natural && natural->result == dtype)) return natural;
  for (const DType input : kDTypes) {
    const bool is_candidate = input == dtype || can_hold(input, operands);
    if (is_candidate && ufunc.has_loop(input) && ufunc.result(input) == dtype) {
      return uniform(ufunc, input);
    }
  }
  return std::nullopt;
}

Signature checked_loop(Builder& builder, const Ufunc& ufunc, const std::vector<Operand>& operands,
                       std::optional<DType> dtype) {
  const std::optional<Signature> loop = ufunc_loop(ufunc, operands, dtype);
  if (!loop) {
    builder.fail(
        {"TypeError", fmt::format("ufunc '{}' not supported for the input types", ufunc.name), {}});
  }
  if (ufunc.has(kStepsByUlp) && loop->result == DType::Float16) {
    throw Refusal(fmt::format("np.{} is not supported in float16; use float32", ufunc.name));
  }
  return *loop;
}

Result ufunc(Builder& builder, std::string_view name, const std::vector<Operand>& operands,
             const UfuncOptions& options) {
  const bool is_operator = name == "**";
  if (is_operator && operands.size() == 2) {
    if (const auto shortcut = operator_shortcut(operands[0], operands[1])) {
      return ufunc(builder, *shortcut, {operands[0]}, options);
    }
  }
  const Ufunc& entry = ufunc_named(is_operator ? "power" : name);
  const Signature loop = checked_loop(builder, entry, operands, options.dtype);
  std::vector<Result> inputs;
  for (int i = 0; i < entry.arity; ++i) {
    if (options.dtype && !options.casts_unsafely && !entry.has(kTakesTruth)) {
      check_cast(builder, entry, fmt::format("input {}", i), operands[i], loop.operands[i]);
    }
    inputs.push_back(prepare(builder, entry, i, operands[i], loop.operands[i]));
  }
  const std::optional<View>& out = options.out;
  const DType dtype = out ? out->dtype() : loop.result;
  if (!options.casts_unsafely) {
    check_cast(builder, entry, "output", constant(0, loop.result), dtype);
  }
  inputs.push_back(prepare_mask(builder, entry, options.where));

  const Domain domain = align(builder, inputs, out);
  const Result& mask = inputs.back();
  if (entry.name == "power" && is_signed(loop.result)) {
    check_exponents(builder, inputs[1], mask, domain);
  }
  const Kernel kernel = kernel_for(entry, operands, inputs, loop.result, is_operator);
  return evaluate(builder, domain, dtype, out, [&](const Indices& indices) {
    Values x;
    for (int i = 0; i < entry.arity; ++i) {
      const DType type = loop.operands[i];
      x.push_back(cast(cast(read(inputs[i], indices), type), working_type(type)));
    }
    const Value value = cast(cast(kernel(x), loop.result), dtype);
    if (!out || !options.where) return value;
    return ir::apply(Op::Select, {read(mask, indices), value, element(*out, indices)});
  });
}

}  // namespace levada::array
