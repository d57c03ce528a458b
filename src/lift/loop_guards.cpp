#include "lift/loop_guards.hpp"

#include <algorithm>
#include <unordered_map>

#include "analysis/effects.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "lift/visit.hpp"

namespace levada::lift {
namespace {

using namespace ir;

bool is_empty(const Loop& loop, const Scope& scope) { return scope.proves(loop.begin - loop.end); }

bool writes_base_of(const NodePtr& root, Container container, const Sketch& sketch) {
  return std::ranges::any_of(analysis::effects_of(root).writes, [&](Container written) {
    return sketch.base_of(written) == sketch.base_of(container);
  });
}

const Memlet* loaded_by(const NodePtr& node, const Sketch& sketch) {
  const auto* let = node->as<Let>();
  const Load* read = let ? let->value.as<Load>() : nullptr;
  return read && sketch.base_of(read->source.container) ? &read->source : nullptr;
}

bool uses(const NodePtr& node, Symbol symbol) {
  return analysis::symbols_used_in(node).contains(symbol);
}

/// Moves each load that only the bodies of later loops need into those, with what depends on it.
std::vector<NodePtr> with_loads_in_loops(std::vector<NodePtr> nodes, Sketch& sketch) {
  for (std::size_t place = nodes.size(); place-- > 0;) {
    const auto* let = nodes[place]->as<Let>();
    const Memlet* source = loaded_by(nodes[place], sketch);
    if (!let || (let->value->reads_memory && !source)) continue;
    const auto later = std::span(nodes).subspan(place + 1);
    const auto is_user = [&](const NodePtr& node) { return uses(node, let->symbol); };
    const auto user = std::ranges::find_if(later, is_user);
    if (std::ranges::count_if(later, is_user) != 1 || !(*user)->as<For>()) continue;
    Loop loop = *(*user)->as_loop();
    const auto clobbers = [&](const NodePtr& node) {
      return source && writes_base_of(node, source->container, sketch);
    };
    if (loop.begin.uses(let->symbol) || loop.end.uses(let->symbol) ||
        std::any_of(later.begin(), user + 1, clobbers))
      continue;
    std::vector<NodePtr> body = nodes_of(loop.body);
    body.insert(body.begin(), nodes[place]);
    loop.body = with_nodes(loop.body, std::move(body));
    *user = with_loop(*user, loop);
    nodes.erase(nodes.begin() + static_cast<std::ptrdiff_t>(place));
  }
  return nodes;
}

/// Where a register is loaded from an element before a loop and stored to it afterwards, has the
/// loop work on the element itself.
std::vector<NodePtr> without_promotions(std::vector<NodePtr> nodes, const Sketch& sketch) {
  const auto definition_of = [&](const Value& value) {
    return std::ranges::find_if(nodes, [&](const NodePtr& node) {
      const auto* let = node->as<Let>();
      return let && use(let->symbol, let->value.dtype()) == value;
    });
  };
  for (std::size_t place = nodes.size(); place-- > 0;) {
    const auto* last = nodes[place]->as<Store>();
    if (!last || !sketch.base_of(last->target.container)) continue;
    const auto closing = definition_of(last->value);
    const Load* result = closing != nodes.end() ? (*closing)->as<Let>()->value.as<Load>() : nullptr;
    if (!result || sketch.base_of(result->source.container)) continue;
    const Memlet element = last->target;
    const Memlet variable = result->source;
    const auto first = std::ranges::find_if(nodes, [&](const NodePtr& node) {
      return node->as<Store>() && node->as<Store>()->target == variable;
    });
    if (first >= closing) continue;
    const auto opening = definition_of((*first)->as<Store>()->value);
    if (opening >= first || (*opening)->as<Let>()->value != load(element)) continue;
    const auto interferes = [&](const NodePtr& node) {
      const analysis::Effects effects = analysis::effects_of(node);
      return effects.may_jump_out || writes_base_of(node, element.container, sketch) ||
             std::ranges::any_of(effects.reads, [&](Container read) {
               return sketch.base_of(read) == sketch.base_of(element.container);
             });
    };
    const auto end = nodes.begin() + static_cast<std::ptrdiff_t>(place);
    const auto touches = [&](const NodePtr& node) {
      return analysis::effects_of(node).touches(variable.container);
    };
    if (std::any_of(opening + 1, end, interferes) ||
        std::any_of(closing + 1, nodes.end(), touches) ||
        std::none_of(nodes.begin(), first, [&](const NodePtr& node) {
          return node->as<Allocate>() && node->as<Allocate>()->container == variable.container;
        }))
      continue;
    const Rewriter in_memory{
        .memlet = [&](const Memlet& m) { return m == variable ? element : m; }};
    for (auto node = first + 1; node != end; ++node) *node = rewrite_tree(*node, in_memory);
    nodes.erase(end);
    nodes.erase(first);
    --place;
  }
  return nodes;
}

/// Without the loads that nothing uses any more.
std::vector<NodePtr> without_idle_loads(std::vector<NodePtr> nodes) {
  for (auto node = nodes.end(); node != nodes.begin();) {
    const auto* let = (*--node)->as<Let>();
    const auto is_user = [&](const NodePtr& later) { return uses(later, let->symbol); };
    if (let && std::none_of(node + 1, nodes.end(), is_user)) node = nodes.erase(node);
  }
  return nodes;
}

/// What straight code does, in terms of the state before it, with its loops taken to be empty.
class Trace {
 public:
  Trace(const Scope& scope, const Sketch& sketch) : scope_(scope), sketch_(sketch) {}

