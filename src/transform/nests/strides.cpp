#include "transform/nests/strides.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/nests/ranges.hpp"

namespace levada::transform {

using namespace ir;

std::vector<ArrayAccess> array_accesses(const std::vector<NodePtr>& nodes) {
  std::vector<ArrayAccess> found;
  const auto note = [&](const analysis::Access& access) {
    if (!access.subscripts || access.subscripts->empty()) return;
    ArrayAccess one{{access.container, *access.subscripts}, access.writes};
    if (std::ranges::find(found, one) == found.end()) found.push_back(std::move(one));
  };
  for (const NodePtr& root : nodes) {
    for_each_node(root, [&](const NodePtr& node) { analysis::for_each_access(*node, note); });
  }
  return found;
}

Motion::Motion(const Loop& loop, const Layouts& layouts) : index_(loop.index), layouts_(layouts) {
  for_each_node(loop.body, [&](const NodePtr& node) {
    const auto* let = node->as<Let>();
    if (!let || !is_whole(let->value.dtype())) return;
    for_each_symbol(let->value, [&](Symbol used) {
      if (used == index_ || followers_.contains(used)) followers_.insert(let->symbol);
    });
  });
}

Expr Motion::step(const Memlet& element) const {
  const auto layout = layouts_.find(element.container);
  Expr distance;
  if (layout == layouts_.end()) return distance;
  for (std::size_t axis = 0; axis < element.subscripts.size(); ++axis) {
    const Expr subscript = element.subscripts[axis];
    const auto linear = sym::as_linear(subscript, index_);
    const Expr slope = linear && !uses_any(subscript, followers_) ? linear->slope : 1;
    distance = distance + slope * layout->second.strides[axis];
  }
  return distance;
}

Pace Motion::pace(const Memlet& element) const {
  constexpr std::int64_t kNear = 4;
  const auto distance = step(element).as_constant();
  if (!distance || *distance < -kNear || *distance > kNear) return Pace::Far;
  return *distance == 0 ? Pace::Still : std::abs(*distance) == 1 ? Pace::Unit : Pace::Near;
}

void Traffic::add(Pace pace, bool writes, double times) {
  // A line that is written is fetched first, and goes back later.
  const double far_cost = writes ? 12 : 8;
  const double cost = pace == Pace::Far ? far_cost : static_cast<double>(pace);
  all += times * cost;
  if (pace == Pace::Far) far += times * cost;
}

}  // namespace levada::transform
