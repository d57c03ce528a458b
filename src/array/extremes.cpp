#include "array/extremes.hpp"

#include <algorithm>

#include "array/layout.hpp"
#include "array/promotion.hpp"
#include "array/shape.hpp"
#include "array/ufunc_table.hpp"

namespace levada::array {
namespace {

/// Reverses the order of the negative numbers. It is its own inverse.
Value flipped(const Value& bits) {
  const DType dtype = bits.dtype();
  const Value sign =
      ir::apply(Op::ShiftRight, {bits, ir::integer(8 * size_in_bytes(dtype) - 1, dtype)});
  const Value magnitude = ir::integer(value_range(dtype).high, dtype);
  return ir::apply(Op::Xor, {bits, ir::apply(Op::And, {sign, magnitude})});
}

/// Both ends of the integers stand for a NaN, so `number_of` needs no test.
Value key_of(const Value& number, bool nan_is_largest) {
  const Value x = cast(number, working_type(number.dtype()));
  const DType dtype = x.dtype() == DType::Float32 ? DType::Int32 : DType::Int64;
  const sym::Interval range = value_range(dtype);
  const Value end = ir::integer(nan_is_largest ? range.high : range.low, dtype);
  return ir::apply(Op::Select, {is_nan(x), end, flipped(bitcast(x, dtype))});
}

Value number_of(const Value& key, DType dtype) {
  return cast(bitcast(flipped(key), working_type(dtype)), dtype);
}

Value beats(const Value& candidate, const Value& held, bool largest) {
  const Value better =
      largest ? ir::apply(Op::Less, {held, candidate}) : ir::apply(Op::Less, {candidate, held});
  return (better || is_nan(candidate)) && !is_nan(held);
}

Value flat_position(const View& array, const Loops& loops, const Axes& axes) {
  Expr flat = 0;
  for (const int axis : axes) flat = flat * array.axes[axis].extent + loops.indices()[axis];
  return ir::index(flat);
}

/// Nothing can beat the first element that has the wanted truth.
Value find_first(Builder& builder, bool truth, const View& array, Loops& loops, const Axes& axes) {
  const ir::Memlet position = builder.variable(DType::Int64);
  builder.store(position, ir::index(0));
  const ir::Draft outside = builder.current();
  const Builder::Opened search = builder.open_label();
  builder.resume(search.body);
  loops.in_order(axes, [&] {
    const Value candidate = element(array, loops.indices());
    builder.if_else(truth ? candidate : !candidate, [&] {
      builder.store(position, flat_position(array, loops, axes));
      builder.emit(ir::Break{search.id});
    });
  });
  builder.resume(outside);
  return ir::load(position);
}

/// The position along `axes` for the place that the loops are at.
Value find_extreme(Builder& builder, bool largest, const View& array, Loops& loops,
                   const Axes& axes) {
  if (array.dtype() == DType::Bool) return find_first(builder, largest, array, loops, axes);
  const auto current = [&] {
    const Value x = cast(element(array, loops.indices()), working_type(array.dtype()));
    // Adding zero makes the two zeros one.
    return is_float(x.dtype()) ? key_of(ir::apply(Op::Add, {x, constant(0, x.dtype())}), largest)
                               : x;
  };
  const ir::Memlet best = builder.variable(current().dtype());
  const ir::Memlet position = builder.variable(DType::Int64);
  builder.store(best, current());
  builder.store(position, ir::index(0));
  loops.in_order(axes, [&] {
    const Value candidate = builder.let(current());
    builder.if_else(beats(candidate, ir::load(best), largest), [&] {
      builder.store(best, candidate);
      builder.store(position, flat_position(array, loops, axes));
    });
  });
  return ir::load(position);
}

/// Goes through memory in its own order, with a row of the best elements so far.
void find_by_rows(Builder& builder, bool largest, const View& array, const View& result,
                  const Axes& kept, int axis, int fastest) {
  Axes outer = kept;
  std::erase(outer, fastest);
  const DType dtype = working_type(array.dtype());
  Loops loops(builder, array.shape());
  const auto current = [&] { return cast(element(array, loops.indices()), dtype); };
  const auto position = [&] { return result.at(pick(loops.indices(), kept)); };
  loops.map(outer, [&] {
    const View row = allocate(builder, {array.axes[fastest].extent}, dtype, {0});
    const auto best = [&] { return row.at({loops.indices()[fastest]}); };
    loops.map({fastest}, [&] {
      builder.store(best(), current());
      builder.store(position(), ir::index(0));
    });
    loops.in_order({axis}, [&] {
      loops.map({fastest}, [&] {
        const Value candidate = builder.let(current());
        const Value held = builder.let(ir::load(best()));
        const Value wins = builder.let(beats(candidate, held, largest));
        const Value here = ir::index(loops.indices()[axis]);
        builder.store(best(), ir::apply(Op::Select, {wins, candidate, held}));
        builder.store(position(), ir::apply(Op::Select, {wins, here, ir::load(position())}));
      });
    });
  });
}

}  // namespace

Value position_of_extreme(Builder& builder, bool largest, const View& array) {
  Loops loops(builder, array.shape());
  return builder.let(find_extreme(builder, largest, array, loops, all_axes(rank_of(array))));
}

View positions_of_extremes(Builder& builder, bool largest, const View& array, const Axes& kept,
                           const Axes& reduced) {
  View result = empty(builder, pick(array.shape(), kept), DType::Int64);
  const int fastest = iteration_order(builder, {array}, rank_of(array)).back();
  if (reduced.size() == 1 && reduced.front() != fastest &&
      !array.axes[fastest].extent.as_constant()) {
    find_by_rows(builder, largest, array, result, kept, reduced.front(), fastest);
    return result;
  }
  Loops loops(builder, array.shape());
  loops.map(kept, [&] {
    const Value position = find_extreme(builder, largest, array, loops, reduced);
    builder.store(result.at(pick(loops.indices(), kept)), position);
  });
  return result;
}

Result fold_skipping_nan(Builder& builder, Fold reduction, bool largest, bool keepdims) {
  const DType dtype = reduction.start.dtype();
  reduction.start = key_of(reduction.start, !largest);
  reduction.combiner = largest ? Op::Maximum : Op::Minimum;
  reduction.term = [term = reduction.term, dtype, largest](const Indices& indices, DType) {
    return key_of(term(indices, dtype), !largest);
  };
  const Result keys = fold(builder, reduction, keepdims);
  if (const auto* key = std::get_if<Value>(&keys)) return builder.let(number_of(*key, dtype));
  const View& table = std::get<View>(keys);
  return tabulate(
      builder, table.shape(), dtype, axis_order(builder, table),
      [&](const Indices& indices) { return number_of(element(table, indices), dtype); });
}

}  // namespace levada::array
