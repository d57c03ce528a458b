#include <algorithm>

#include "array/basic_indexing.hpp"
#include "array/broadcast.hpp"
#include "array/layout.hpp"
#include "array/loops.hpp"
#include "array/promotion.hpp"
#include "array/reduction.hpp"
#include "array/result_order.hpp"
#include "array/shape.hpp"
#include "array/ufunc.hpp"

namespace levada::array {
namespace {

template <class Item>
std::vector<Item> spliced(std::vector<Item> items, int position, const std::vector<Item>& extra) {
  items.insert(items.begin() + position, extra.begin(), extra.end());
  return items;
}

/// With more elements than this for each of a mask's, it pays to skip those that are not selected.
constexpr std::int64_t kLargestBlendedBlock = 8;

/// The elements that a selection's arrays pick, each with a whole block along the free axes.
class Picks {
 public:
  Picks(Builder& builder, Masks& masks, const Selection& selection)
      : builder_(builder), selection_(selection) {
    free_ = selection.base;
    free_.axes.erase(free_.axes.begin(), free_.axes.begin() + selection.indexed_rank);
    free_order_ = axis_order(builder, free_);
    broadcast_indices(masks);
  }

  Shape result_shape() const { return spliced(free_.shape(), selection_.position, shape_); }

  /// NumPy makes the picks' axes the slowest, wherever they stand.
  Axes result_order() const {
    Axes order;
    for (const int axis : order_) order.push_back(selection_.position + axis);
    for (const int axis : free_order_) {
      order.push_back(axis < selection_.position ? axis : axis + static_cast<int>(shape_.size()));
    }
    return order;
  }

  /// A pass that only reads. Indices that broadcast to nothing are never wrong.
  void check() const {
    if (std::ranges::none_of(indices_, [](const auto& index) { return index.axis.has_value(); })) {
      return;
    }
    const Value any = indices_.size() > 1 ? !is_empty(shape_) : ir::boolean(true);
    const auto check_all = [&] {
      for (std::size_t i = 0; i < indices_.size(); ++i) {
        const View& array = indices_[i].array;
        if (!indices_[i].axis) continue;
        const Axes order = all_axes(rank_of(array));
        builder_.map_nest(array.shape(), order, [&](const Indices& at) {
          checked_index(builder_, builder_.let_index(element(array, at)),
                        selection_.base.axes[i].extent, *indices_[i].axis);
        });
      }
    };
    if (builder_.holds(any)) return check_all();
    builder_.if_else(any, check_all);
  }

  /// Visits each picked element with its indices in the result. Picks may repeat, so writing to
  /// them needs `in_order`.
  void for_each(bool in_order,
                const std::function<void(const ir::Memlet&, const Indices&)>& visit) const {
    std::vector<View> arrays;
    for (const IndexArray& index : indices_)
      arrays.push_back(stretched(builder_, index.array, shape_));
    Loops loops(builder_, shape_);
    const Body body = [&] {
      Indices selected;
      for (std::size_t i = 0; i < arrays.size(); ++i) {
        const Expr index = builder_.let_index(element(arrays[i], loops.indices()));
        const Expr wrapped = sym::select(index, index, index + selection_.base.axes[i].extent);
        selected.push_back(indices_[i].axis ? builder_.facts().simplify(wrapped) : index);
      }
      builder_.map_nest(free_.shape(), free_order_, [&](const Indices& free) {
        visit(selection_.base.at(spliced(free, 0, selected)),
              spliced(free, selection_.position, loops.indices()));
      });
    };
    if (in_order) return loops.in_order(all_axes(static_cast<int>(shape_.size())), body);
    loops.map(order_, body);
  }

 private:
  struct IndexArray {
    View array;
    /// The axis to name in an error. The positions found in a mask have none, being in range.
    std::optional<int> axis;
  };

