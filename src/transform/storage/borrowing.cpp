#include <algorithm>
#include <set>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/storage/storage.hpp"

namespace levada::transform {
namespace {

using namespace ir;

/// Follows the code after an `Open` of a register, in search of a use of the array that may come
/// after the register has let go of it.
class Loan {
 public:
  explicit Loan(const Open& open)
      : reference_(open.reference.container), array_(open.container), names_{array_} {}

  /// Returns `node` without the `Point`s that leave the reference as it is.
  NodePtr follow(const NodePtr& node) {
    if (const auto* choice = node->as<IfElse>()) return follow_choice(node, *choice);
    // A later iteration comes after all that an earlier one did.
    if (is_loop(*node)) may_have_moved_ |= analysis::effects_of(node).writes.contains(reference_);
    note_uses(*node);
    if (!node->as<Sequence>()) {
      may_have_moved_ |= moves(*node);
      return map_children(node, [&](const NodePtr& child) { return follow(child); });
    }
    std::vector<NodePtr> nodes;
    for (const NodePtr& child : nodes_of(node)) {
      if (!is_idle(*child)) nodes.push_back(follow(child));
    }
    return with_nodes(node, std::move(nodes));
  }

  bool is_safe() const { return is_safe_; }

 private:
  NodePtr follow_choice(const NodePtr& node, const IfElse& choice) {
    note_uses(*node);
    const bool before = may_have_moved_;
    const NodePtr then = follow(choice.then);
    const bool after_then = std::exchange(may_have_moved_, before);
    const NodePtr otherwise = follow(choice.otherwise);
    may_have_moved_ |= after_then;
    if (then == choice.then && otherwise == choice.otherwise) return node;
    return with_kind(*node, IfElse{choice.condition, then, otherwise});
  }

  void note_uses(const Node& node) {
    const auto note = [&](Container used) {
      is_safe_ &= !may_have_moved_ || !names_.contains(used);
    };
    analysis::for_each_access(node,
                              [&](const analysis::Access& access) { note(access.container); });
    analysis::for_each_address_taken(node, note);
    const auto* alias = node.as<Alias>();
    if (alias && names_.contains(alias->source.container)) names_.insert(alias->container);
    const auto* open = node.as<Open>();
    if (open && open->borrows && names_.contains(open->reference.container))
      names_.insert(open->container);
  }

  bool moves(const Node& node) const {
    const auto* call = node.as<Call>();
    return (node.as<Point>() && node.as<Point>()->reference.container == reference_) ||
           (call && std::ranges::count(call->results, reference_) != 0);
  }

  bool is_idle(const Node& node) const {
    const auto* point = node.as<Point>();
    return !may_have_moved_ && point && point->reference.container == reference_ &&
           point->target.container == array_ &&
           std::ranges::all_of(point->target.subscripts, [](Expr one) { return one == Expr(0); });
  }

  Container reference_;
  Container array_;
  std::set<Container> names_;  ///< The array, and those that depend on its hold.
  bool may_have_moved_ = false;
  bool is_safe_ = true;
};

}  // namespace

NodePtr borrow_arrays(const Function& function, Names& /*names*/) {
  std::set<Container> registers;
  const std::function<NodePtr(const NodePtr&, bool)> visit = [&](const NodePtr& node,
                                                                 bool is_in_loop) {
    const auto* allocate = node->as<Allocate>();
    if (allocate && allocate->placement == Placement::Register)
      registers.insert(allocate->container);
    const NodePtr result = map_children(
        node, [&](const NodePtr& child) { return visit(child, is_in_loop || is_loop(*node)); });
    if (!is_in_loop || !result->as<Sequence>()) return result;
    std::vector<NodePtr> nodes = nodes_of(result);
    for (auto at = std::ssize(nodes); at-- > 0;) {
      const auto* open = nodes[at]->as<Open>();
      if (!open || !registers.contains(open->reference.container)) continue;
      Loan loan(*open);
      const NodePtr rest = loan.follow(with_nodes(result, {nodes.begin() + at + 1, nodes.end()}));
      if (!loan.is_safe()) continue;
      nodes[at] =
          with_kind(*nodes[at], Block{Open{open->container, open->layout, open->reference, true}});
      nodes.resize(at + 1);
      std::ranges::copy(nodes_of(rest), std::back_inserter(nodes));
    }
    return with_nodes(result, std::move(nodes));
  };
  return visit(function.body, false);
}

}  // namespace levada::transform
