#include <map>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/lanes/lanes.hpp"
#include "transform/lanes/predication.hpp"

namespace levada::transform {
namespace {

using namespace ir;

class FlagPropagator {
 public:
  explicit FlagPropagator(const NodePtr& body) : registers_(registers_in(body)) {}

  NodePtr visit(const NodePtr& original) {
    const NodePtr node = flags_.empty() && symbols_.empty() ? original : folded(original);
    if (const auto* let = node->as<Let>()) {
      symbols_.erase(let->symbol);
      if (const auto truth = as_boolean(let->value)) symbols_.emplace(let->symbol, *truth);
    }
    if (node->as<Block>()) {
      forget_changes(node);
      const auto* store = node->as<Store>();
      const auto truth = store && !store->combine ? as_boolean(store->value) : std::nullopt;
      if (truth && registers_.contains(store->target.container))
        flags_[store->target.container] = *truth;
      return node;
    }
    if (node->as<Sequence>()) {
      std::vector<NodePtr> nodes;
      for (const NodePtr& child : nodes_of(node)) {
        if (changes_nothing(*child)) continue;
        nodes.push_back(child->as<Sequence>() ? visit_apart(child) : visit(child));
      }
      return with_nodes(node, std::move(nodes));
    }
    // A loop's body must not count on what an earlier iteration may have changed.
    if (!node->as<IfElse>()) forget_changes(node);
    const auto before = flags_;
    const NodePtr result = ir::map_children(node, [&](const NodePtr& child) {
      flags_ = before;
      return visit(child);
    });
    flags_ = before;
    forget_changes(result);
    return result;
  }

 private:
  bool changes_nothing(const Node& node) const {
    const auto* store = node.as<Store>();
    const auto flag = store ? flags_.find(store->target.container) : flags_.end();
    return flag != flags_.end() && !store->combine && as_boolean(store->value) == flag->second;
  }

  /// For a sequence that a jump may leave at any place.
  NodePtr visit_apart(const NodePtr& sequence) {
    auto before = flags_;
    const NodePtr result = visit(sequence);
    flags_ = std::move(before);
    forget_changes(result);
    return result;
  }

  NodePtr folded(const NodePtr& node) const {
    const auto fold = [&](const Value& value) {
      if (const auto* used = value.as<Use>(); used && symbols_.contains(used->symbol))
        return boolean(symbols_.at(used->symbol));
      const auto* read = value.as<Load>();
      return read && flags_.contains(read->source.container)
                 ? boolean(flags_.at(read->source.container))
                 : value;
    };
    return rewrite_operands(node, {.value = fold});
  }

  /// Keeps the flags that `root` sets to nothing but the value that they have.
  void forget_changes(const NodePtr& root) {
    if (flags_.empty()) return;
    for_each_node(root, [&](const NodePtr& node) {
      if (const auto* allocate = node->as<Allocate>()) flags_.erase(allocate->container);
      const auto* store = node->as<Store>();
      const auto truth = store && !store->combine ? as_boolean(store->value) : std::nullopt;
      analysis::for_each_access(*node, [&](const analysis::Access& access) {
        const auto flag = flags_.find(access.container);
        if (access.writes && flag != flags_.end() && truth != flag->second) flags_.erase(flag);
      });
    });
  }

  std::set<Container> registers_;
  std::map<Container, bool> flags_;
  std::map<Symbol, bool> symbols_;
};

}  // namespace

NodePtr propagate_flags(const Function& function, Names& /*names*/) {
  return FlagPropagator(function.body).visit(function.body);
}

}  // namespace levada::transform
