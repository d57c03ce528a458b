#include "array/masks.hpp"

#include <algorithm>
#include <ranges>

#include "analysis/cost.hpp"
#include "array/history.hpp"
#include "array/layout.hpp"
#include "array/loops.hpp"
#include "array/shape.hpp"
#include "ir/walk.hpp"

namespace levada::array {
namespace {

/// How many operations deep two masks are compared, as in `abs(x - y) < 1` written twice.
constexpr int kComparedDepth = 4;
/// The most work that is done for every place, however few are selected.
constexpr int kMostSpreadCost = 48;
/// From this cost on, an operation is a call or a long sequence of instructions.
constexpr int kSlowCost = 16;
constexpr int kShortRow = 16;

Value truth_at(const View& array, const Indices& indices) {
  return cast(element(array, indices), DType::Bool);
}

Indices placeholders(Builder& builder, std::size_t count) {
  Indices symbols;
  while (symbols.size() < count) symbols.emplace_back(builder.program().names.symbol());
  return symbols;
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

/// As in NumPy, the results are the columns of one table. Where rows are too short for a vector
/// test, the loop has no branch: it writes every position, and keeps one by moving on. The table
/// has a spare row for that.
std::vector<View> find_nonzero(Builder& builder, const View& array, Expr count) {
  const View table = allocate(builder, {count + 1, rank_of(array)}, DType::Int64, {0, 1});
  const ir::Memlet found = builder.variable(DType::Int64);
  builder.store(found, ir::index(0));
  Loops loops(builder, array.shape());
  const auto note = [&](const Value& is_kept) {
    const Expr row = builder.let_index(ir::load(found));
    for (int axis = 0; axis < rank_of(array); ++axis) {
      // Another thread may be changing the mask.
      builder.store(table.at({sym::min(row, count), axis}), ir::index(loops.indices()[axis]));
    }
    builder.store(found, ir::apply(Op::Add, {ir::index(row), cast(is_kept, DType::Int64)}));
  };
  const bool has_short_rows =
      array.rank() == 0 || builder.facts().proves_less(array.axes.back().extent, kShortRow);
  loops.in_order(all_axes(rank_of(array)), [&] {
    const Value truth = truth_at(array, loops.indices());
    if (has_short_rows) return note(truth);
    builder.if_else(truth, [&] { note(ir::boolean(true)); });
  });
  std::vector<View> columns;
  for (int axis = 0; axis < rank_of(array); ++axis) {
    columns.push_back(with_axes(sliced(sliced(table, 0, 0, count), 1, axis, 1), {0}));
  }
  return columns;
}

/// Whether `root` costs little, and surely has the same value wherever it is computed. A math
/// function may round differently in a vector.
bool is_repeatable(const Value& root) {
  bool is_plain = true;
  for_each_value(root, [&](const Value& value) {
    const auto* tasklet = value.as<ir::Tasklet>();
    is_plain = is_plain && (tasklet == nullptr || info(tasklet->op).cost < kSlowCost);
  });
  return is_plain && analysis::cost_of(root) <= kMostSpreadCost;
}

}  // namespace

const Masks::Use& Masks::use_of(Builder& builder, const View& mask) {
  const History history(builder);
  const Indices at = placeholders(builder, mask.rank());
  const History::Tracing tracing{
      [](const ir::Memlet&, int depth) { return depth < kComparedDepth; }};
  auto formula = history.trace(truth_at(mask, at), history.now(), tracing);
  if (formula && !is_repeatable(*formula)) formula.reset();
  for (const Use& use : uses_ | std::views::reverse) {
    const auto counted = history.definition_of(use.count);
    if (!counted || use.mask.shape() != mask.shape()) continue;
    if ((use.mask == mask && history.is_unchanged(mask.origin.container, *counted)) ||
        (formula && formula == history.trace(truth_at(use.mask, at), *counted, tracing))) {
      return use;
    }
  }
  const Expr count = count_nonzero(builder, mask);
  return uses_.emplace_back(Use{mask, count, find_nonzero(builder, mask, count)});
}

std::vector<View> Masks::positions(Builder& builder, const View& mask) {
  return use_of(builder, mask).positions;
}

std::vector<View> Masks::nonzero(Builder& builder, const View& array) {
  if (array.rank() == 0) {
    builder.fail({"ValueError", "Calling nonzero on 0d arrays is not allowed.", {}});
  }
  return find_nonzero(builder, array, use_of(builder, array).count);
}

std::optional<Masks::Spread> Masks::spread(Builder& builder, const View& packed, int axis) const {
  const auto use = std::ranges::find(uses_, packed.axes[axis].extent, &Use::count);
  if (use == uses_.end()) return std::nullopt;
  const History history(builder);
  const auto counted = history.definition_of(use->count);
  if (!counted || !history.is_unchanged(use->mask.origin.container, *counted)) return std::nullopt;

  Indices place = placeholders(builder, use->mask.rank());
  Indices within = placeholders(builder, packed.rank());
  const sym::Symbol position = *within[axis].as_symbol();
  const History::Tracing tracing{
      [&](const ir::Memlet& source, int) { return uses(source, position); },
      [&](const ir::Memlet& source) -> std::optional<Expr> {
        for (std::size_t i = 0; i < place.size(); ++i) {
          if (source == use->positions[i].at({position})) return place[i];
        }
        return std::nullopt;
      }};
  const auto formula = history.trace(element(packed, within), history.now(), tracing);
  if (!formula || uses(*formula, position) || !is_repeatable(*formula)) return std::nullopt;

  within.erase(within.begin() + axis);
  place.insert(place.end(), within.begin(), within.end());
  return Spread{use->mask, [place, value = *formula](const Indices& indices) {
                  sym::Substitution actual;
                  for (std::size_t i = 0; i < place.size(); ++i) {
                    actual.emplace(*place[i].as_symbol(), indices[i]);
                  }
                  return substitute(value, actual);
                }};
}

}  // namespace levada::array