  void broadcast_indices(Masks& masks) {
    for (const Selector& selector : selection_.selectors) {
      if (selector.array.dtype() != DType::Bool) {
        indices_.push_back({selector.array, selector.axis});
        continue;
      }
      for (const View& found : masks.positions(builder_, selector.array)) {
        indices_.push_back({found, {}});
      }
    }
    std::string message =
        "shape mismatch: indexing arrays could not be broadcast together with shapes";
    std::vector<View> arrays;
    std::vector<Shape> shapes;
    for (const IndexArray& index : indices_) {
      message += " {}";
      arrays.push_back(index.array);
      shapes.push_back(index.array.shape());
    }
    shape_ = broadcast_shapes(builder_, shapes, shape_failure("IndexError", message, shapes));
    // The index arrays lend their order to the result only where each block is one element.
    const int rank = static_cast<int>(shape_.size());
    order_ = is_one(builder_, sym::product(free_.shape()))
                 ? broadcast_result_order(builder_, arrays, rank)
                 : all_axes(rank);
  }

  Builder& builder_;
  const Selection& selection_;
  View free_;
  Axes free_order_;
  std::vector<IndexArray> indices_;  ///< One for each indexed axis.
  Shape shape_;
  Axes order_;
};

const View* lone_mask(const Selection& selection) {
  const View& first = selection.selectors.front().array;
  return selection.selectors.size() == 1 && first.dtype() == DType::Bool ? &first : nullptr;
}

bool has_small_blocks(const Builder& builder, const Selection& selection) {
  const Shape shape = selection.base.shape();
  const Expr block = sym::product(std::span(shape).subspan(selection.indexed_rank));
  return builder.facts().proves_less(block, kLargestBlendedBlock + 1);
}

/// Writes `source` wherever `mask`, which covers the leading axes of `target`, is true.
void blend(Builder& builder, const View& target, const View& mask, const Formula& source) {
  const auto blended = [&](const Indices& indices) {
    const Value chosen = element(mask, {indices.begin(), indices.begin() + rank_of(mask)});
    return ir::apply(Op::Select, {cast(chosen, DType::Bool), cast(source(indices), target.dtype()),
                                  element(target, indices)});
  };
  const Axes order = iteration_order(builder, {target}, rank_of(target));
  fill(builder, target,
       elements_of(tabulate(builder, target.shape(), target.dtype(), order, blended)));
}

/// The selection with its own copy of each index array, which writing then cannot change.
Selection detached(Builder& builder, Selection selection) {
  for (Selector& selector : selection.selectors) {
    const DType dtype = selector.array.dtype();
    if (dtype != DType::Bool) selector.array = copy(builder, selector.array, dtype);
  }
  return selection;
}

void scatter(Builder& builder, Masks& masks, const Selection& selection, Operand source) {
  const DType dtype = selection.base.dtype();
  // Here NumPy casts its own scalars as it does arrays, with no check of their range.
  if (const auto* value = std::get_if<Value>(&source)) source = cast(*value, dtype);
  const auto* array = std::get_if<View>(&source);
  const View* mask = lone_mask(selection);
  const bool blends = mask != nullptr && has_small_blocks(builder, selection);
  if (blends && (array == nullptr || array->rank() == 0)) {
    return blend(builder, selection.base, *mask, snapshot(builder, source, {}, dtype));
  }
  const Picks picks(builder, masks, selection);
  const Shape shape = picks.result_shape();
  if (blends) {
    const View packed = stretched(builder, fitted(builder, *array, shape), shape);
    if (const auto spread = masks.spread(builder, packed, selection.position)) {
      return blend(builder, selection.base, spread->mask, spread->element);
    }
  }
  const Formula values = snapshot(builder, source, shape, dtype);
  picks.check();
  picks.for_each(mask == nullptr, [&](const ir::Memlet& picked, const Indices& indices) {
    builder.store(picked, values(indices));
  });
}

/// Whether combining in `target` gives what computing in `loop` and casting back does.
bool combines_alike(Op combiner, DType loop, DType target) {
  if (loop == target) return target != DType::Float16;
  return is_integer(loop) && is_integer(target) && combiner != Op::Minimum &&
         combiner != Op::Maximum;
}

/// NumPy has stricter rules for the source of one element, and for that of a mask over all axes.
void check_source_rank(Builder& builder, const View& array,
                       const std::vector<Subscript>& subscripts, const View& source) {
  const auto is_integer_index = [](const Subscript& item) {
    return std::holds_alternative<Expr>(item);
  };
  if (source.rank() > 0 && array.dtype() != DType::Bool && subscripts.size() == array.rank() &&
      std::ranges::all_of(subscripts, is_integer_index)) {
    builder.fail({is_complex(array.dtype()) ? "TypeError" : "ValueError",
                  "setting an array element with a sequence.",
                  {}});
  }
  const View* mask = subscripts.size() == 1 ? std::get_if<View>(&subscripts.front()) : nullptr;
  if (source.rank() > 1 && mask != nullptr && mask->dtype() == DType::Bool &&
      mask->rank() == array.rank()) {
    builder.fail({"TypeError",
                  "NumPy boolean array indexing assignment requires a 0 or 1-dimensional input",
                  {}});
  }
}

}  // namespace

View subscript(Builder& builder, Masks& masks, const View& array,
               const std::vector<Subscript>& subscripts) {
  const Selection selection = apply_basic(builder, array, subscripts);
  if (selection.selectors.empty()) return selection.base;
  const Picks picks(builder, masks, selection);
  picks.check();
  const View result = allocate(builder, picks.result_shape(), array.dtype(), picks.result_order());
  picks.for_each(false, [&](const ir::Memlet& picked, const Indices& indices) {
    builder.store(result.at(indices), ir::load(picked));
  });
  return result;
}

void assign_subscript(Builder& builder, Masks& masks, const View& array,
                      const std::vector<Subscript>& subscripts, const Operand& source) {
  const Selection selection = apply_basic(builder, array, subscripts);
  if (const auto* values = std::get_if<View>(&source)) {
    check_source_rank(builder, array, subscripts, *values);
  }
  if (selection.selectors.empty()) return assign(builder, selection.base, source);
  scatter(builder, masks, detached(builder, selection), source);
}

void update_at(Builder& builder, Masks& masks, std::string_view name, const View& array,
               const std::vector<Subscript>& subscripts, const std::optional<View>& operand) {
  const Selection selection = detached(builder, apply_basic(builder, array, subscripts));
  std::vector<Operand> operands = {selection.base};
  if (operand) operands.emplace_back(*operand);
  if (selection.selectors.empty()) {
    ufunc(builder, name, operands, {.out = selection.base, .casts_unsafely = true});
    return;
  }
  const DType dtype = array.dtype();
  const DType loop = checked_loop(builder, ufunc_named(name), operands, std::nullopt).result;
  const std::optional<Op> combiner = combiner_of(name, loop);
  const Picks picks(builder, masks, selection);
  const Shape shape = picks.result_shape();
  if (operand && operand->rank() > shape.size()) {
    builder.fail({"ValueError", "array is not broadcastable to correct shape", {}});
  }
  picks.check();
  const Formula values = operand ? snapshot(builder, *operand, shape, operand->dtype()) : nullptr;
  picks.for_each(true, [&](const ir::Memlet& picked, const Indices& indices) {
    if (combiner && combines_alike(*combiner, loop, dtype)) {
      return builder.store(picked, cast(values(indices), dtype), combiner);
    }
    std::vector<Operand> scalars = {ir::load(picked)};
    if (values) scalars.emplace_back(values(indices));
    builder.store(picked, cast(std::get<Value>(ufunc(builder, name, scalars)), dtype));
  });
}

}  // namespace levada::array
