#include "transform/dense/plain_form.hpp"

#include <algorithm>
#include <map>

#include "analysis/cost.hpp"
#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/motion.hpp"
#include "transform/nests/ranges.hpp"
#include "transform/nests/strides.hpp"

namespace levada::transform::dense {
namespace {

using namespace ir;
using sym::Facts;

/// A dearer value is computed once.
constexpr int kMostRepeatedCost = 4;

NodePtr without_index_names(const NodePtr& node) {
  if (const auto* reduce = node->as<Reduce>())
    return without_index_names(with_kind(*node, For{*reduce}));
  if (!node->as<Sequence>()) return ir::map_children(node, without_index_names);
  sym::Substitution meanings;
  std::vector<NodePtr> nodes;
  for (const NodePtr& original : nodes_of(node)) {
    const NodePtr child = substitute(original, meanings);
    const auto* let = child->as<Let>();
    if (const auto expr = let ? as_expr(let->value) : std::nullopt) {
      meanings.insert_or_assign(let->symbol, *expr);
    } else {
      nodes.push_back(without_index_names(child));
    }
  }
  return with_nodes(node, std::move(nodes));
}

/// What the subscripts add to the loop's index that changes with the `outer` loops.
Expr drift_of(const Loop& loop, const std::set<Symbol>& outer) {
  const std::set<Symbol> inner = analysis::symbols_defined_in(loop.body);
  std::optional<Expr> found;
  for (const ArrayAccess& access : array_accesses({loop.body})) {
    for (const Expr& subscript : access.element.subscripts) {
      const int slope = unit_slope(subscript, loop.index).value_or(0);
      if (slope == 0 || uses_any(subscript, inner)) continue;
      if (!uses_any(subscript, outer)) return 0;
      if (!found) found = slope * subscript - loop.index;
    }
  }
  return found.value_or(0);
}

NodePtr counted_as_subscripts(const NodePtr& node, const Facts& facts, std::set<Symbol> outer) {
  NodePtr result = node;
  if (const Loop* loop = node->as_loop()) {
    const Expr drift = drift_of(*loop, outer);
    // With `max(0, n)` for its length, a loop is the same as with `n`.
    Expr trips = loop->end - loop->begin;
    sym::for_each_atom(trips, [&](const sym::Atom& atom) {
      if (atom.kind != sym::AtomKind::Max) return;
      for (const int side : {0, 1}) {
        const Expr rest = loop->end - loop->begin - sym::to_expr(atom);
        if ((rest + atom.operands[side]).as_constant().value_or(1) <= 0)
          trips = rest + atom.operands[1 - side];
      }
    });
    const Expr begin = loop->begin + drift;
    if (facts.fits(begin) && facts.fits(begin + trips)) {
      result = with_loop(node, {loop->index, begin, begin + trips,
                                substitute(loop->body, {{loop->index, loop->index - drift}})});
    }
    outer.insert(loop->index);
  }
  return map_children(result, facts, [&](const NodePtr& child, const Facts& inside) {
    return counted_as_subscripts(child, inside, outer);
  });
}

/// Writes out each `Let` where it is used.
class Forwarder {
 public:
  Forwarder(const analysis::Aliasing& aliasing, Names& names)
      : aliasing_(aliasing), names_(names) {}

  NodePtr run(const NodePtr& nest, const Facts& facts) {
    for (;;) {
      const std::size_t known = registers_.size();
      Meanings none;
      const NodePtr result = visit(nest, facts, none, 0);
      if (registers_.size() == known) return result;
    }
  }

 private:
  struct Meaning {
    Value value;
    int depth;  ///< The loops around its definition.
    bool is_stale = false;
    bool is_used = false;
  };
  using Meanings = std::map<Symbol, Meaning>;

  NodePtr with_meanings(const NodePtr& node, Meanings& meanings, int depth) {
    std::set<Symbol> used;
    const NodePtr result = rewrite_operands(
        node, {.value = [&](const Value& value) {
          const auto name = as_symbol(value);
          const auto found = name ? meanings.find(*name) : meanings.end();
          if (found == meanings.end()) return value;
          const Meaning& meaning = found->second;
          const bool repeats = meaning.is_used || depth > meaning.depth;
          if (meaning.is_stale || (repeats && analysis::cost_of(meaning.value) > kMostRepeatedCost))
            registers_.try_emplace(*name, names_.container(value.dtype()));
          used.insert(*name);
          return meaning.value;
        }});
    for (const Symbol name : used) meanings.at(name).is_used = true;
    return result;
  }

  void note_writes(const NodePtr& node, const Facts& facts, Meanings& meanings) const {
    for (auto& [name, meaning] : meanings) {
      meaning.is_stale =
          meaning.is_stale ||
          (meaning.value->reads_memory &&
           may_change(node, with_kind(*node, Block{Let{name, meaning.value}}), {aliasing_, facts}));
    }
  }

