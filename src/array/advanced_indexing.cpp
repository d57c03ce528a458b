#include <algorithm>

#include "array/basic_indexing.hpp"
#include "array/broadcast.hpp"
#include "array/layout.hpp"
#include "array/loops.hpp"
#include "array/promotion.hpp"
#include "array/shape.hpp"

namespace levada::array {
namespace {

template <class Item>
std::vector<Item> spliced(std::vector<Item> items, int position, const std::vector<Item>& extra) {
  items.insert(items.begin() + position, extra.begin(), extra.end());
  return items;
}

Value truth_at(const View& array, const Indices& indices) {
  return cast(element(array, indices), DType::Bool);
}

Expr count_nonzero(Builder& builder, const View& array) {
  const auto term = [&](const Indices& at, DType dtype) {
    return cast(truth_at(array, at), dtype);
  };
  const Result total =
      fold(builder, {array.shape(), iteration_order(builder, {array}, rank_of(array)),
                     all_axes(rank_of(array)), ir::index(0), term, Op::Add});
  const Expr count = builder.let_index(std::get<Value>(total));
  builder.assume(ir::less_equal(0, count) && ir::less_equal(count, sym::product(array.shape())));
  return count;
}

/// Gets a position among the selected elements, and the indices that are selected there.
using Visitor = std::function<void(const Indices& position, const Indices& selected)>;

void for_each_nonzero(Builder& builder, const View& array, const Visitor& visit) {
  const ir::Memlet counter = builder.variable(DType::Int64);
  builder.store(counter, ir::index(0));
  Loops loops(builder, array.shape());
  loops.in_order(all_axes(rank_of(array)), [&] {
    builder.if_else(truth_at(array, loops.indices()), [&] {
      const Expr position = builder.let_index(ir::load(counter));
      visit({position}, loops.indices());
      builder.store(counter, ir::index(position + 1));
    });
  });
}

/// The elements that a selection's arrays pick, each with a whole block along the free axes.
class Picks {
 public:
  Picks(Builder& builder, const Selection& selection) : builder_(builder), selection_(selection) {
    free_ = selection.base;
    free_.axes.erase(free_.axes.begin(), free_.axes.begin() + selection.indexed_rank);
    free_order_ = axis_order(builder, free_);
    if (const View* mask = lone_mask(selection)) {
      shape_ = {count_nonzero(builder, *mask)};
      order_ = {0};
    } else {
      broadcast_indices();
    }
  }

  static const View* lone_mask(const Selection& selection) {
    const View& first = selection.selectors.front().array;
    return selection.selectors.size() == 1 && first.dtype() == DType::Bool ? &first : nullptr;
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
    const Visitor visit_block = [&](const Indices& position, const Indices& selected) {
      builder_.map_nest(free_.shape(), free_order_, [&](const Indices& free) {
        visit(selection_.base.at(spliced(free, 0, selected)),
              spliced(free, selection_.position, position));
      });
    };
    if (const View* mask = lone_mask(selection_)) {
      return for_each_nonzero(builder_, *mask, visit_block);
    }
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
      visit_block(loops.indices(), selected);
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

  void broadcast_indices() {
    for (const Selector& selector : selection_.selectors) {
      if (selector.array.dtype() != DType::Bool) {
        indices_.push_back({selector.array, selector.axis});
        continue;
      }
      for (const View& found : nonzero(builder_, selector.array)) indices_.push_back({found, {}});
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
    order_ = is_one(builder_, sym::product(free_.shape())) ? iteration_order(builder_, arrays, rank)
                                                           : all_axes(rank);
  }

  Builder& builder_;
  const Selection& selection_;
  View free_;
  Axes free_order_;
  std::vector<IndexArray> indices_;  ///< One for each indexed axis, or none for a lone mask.
  Shape shape_;
  Axes order_;
};

/// `base[mask] = value`, where the mask covers the leading axes.
void fill_masked(Builder& builder, const View& base, const View& mask, const Value& value) {
  fill(builder, base, [&](const Indices& indices) {
    const Value chosen = element(mask, {indices.begin(), indices.begin() + rank_of(mask)});
    return ir::apply(Op::Select, {chosen, value, element(base, indices)});
  });
}

void scatter(Builder& builder, Selection selection, Operand source) {
  const DType dtype = selection.base.dtype();
  // Here NumPy casts its own scalars as it does arrays, with no check of their range.
  if (const auto* value = std::get_if<Value>(&source)) source = cast(*value, dtype);
  for (Selector& selector : selection.selectors) {
    selector.array = copy(builder, selector.array, selector.array.dtype());
  }
  const auto* array = std::get_if<View>(&source);
  const View* mask = Picks::lone_mask(selection);
  if (mask != nullptr && (array == nullptr || array->rank() == 0)) {
    return fill_masked(builder, selection.base, *mask, snapshot(builder, source, {}, dtype)({}));
  }
  const Picks picks(builder, selection);
  const Formula values = snapshot(builder, source, picks.result_shape(), dtype);
  picks.check();
  picks.for_each(true, [&](const ir::Memlet& picked, const Indices& indices) {
    builder.store(picked, values(indices));
  });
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

View subscript(Builder& builder, const View& array, const std::vector<Subscript>& subscripts) {
  const Selection selection = apply_basic(builder, array, subscripts);
  if (selection.selectors.empty()) return selection.base;
  const Picks picks(builder, selection);
  picks.check();
  const View result = allocate(builder, picks.result_shape(), array.dtype(), picks.result_order());
  picks.for_each(false, [&](const ir::Memlet& picked, const Indices& indices) {
    builder.store(result.at(indices), ir::load(picked));
  });
  return result;
}

void assign_subscript(Builder& builder, const View& array, const std::vector<Subscript>& subscripts,
                      const Operand& source) {
  const Selection selection = apply_basic(builder, array, subscripts);
  if (const auto* values = std::get_if<View>(&source)) {
    check_source_rank(builder, array, subscripts, *values);
  }
  if (selection.selectors.empty()) return assign(builder, selection.base, source);
  scatter(builder, selection, source);
}

std::vector<View> nonzero(Builder& builder, const View& array) {
  if (array.rank() == 0) {
    builder.fail({"ValueError", "Calling nonzero on 0d arrays is not allowed.", {}});
  }
  // As in NumPy, the results are the columns of one table.
  const View table =
      allocate(builder, {count_nonzero(builder, array), rank_of(array)}, DType::Int64, {0, 1});
  std::vector<View> columns;
  for (int axis = 0; axis < rank_of(array); ++axis) {
    columns.push_back(with_axes(sliced(table, 1, axis, 1), {0}));
  }
  for_each_nonzero(builder, array, [&](const Indices& position, const Indices& selected) {
    for (int axis = 0; axis < rank_of(array); ++axis) {
      builder.store(columns[axis].at(position), ir::index(selected[axis]));
    }
  });
  return columns;
}

}  // namespace levada::array