  bool run(const std::vector<NodePtr>& nodes) {
    return std::ranges::all_of(nodes, [&](const NodePtr& node) { return step(*node); });
  }

  /// Whether this may run in place of `other`.
  bool matches(const Trace& other) const {
    const auto is_made = [&](const Value& read) {
      return std::ranges::find(other.loads_, read) != other.loads_.end();
    };
    return stores_ == other.stores_ && outer_registers() == other.outer_registers() &&
           std::ranges::all_of(loads_, is_made);
  }

 private:
  Value evaluated(const Value& value) {
    return rewrite(value, {.expr = [&](Expr expr) { return scope_.facts().simplify(expr); },
                           .value = [&](const Value& part) { return resolved(part); }});
  }

  Value resolved(const Value& part) {
    if (const auto known = symbols_.find(part); known != symbols_.end()) return known->second;
    const auto* read = part.as<Load>();
    if (!read) return part;
    if (!sketch_.base_of(read->source.container)) {
      const auto known = registers_.find(read->source.container);
      return known != registers_.end() ? known->second : part;
    }
    // The count of stores so far tells loads of one element apart.
    Memlet dated = read->source;
    dated.subscripts.emplace_back(std::ssize(stores_));
    return loads_.emplace_back(load(std::move(dated)));
  }

  bool step(const Node& node) {
    if (const auto* loop = node.as<For>()) return is_empty(*loop, scope_);
    if (const auto* let = node.as<Let>()) {
      symbols_.emplace(use(let->symbol, let->value.dtype()), evaluated(let->value));
      return true;
    }
    if (const auto* allocate = node.as<Allocate>()) {
      inner_.insert(allocate->container);
      return allocate->placement == Placement::Register;
    }
    const auto* store = node.as<Store>();
    if (!store || store->combine) return false;
    const Value value = evaluated(store->value);
    Memlet target = store->target;
    for (Expr& subscript : target.subscripts) subscript = scope_.facts().simplify(subscript);
    if (sketch_.base_of(target.container)) {
      stores_.emplace_back(target, value);
    } else {
      registers_.insert_or_assign(target.container, value);
    }
    return true;
  }

  std::map<Container, Value> outer_registers() const {
    std::map<Container, Value> outer = registers_;
    std::erase_if(outer, [&](const auto& entry) { return inner_.contains(entry.first); });
    return outer;
  }