  NodePtr visit(const NodePtr& original, const Facts& facts, Meanings& meanings, int depth) {
    if (original->as<Sequence>()) return visit_sequence(original, facts, meanings, depth);
    const NodePtr node = with_meanings(original, meanings, depth);
    if (node->as_loop()) note_writes(node, facts, meanings);
    const NodePtr result = ir::map_children(node, [&](const NodePtr& child) {
      Meanings inside = meanings;
      return visit(child, facts_inside(facts, *node, child), inside,
                   depth + (node->as_loop() ? 1 : 0));
    });
    if (!node->as_loop()) note_writes(result, facts, meanings);
    return result;
  }

  NodePtr visit_sequence(const NodePtr& sequence, const Facts& facts, Meanings meanings,
                         int depth) {
    std::vector<NodePtr> nodes;
    for (const NodePtr& child : nodes_of(sequence)) {
      const NodePtr node = visit(child, facts, meanings, depth);
      const auto* let = node->as<Let>();
      if (!let) {
        nodes.push_back(node);
        // From here on, a value that has been stored is read from its place.
        const auto* store = child->as<Store>();
        const auto name = store && !store->combine ? as_symbol(store->value) : std::nullopt;
        if (name && meanings.contains(*name) && !registers_.contains(*name) &&
            (meanings.at(*name).is_stale || meanings.at(*name).value.as<Tasklet>()))
          meanings.at(*name) = {load(store->target), depth};
      } else if (const auto kept = registers_.find(let->symbol); kept != registers_.end()) {
        const NodeMaker make(names_, *node);
        const Memlet variable{kept->second, {}};
        nodes.push_back(make.block(Allocate{variable.container, {}, Placement::Register}));
        nodes.push_back(make.block(Store{variable, let->value, std::nullopt}));
        meanings.insert_or_assign(let->symbol, Meaning{load(variable), depth});
      } else {
        meanings.insert_or_assign(let->symbol, Meaning{let->value, depth});
      }
    }
    return with_nodes(sequence, std::move(nodes));
  }

  const analysis::Aliasing& aliasing_;
  Names& names_;
  std::map<Symbol, Container> registers_;
};

bool is_idle(const NodePtr& node) {
  const auto* store = node->as<Store>();
  return store && !store->combine && store->value == load(store->target);
}

/// Lets `variable` live in the element that the last of its users stores to, if it can.
void demote(std::vector<NodePtr>& nodes, Container variable,
            const analysis::Dependences& dependences) {
  const auto is_user = [&](const NodePtr& node) {
    return analysis::effects_of(node).touches(variable);
  };
  const auto first = std::ranges::find_if(nodes, is_user);
  if (first == nodes.end()) return;
  const auto last = std::find_if(nodes.rbegin(), nodes.rend(), is_user).base() - 1;
  const auto* start = (*first)->as<Store>();
  const auto* finish = (*last)->as<Store>();
  if (!start || !finish || start->target.container != variable || finish->combine ||
      finish->target.subscripts.empty() || finish->target.container.dtype != variable.dtype)
    return;
  const Memlet home = finish->target;
  const auto defines_home = [&](const NodePtr& node) {
    return node->as<Allocate>() && node->as<Allocate>()->container == home.container;
  };
  if (std::any_of(first, last, defines_home)) return;

  const analysis::Footprint own(*last);
  const analysis::Site write{{home.container, &home.subscripts, true}, {}};
  for (auto node = first + 1; node <= last; ++node) {
    const analysis::Footprint other(*node);
    for (const analysis::Site& site : other.sites) {
      if (!(node == last && site.access.writes) &&
          dependences.may_conflict(own, write, other, site))
        return;
    }
  }
  const Rewriter move{
      .memlet = [&](const Memlet& memlet) { return memlet.container == variable ? home : memlet; }};
  for (NodePtr& node : nodes) node = rewrite_tree(node, move);
  std::erase_if(nodes, [&](const NodePtr& node) {
    return is_idle(node) || (node->as<Allocate>() && node->as<Allocate>()->container == variable);
  });
}

NodePtr with_registers_demoted(const NodePtr& original, const Facts& facts,
                               const analysis::Aliasing& aliasing) {
  const NodePtr node =
      map_children(original, facts, [&](const NodePtr& child, const Facts& inside) {
        return with_registers_demoted(child, inside, aliasing);
      });
  if (!node->as<Sequence>()) return node;
  std::vector<NodePtr> nodes = nodes_of(node);
  // One variable may end up in another.
  for (std::size_t count = 0; count != nodes.size();) {
    count = nodes.size();
    for (const NodePtr& child : nodes_of(node)) {
      const auto* made = child->as<Allocate>();
      if (made && made->layout.shape.empty()) demote(nodes, made->container, {aliasing, facts});
    }
  }
  return with_nodes(node, std::move(nodes));
}

}  // namespace

NodePtr in_plain_form(const NodePtr& nest, const Facts& facts, const analysis::Aliasing& aliasing,
                      Names& names) {
  const NodePtr counted = counted_as_subscripts(without_index_names(nest), facts, {});
  const NodePtr forwarded = Forwarder(aliasing, names).run(counted, facts);
  const std::set<Symbol> gone = analysis::lets_in(counted);
  for (const Symbol used : analysis::symbols_used_in(forwarded)) {
    if (gone.contains(used)) return nullptr;
  }
  return with_registers_demoted(forwarded, facts, aliasing);
}

}  // namespace levada::transform::dense
