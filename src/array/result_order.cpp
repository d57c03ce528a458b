#include "array/result_order.hpp"

#include <algorithm>
#include <functional>

#include "array/layout.hpp"
#include "array/shape.hpp"
#include "support/error.hpp"

namespace levada::array {
namespace {

using Views = std::vector<View>;
using Rule = std::function<Axes(const Views&)>;

/// Every subset of the doubtful extents is tried, so their number is bounded.
constexpr std::size_t kMostDoubts = 8;

[[noreturn]] void refuse() {
  throw Refusal(
      "the memory order of this result depends on a size that is known only at run time; pass the "
      "operands through np.ascontiguousarray");
}

/// The distinct extents that may or may not be 1.
Shape doubtful_extents(const Builder& builder, const Views& operands) {
  Shape found;
  for (const View& operand : operands) {
    for (const Expr& extent : operand.shape()) {
      const auto is_same = [&](Expr other) { return builder.facts().proves_equal(extent, other); };
      if (builder.facts().proves_less(1, extent) || is_same(0) || is_same(1)) continue;
      if (std::ranges::none_of(found, is_same)) found.push_back(extent);
    }
  }
  return found;
}

Views with_unit_extent(const Builder& builder, Views operands, Expr extent) {
  for (View& operand : operands) {
    for (View::Axis& axis : operand.axes) {
      if (builder.facts().proves_equal(axis.extent, extent)) axis.extent = 1;
    }
  }
  return operands;
}

class Vote {
 public:
  Vote(Builder& builder, Views operands, Rule rule, std::optional<int> joined)
      : builder_(builder),
        operands_(std::move(operands)),
        rule_(std::move(rule)),
        joined_(joined),
        order_(rule_(operands_)) {}

  Axes order() const {
    if (operands_.size() < 2 || order_.size() < 2) return order_;
    Shape doubts = doubtful_extents(builder_, operands_);
    const auto is_c = [&](const View& operand) { return std::ranges::is_sorted(rule_({operand})); };
    if (doubts.empty() || std::ranges::all_of(operands_, is_c)) return order_;
    if (stands(operands_, doubts)) return order_;
    std::erase_if(doubts, [&](Expr extent) {
      return builder_.holds(ir::less(1, extent)) || same(builder_, extent, 0);
    });
    if (!stands(operands_, doubts)) refuse();
    return order_;
  }

 private:
  /// Whether the order is the same whichever of `doubts` are 1.
  bool stands(const Views& operands, Shape doubts) const {
    if (doubts.empty()) return long_axes(rule_(operands), operands) == long_axes(order_, operands);
    if (doubts.size() > kMostDoubts) return false;
    const Expr extent = doubts.back();
    doubts.pop_back();
    return stands(operands, doubts) && stands(with_unit_extent(builder_, operands, extent), doubts);
  }

  /// `order` without the axes where the result has one element, whose place nobody can see.
  Axes long_axes(Axes order, const Views& operands) const {
    std::erase_if(order, [&](int axis) {
      const auto is_unit = [&](const View& each) {
        return is_one(builder_, each.axes[axis].extent);
      };
      if (!joined_) return std::ranges::all_of(operands, is_unit);
      return axis != joined_ && std::ranges::any_of(operands, is_unit);
    });
    return order;
  }

  Builder& builder_;
  Views operands_;
  Rule rule_;
  std::optional<int> joined_;
  Axes order_;
};

/// NumPy gives a new array with no elements strides of zero, which its views inherit.
bool may_have_no_strides(Builder& builder, const View& piece, int axis) {
  const ir::Container container = piece.origin.container;
  const bool is_parameter = builder.definition(container) == nullptr;
  return !is_parameter && !builder.holds(!is_empty(builder.layout(container).shape)) &&
         !builder.holds(ir::less(0, piece.axes[axis].extent));
}

}  // namespace

Axes broadcast_result_order(Builder& builder, const Views& operands, int rank) {
  Views aligned;
  for (const View& operand : operands) aligned.push_back(padded(operand, rank));
  const Rule rule = [&](const Views& views) { return iteration_order(builder, views, rank); };
  return Vote(builder, aligned, rule, std::nullopt).order();
}

Axes joined_result_order(Builder& builder, const Views& pieces, int axis) {
  const Rule rule = [&](const Views& views) { return concatenation_order(builder, views); };
  const Axes order = Vote(builder, pieces, rule, axis).order();
  // Strides of zero count as C order, and overrule the other pieces.
  const auto overrules = [&](const View& piece) {
    return may_have_no_strides(builder, piece, axis);
  };
  if (pieces.size() > 1 && !std::ranges::is_sorted(order) &&
      std::ranges::any_of(pieces, overrules)) {
    refuse();
  }
  return order;
}

}  // namespace levada::array
