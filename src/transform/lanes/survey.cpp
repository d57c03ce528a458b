#include "transform/lanes/survey.hpp"

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/lanes/predication.hpp"
#include "transform/nests/ranges.hpp"

namespace levada::transform {
namespace {

using namespace ir;

constexpr int kMostNodes = 400;
/// Of the arrays that each lane has on the stack, all together.
constexpr std::int64_t kMostPrivateElements = 64;
/// The work that repays filling a vector, or emptying it, an element at a time.
constexpr int kWorkForStride = 10;
/// With less in a step, as in a loop that wraps an angle, keeping the masks is most of the work.
constexpr int kLeastWorkWithMasks = 6;
/// Up to this far apart, lanes' elements are loaded as whole vectors and shuffled.
constexpr std::int64_t kShortStride = 4;

class Surveyor {
 public:
  Surveyor(const Loop& loop, const std::map<Container, Layout>& layouts)
      : loop_(loop), layouts_(layouts), lets_(analysis::lets_in(loop.body)) {}

  Survey run() {
    visit(loop_.body, false);
    found_.is_possible &= private_elements_ <= kMostPrivateElements;
    found_.suits_vectors &= work_ >= kWorkForStride * strided_ &&
                            !(writes_strided_ && (found_.has_jumps || found_.has_branches));
    found_.suits_vectors &= !found_.has_jumps || work_ >= kLeastWorkWithMasks;
    return found_;
  }

 private:
  bool uses_data(Expr expr) const { return uses_any(expr, lets_); }
  bool differs_by_lane(Expr expr) const { return expr.uses(loop_.index) || uses_data(expr); }

  /// How far apart the elements of neighboring lanes lie, if evenly.
  std::optional<Expr> stride_of(const analysis::Access& access) const {
    const auto layout = layouts_.find(access.container);
    Expr stride = 0;
    for (std::size_t axis = 0; axis < access.subscripts->size(); ++axis) {
      const Expr subscript = (*access.subscripts)[axis];
      if (!differs_by_lane(subscript)) continue;
      const auto linear = sym::as_linear(subscript, loop_.index);
      if (!linear || uses_data(subscript) || layout == layouts_.end()) return std::nullopt;
      stride = stride + linear->slope * layout->second.strides[axis];
    }
    return stride;
  }

  void note_access(const analysis::Access& access) {
    found_.writes_floats |= access.writes && !is_whole(access.container.dtype);
    if (access.subscripts->empty()) return;
    const auto stride = stride_of(access);
    found_.suits_vectors &= stride && size_in_bytes(access.container.dtype) >= 4;
    const std::int64_t apart = stride.value_or(0).as_constant().value_or(-1);
    if (0 <= apart && apart <= (access.writes ? 1 : kShortStride)) return;
    ++strided_;
    writes_strided_ |= access.writes;
  }

  void note_array(const NodePtr& node, const Allocate& allocate) {
    const auto& shape = allocate.layout.shape;
    found_.is_possible &= allocate.container.dtype != DType::Reference &&
                          found_.arrays.emplace(allocate.container, allocate.layout).second;
    if (std::ranges::all_of(shape, [](Expr extent) {
          return extent.as_constant().value_or(kMostPrivateElements + 1) <= kMostPrivateElements;
        })) {
      private_elements_ += sym::product(shape).as_constant().value();
      return;
    }
    // All lanes' copies are made at once and first, so nothing may guard the extents.
    found_.has_sized_array = true;
    found_.is_possible &= std::ranges::count(nodes_of(loop_.body), node) == 1 &&
                          std::ranges::none_of(shape, [&](Expr e) { return differs_by_lane(e); });
  }

  void visit(const NodePtr& node, bool in_loop) {
    if (++found_.nodes > kMostNodes) found_.is_possible = false;
    if (!found_.is_possible) return;
    const auto* allocate = node->as<Allocate>();
    if (const Loop* loop = node->as_loop()) {
      found_.is_possible = (node->as<For>() || is_brief(*node)) && !differs_by_lane(loop->begin) &&
                           !differs_by_lane(loop->end);
    } else if (allocate && allocate->placement != Placement::Register) {
      note_array(node, *allocate);
    } else {
      found_.is_possible = node->as<While>() || is_predicable(*node);
    }
    if (!found_.is_possible) return;
    found_.has_long_loop |= is_loop(*node) && !is_brief(*node);
    found_.has_jumps |= node->as<Break>() || node->as<Continue>() || node->as<While>() ||
                        (node->as<IfElse>() && has_loop(node));
    if (in_loop) {
      found_.has_branches |= node->as<IfElse>() != nullptr;
      found_.suits_vectors &= !has_scalar_operation(*node);
      for_each_operand(*node, [&](const Value& value) { work_ += analysis::cost_of(value); });
      analysis::for_each_access(*node, [&](const analysis::Access& one) { note_access(one); });
    }
    for_each_child(*node, [&](const NodePtr& child) { visit(child, in_loop || is_loop(*node)); });
  }

  const Loop& loop_;
  const std::map<Container, Layout>& layouts_;
  std::set<Symbol> lets_;
  Survey found_;
  std::int64_t private_elements_ = 0;
  // Of one step of each loop.
  int work_ = 0;
  int strided_ = 0;
  bool writes_strided_ = false;
};

}  // namespace

bool has_loop(const NodePtr& node) { return any_node(node, is_loop); }

bool is_brief(const Node& node) { return node.as_loop() && has_few_trips(*node.as_loop()); }

Survey survey_of(const Loop& loop, const std::map<Container, Layout>& layouts) {
  return Surveyor(loop, layouts).run();
}

}  // namespace levada::transform
