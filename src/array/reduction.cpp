#include "array/reduction.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "array/broadcast.hpp"
#include "array/extremes.hpp"
#include "array/layout.hpp"
#include "array/loops.hpp"
#include "array/promotion.hpp"
#include "array/shape.hpp"
#include "array/ufunc.hpp"
#include "support/error.hpp"

namespace levada::array {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A ufunc that may reduce several axes at once.
struct Reorderable {
  std::string_view name;
  std::optional<Op> combiner;
  /// Without one, reducing nothing is an error.
  std::optional<double> identity;
};

constexpr Reorderable kReorderable[] = {
    {"add", Op::Add, 0},
    {"multiply", Op::Multiply, 1},
    {"minimum", Op::Minimum, {}},
    {"maximum", Op::Maximum, {}},
    {"fmin", Op::Minimum, {}},
    {"fmax", Op::Maximum, {}},
    {"logical_and", Op::And, 1},
    {"logical_or", Op::Or, 0},
    {"logical_xor", Op::Xor, 0},
    {"bitwise_and", Op::And, -1},
    {"bitwise_or", Op::Or, 0},
    {"bitwise_xor", Op::Xor, 0},
    {"gcd", {}, 0},
    {"hypot", {}, 0},
    {"logaddexp", {}, -kInfinity},
    {"logaddexp2", {}, -kInfinity},
};

DType reduction_type(Builder& builder, const Ufunc& ufunc, DType input,
                     std::optional<DType> dtype) {
  if (ufunc.arity != 2) {
    builder.fail({"ValueError", "reduce only supported for binary functions", {}});
  }
  if (!dtype && (ufunc.name == "add" || ufunc.name == "multiply") && !is_inexact(input)) {
    dtype = is_unsigned(input) ? DType::UInt64 : DType::Int64;
  }
  if (ufunc.has(kTakesExponent)) throw Refusal("reducing with np.ldexp is not supported");
  const Value sample = constant(0, dtype.value_or(input));
  const Signature loop = checked_loop(builder, ufunc, {sample, sample}, dtype);
  if (loop.operands[0] != loop.result || loop.operands[1] != loop.result) {
    builder.fail({"TypeError",
                  fmt::format("No loop matching the specified signature and casting was found for "
                              "ufunc {}",
                              ufunc.name),
                  {}});
  }
  if (ufunc.name == "power" && is_signed(loop.result)) {
    throw Refusal("reducing signed integers with np.power is not supported; write a loop");
  }
  return loop.result;
}

Axes reduced_axes(Builder& builder, const std::optional<Axes>& axes, int rank) {
  if (!axes) return all_axes(rank);
  if (rank == 0 && (axes == Axes{0} || axes == Axes{-1})) return {};
  Axes reduced;
  for (const int given : *axes) {
    const int axis = checked_axis(builder, given, rank);
    if (std::ranges::count(reduced, axis) > 0) {
      builder.fail({"ValueError", "duplicate value in 'axis'", {}});
    }
    reduced.push_back(axis);
  }
  return reduced;
}

/// Writes the running results along `axis`, where `running` has the shape of `array`. It may repeat
/// one element along that axis, to keep just the last.
void scan(Builder& builder, const Ufunc& ufunc, const View& array, const View& running, int axis,
          const Axes& order) {
  const DType dtype = running.dtype();
  const DType working = working_type(dtype);
  const auto split = std::ranges::find(order, axis);
  const Axes inner(split + 1, order.end());
  Loops loops(builder, array.shape());
  const auto at = [&](const View& view, Expr index) {
    Indices indices = loops.indices();
    indices[axis] = index;
    return view.at(indices);
  };
  const auto term = [&](Expr index) { return cast(ir::load(at(array, index)), dtype); };
  loops.map({order.begin(), split}, [&] {
    loops.map(inner, [&] { builder.store(at(running, 0), term(0)); });
    builder.for_loop(1, array.axes[axis].extent, [&](Expr index) {
      loops.map(inner, [&] {
        const Value so_far = cast(ir::load(at(running, index - 1)), working);
        const Value next = ufunc.compute({so_far, cast(term(index), working)});
        builder.store(at(running, index), cast(next, dtype));
      });
    });
  });
}

/// A reduction over at most one axis that starts from the first element.
Result reduce_from_first(Builder& builder, const Ufunc& ufunc, const View& array, const Axes& axes,
                         const Axes& order, DType dtype, bool keepdims) {
  Shape shape = array.shape();
  for (const int axis : axes) shape[axis] = 1;
  View result;
  if (axes.empty()) {
    result = tabulate(builder, shape, dtype, order,
                      [&](const Indices& indices) { return element(array, indices); });
  } else {
    const int axis = axes.front();
    result = allocate(builder, shape, dtype, order);
    scan(builder, ufunc, array, sliced(result, axis, 0, array.axes[axis].extent, 0), axis, order);
    if (!keepdims) result.axes.erase(result.axes.begin() + axis);
  }
  if (result.rank() == 0) return builder.let(ir::load(result.origin));
  return result;
}

View broadcast_mask(Builder& builder, const View& mask, const Shape& shape) {
  if (mask.dtype() != DType::Bool) {
    builder.fail({"TypeError", "Cannot cast array data to dtype('bool') safely", {}});
  }
  return broadcast_to(builder, mask, shape);
}

std::function<Value(const Indices&, DType)> terms_of(Formula formula, DType dtype) {
  return [formula = std::move(formula), dtype](const Indices& indices, DType wide) {
    return cast(cast(formula(indices), dtype), wide);
  };
}

/// `reduction`, over the places that `mask` selects.
Fold masked(Fold reduction, const View& mask) {
  reduction.counts = elements_of(mask);
  // One is no identity for a complex product that has an infinite part.
  if (is_complex(reduction.start.dtype()) && reduction.combiner == Op::Multiply) {
    reduction.combiner.reset();
  }
  return reduction;
}

}  // namespace

