#include "array/loops.hpp"

#include <algorithm>

#include "array/promotion.hpp"
#include "array/shape.hpp"

namespace levada::array {
namespace {

bool contains(const Axes& axes, int axis) { return std::ranges::count(axes, axis) > 0; }

/// A sum in a register is wide enough to match the accuracy of NumPy's pairwise one.
DType register_type(DType dtype, Op combiner) {
  if (combiner != Op::Add || !is_inexact(dtype)) return working_type(dtype);
  return is_complex(dtype) ? DType::Complex128 : DType::Float64;
}

void take_term(Builder& builder, const Fold& reduction, const ir::Memlet& target,
               const Indices& indices) {
  const DType dtype = target.container.dtype;
  const DType working = working_type(dtype);
  const Value term = reduction.term(indices, working);
  const Value counts = reduction.counts ? reduction.counts(indices) : ir::boolean(true);
  if (reduction.combiner && dtype == working) {
    const Value neutral = ir::identity(*reduction.combiner, dtype);
    builder.store(target, ir::apply(Op::Select, {counts, term, neutral}), reduction.combiner);
    return;
  }
  const std::vector<Value> operands = {cast(ir::load(target), working), term};
  const Value next =
      reduction.combiner ? ir::apply(*reduction.combiner, operands) : reduction.step(operands);
  builder.store(target, ir::apply(Op::Select, {counts, cast(next, dtype), ir::load(target)}));
}

/// One element of the result, accumulated in a register.
Value fold_one(Builder& builder, const Fold& reduction, Loops& loops, const Axes& axes) {
  const DType dtype = reduction.start.dtype();
  const DType wide = reduction.combiner ? register_type(dtype, *reduction.combiner) : dtype;
  const ir::Memlet total = builder.variable(wide);
  builder.store(total, cast(reduction.start, wide));
  const Body body = [&] { take_term(builder, reduction, total, loops.indices()); };
  if (reduction.combiner) {
    loops.reduce(axes, {total.container, *reduction.combiner}, body);
  } else {
    loops.in_order(axes, body);
  }
  return cast(ir::load(total), dtype);
}

/// The array for the result, and the axes of the grid that it has.
std::pair<View, Axes> allocate_result(Builder& builder, const Fold& reduction) {
  Axes kept = all_axes(static_cast<int>(reduction.shape.size()));
  std::erase_if(kept, [&](int axis) { return contains(reduction.reduced, axis); });
  Axes order;
  for (const int axis : reduction.order) {
    const auto found = std::ranges::find(kept, axis);
    if (found != kept.end()) order.push_back(static_cast<int>(found - kept.begin()));
  }
  return {allocate(builder, pick(reduction.shape, kept), reduction.start.dtype(), order), kept};
}

}  // namespace

void Loops::nest(std::span<const int> axes, const Opener& open, const Body& body) {
  if (axes.empty()) return body();
  const int axis = axes.front();
  if (shape_[axis] == Expr(1)) return nest(axes.subspan(1), open, body);
  open(shape_[axis], [&](Expr index) {
    indices_[axis] = index;
    nest(axes.subspan(1), open, body);
  });
  indices_[axis] = 0;
}

void Loops::map(const Axes& axes, const Body& body) {
  nest(
      axes, [&](Expr end, const auto& inner) { builder_.map_loop(0, end, inner); }, body);
}

void Loops::in_order(const Axes& axes, const Body& body) {
  nest(
      axes, [&](Expr end, const auto& inner) { builder_.for_loop(0, end, inner); }, body);
}

void Loops::reduce(const Axes& axes, const ir::Accumulator& accumulator, const Body& body) {
  const auto open = [&](Expr end, const auto& inner) {
    builder_.reduce_loop(0, end, {accumulator}, inner);
  };
  nest(axes, open, body);
}

Result fold(Builder& builder, const Fold& reduction, bool keepdims) {
  Axes outer;  // kept, and slower than every reduced axis
  Axes reduced;
  Axes inner;
  bool fastest_is_reduced = true;
  for (const int axis : reduction.order) {
    if (is_one(builder, reduction.shape[axis])) continue;
    fastest_is_reduced = contains(reduction.reduced, axis);
    (fastest_is_reduced ? reduced : reduced.empty() ? outer : inner).push_back(axis);
  }
  Loops loops(builder, reduction.shape);
  if (!keepdims && reduction.reduced.size() == reduction.shape.size()) {
    return builder.let(fold_one(builder, reduction, loops, reduced));
  }

  const auto allocated = allocate_result(builder, reduction);
  View result = allocated.first;
  const auto target = [&] { return result.at(pick(loops.indices(), allocated.second)); };
  if (fastest_is_reduced) {
    outer.insert(outer.end(), inner.begin(), inner.end());
    loops.map(outer, [&] {
      const Value total = fold_one(builder, reduction, loops, reduced);
      builder.store(target(), total);
    });
  } else {
    fill(builder, result, [&](const Indices&) { return reduction.start; });
    loops.map(outer, [&] {
      loops.in_order(reduced, [&] {
        loops.map(inner, [&] { take_term(builder, reduction, target(), loops.indices()); });
      });
    });
  }
  for (int axis = 0; keepdims && axis < std::ssize(reduction.shape); ++axis) {
    if (contains(reduction.reduced, axis)) result = with_unit_axis(std::move(result), axis);
  }
  return result;
}

}  // namespace levada::array
