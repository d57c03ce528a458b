#include "lift/dead_code.hpp"

#include <ranges>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"

namespace levada::lift {
namespace {

using namespace ir;

class Liveness {
 public:
  Liveness(const NodePtr& body, const Sketch& sketch) : sketch_(sketch) {
    for (std::size_t before = SIZE_MAX; before != nodes_.size();) {
      before = nodes_.size();
      mark(body);
    }
  }

  NodePtr sweep(const NodePtr& node) const {
    if (!node->as<Sequence>())
      return map_children(node, [&](const NodePtr& n) { return sweep(n); });
    std::vector<NodePtr> kept;
    for (const NodePtr& child : nodes_of(node))
      if (nodes_.contains(child->id)) kept.push_back(sweep(child));
    return with_nodes(node, std::move(kept));
  }

 private:
  bool is_needed(const Node& node) const {
    if (const auto* let = node.as<Let>()) return symbols_.contains(let->symbol);
    if (const auto* jump = node.as<Break>()) return nodes_.contains(jump->target);
    if (const auto* routine = node.as<Routine>()) return containers_.contains(*routine->result);
    if (const auto* allocate = node.as<Allocate>())
      return containers_.contains(allocate->container);
    const auto* store = node.as<Store>();
    if (!store) return node.as<Return>() != nullptr;
    const Base* base = sketch_.base_of(store->target.container);
    if (base && base->kind != Base::Kind::Local) return true;
    return containers_.contains(base ? base->placeholder : store->target.container);
  }

  bool mark(const NodePtr& node) {
    std::vector<NodePtr> children;
    for_each_child(*node, [&](const NodePtr& child) { children.push_back(child); });
    bool is_live = is_needed(*node);
    for (const NodePtr& child : children | std::views::reverse) is_live |= mark(child);
    if (!is_live || !nodes_.insert(node->id).second) return is_live;
    for_each_symbol(*node, [&](Symbol symbol) { symbols_.insert(symbol); });
    analysis::for_each_access(*node, [&](const analysis::Access& access) {
      const Base* base = sketch_.base_of(access.container);
      const bool is_local = base && base->kind == Base::Kind::Local;
      if (!access.writes) containers_.insert(is_local ? base->placeholder : access.container);
    });
    return true;
  }

  const Sketch& sketch_;
  std::set<NodeId> nodes_;
  std::set<Symbol> symbols_;
  std::set<Container> containers_;
};

}  // namespace

NodePtr without_dead_code(const NodePtr& body, const Sketch& sketch) {
  return Liveness(body, sketch).sweep(body);
}

}  // namespace levada::lift