  const Scope& scope_;
  const Sketch& sketch_;
  std::unordered_map<Value, Value> symbols_;
  std::map<Container, Value> registers_;
  std::set<Container> inner_;
  std::vector<std::pair<Memlet, Value>> stores_;
  std::vector<Value> loads_;
};

class Unguarder {
 public:
  explicit Unguarder(Sketch& sketch) : sketch_(sketch) {}

  NodePtr visit(const NodePtr& node, const Scope& scope) {
    if (node->as<Block>()) return node;
    if (const auto* branch = node->as<IfElse>()) {
      for (const bool truth : {true, false})
        if (bet_on(*branch, truth, scope)) return splice(visit(arm(*branch, truth), scope));
    }
    const NodePtr inside = map_children(
        node, scope, [&](const NodePtr& child, const Scope& known) { return visit(child, known); });
    if (inside->as<Sequence>()) return flattened(inside);
    if (const auto* branch = inside->as<IfElse>()) {
      for (const bool truth : {true, false})
        if (const NodePtr plain = unguarded(*branch, truth, scope)) return splice(plain);
    }
    return inside;
  }

 private:
  static const NodePtr& arm(const IfElse& branch, bool truth) {
    return truth ? branch.then : branch.otherwise;
  }

  NodePtr splice(const NodePtr& sequence) {
    spliced_.insert(sequence->id);
    return sequence;
  }

  NodePtr flattened(const NodePtr& sequence) const {
    std::vector<NodePtr> nodes;
    for (const NodePtr& node : nodes_of(sequence)) {
      if (!nodes.empty() && !falls_through(nodes.back())) break;
      const std::vector<NodePtr> parts =
          spliced_.contains(node->id) ? nodes_of(node) : std::vector{node};
      nodes.insert(nodes.end(), parts.begin(), parts.end());
    }
    return with_nodes(sequence, std::move(nodes));
  }

  /// The ways in which `branch` can miss its arm.
  static std::vector<Value> needs_of(const IfElse& branch, bool truth) {
    return conjuncts(truth ? branch.condition : !branch.condition);
  }

  bool bet_on(const IfElse& branch, bool truth, const Scope& scope) {
    if (const auto decided = decide(branch.condition, scope.facts())) return *decided == truth;
    std::vector<Expr> conditions;
    for (const Value& need : needs_of(branch, truth)) {
      if (decide(need, scope.facts()) == true) continue;
      const std::vector<Expr> parts = consequences(need, true);
      if (parts.size() != 1 || !sketch_.bets.is_invariant(parts[0]) ||
          consequences(need, false) != std::vector{-parts[0] - 1})
        return false;
      Scope missed(sketch_.bets);
      missed.assume(need, false);
      const auto is_guarded = [&](const Node& node) {
        return node.as<For>() && is_empty(*node.as_loop(), missed);
      };
      if (!any_node(arm(branch, truth), is_guarded) || !Bets::is_plausible(parts[0])) return false;
      conditions.push_back(parts[0]);
    }
    for (const Expr& condition : conditions) sketch_.bets.add(condition);
    return true;
  }

  NodePtr unguarded(const IfElse& branch, bool truth, const Scope& scope) {
    const NodePtr& taken = arm(branch, truth);
    if (std::ranges::none_of(nodes_of(taken), [](const NodePtr& n) { return n->as<For>(); }))
      return nullptr;
    const std::vector<NodePtr> nodes = with_loads_in_loops(
        without_idle_loads(without_promotions(nodes_of(taken), sketch_)), sketch_);
    for (const Value& need : needs_of(branch, truth)) {
      Scope missed = scope;
      missed.assume(need, false);
      Trace with_loops(missed, sketch_);
      Trace bypass(missed, sketch_);
      if (!with_loops.run(nodes) || !bypass.run(nodes_of(arm(branch, !truth))) ||
          !with_loops.matches(bypass))
        return nullptr;
    }
    return with_nodes(taken, nodes);
  }

  Sketch& sketch_;
  std::set<NodeId> spliced_;
};

}  // namespace

NodePtr without_loop_guards(Sketch& sketch) {
  return Unguarder(sketch).visit(sketch.body, Scope(sketch.bets));
}

}  // namespace levada::lift