std::optional<Op> combiner_of(std::string_view name, DType dtype) {
  const auto* entry = std::ranges::find(kReorderable, name, &Reorderable::name);
  if (entry == std::end(kReorderable)) return std::nullopt;
  // The IR's extremes propagate NaN, which these two skip.
  if ((name == "fmin" || name == "fmax") && is_inexact(dtype)) return std::nullopt;
  if (dtype != DType::Bool) return entry->combiner;
  if (entry->combiner == Op::Add || entry->combiner == Op::Maximum) return Op::Or;
  if (entry->combiner == Op::Multiply || entry->combiner == Op::Minimum) return Op::And;
  return entry->combiner;
}

Result reduce(Builder& builder, std::string_view name, const View& array,
              const std::optional<Axes>& axes, const ReduceOptions& options) {
  const Ufunc& ufunc = ufunc_named(name);
  const Axes reduced = reduced_axes(builder, axes, rank_of(array));
  const DType dtype = reduction_type(builder, ufunc, array.dtype(), options.dtype);
  const auto* entry = std::ranges::find(kReorderable, name, &Reorderable::name);
  const bool reorderable = entry != std::end(kReorderable);
  if (!reorderable && reduced.size() > 1) {
    builder.fail({"ValueError",
                  fmt::format("reduction operation '{}' is not reorderable, so at most one axis "
                              "may be specified",
                              name),
                  {}});
  }
  const std::optional<Op> combiner = combiner_of(name, dtype);
  std::vector<View> operands = {array};
  if (options.where) operands.push_back(broadcast_mask(builder, *options.where, array.shape()));
  const Axes order = iteration_order(builder, operands, rank_of(array));

  std::optional<Value> start;
  if (options.initial) {
    start = builder.let(convert(builder, *options.initial, dtype));
  } else if (reorderable && entry->identity) {
    start = constant(*entry->identity, dtype);
  } else if (options.where) {
    builder.fail({"ValueError",
                  fmt::format("reduction operation '{}' does not have an identity, so to use a "
                              "where mask one has to specify 'initial'",
                              name),
                  {}});
  } else {
    builder.check(
        !is_empty(pick(array.shape(), reduced)),
        {"ValueError",
         fmt::format("zero-size array to reduction operation {} which has no identity", name),
         {}});
    if (!reorderable) {
      return reduce_from_first(builder, ufunc, array, reduced, order, dtype, options.keepdims);
    }
    start = combiner ? cast(ir::identity(*combiner, working_type(dtype)), dtype)
                     : constant(std::numeric_limits<double>::quiet_NaN(), dtype);
  }
  Fold reduction{array.shape(), order,        reduced, *start, terms_of(elements_of(array), dtype),
                 combiner,      ufunc.compute};
  if (options.where) {
    reduction = masked(reduction, operands.back());
  }
  if ((name == "fmin" || name == "fmax") && is_float(dtype)) {
    return fold_skipping_nan(builder, reduction, name == "fmax",
                             options.keepdims && array.rank() > 0);
  }
  if (!options.where && options.masks && combiner && array.rank() == 1 && !reduced.empty()) {
    if (const auto spread = options.masks->spread(builder, array, 0)) {
      reduction.shape = spread->mask.shape();
      reduction.reduced = all_axes(rank_of(spread->mask));
      reduction.order = iteration_order(builder, {spread->mask}, rank_of(spread->mask));
      reduction.term = terms_of(spread->element, dtype);
      const Result total = fold(builder, masked(reduction, spread->mask));
      if (!options.keepdims) return total;
      return tabulate(builder, {1}, dtype, {0},
                      [&](const Indices&) { return std::get<Value>(total); });
    }
  }
  return fold(builder, reduction, options.keepdims && array.rank() > 0);
}

View accumulate(Builder& builder, std::string_view name, const View& array, int axis,
                std::optional<DType> dtype) {
  const Ufunc& ufunc = ufunc_named(name);
  if (array.rank() == 0) builder.fail({"TypeError", "cannot accumulate on a scalar", {}});
  axis = checked_axis(builder, axis, rank_of(array));
  const DType type = reduction_type(builder, ufunc, array.dtype(), dtype);
  const Axes order = iteration_order(builder, {array}, rank_of(array));
  const View result = allocate(builder, array.shape(), type, order);
  const Value any = ir::less(0, array.axes[axis].extent);
  const auto write = [&] { scan(builder, ufunc, array, result, axis, order); };
  if (builder.holds(any)) {
    write();
  } else {
    builder.if_else(any, write);
  }
  return result;
}

Result arg_extreme(Builder& builder, bool largest, const View& array, std::optional<int> axis,
                   bool keepdims) {
  const int rank = rank_of(array);
  const Axes reduced =
      reduced_axes(builder, axis ? std::optional(Axes{*axis}) : std::nullopt, rank);
  const auto is_reduced = [&](int candidate) { return std::ranges::count(reduced, candidate) > 0; };
  builder.check(
      !is_empty(pick(array.shape(), reduced)),
      {"ValueError",
       fmt::format("attempt to get {} of an empty sequence", largest ? "argmax" : "argmin"),
       {}});
  Axes kept = all_axes(rank);
  std::erase_if(kept, is_reduced);
  if (kept.empty() && (!keepdims || rank == 0)) return position_of_extreme(builder, largest, array);
  View result = positions_of_extremes(builder, largest, array, kept, reduced);
  if (keepdims) {
    for (const int position : reduced) result = with_unit_axis(std::move(result), position);
  }
  return result;
}

}  // namespace levada::array
