#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/contraction.hpp"
#include "transform/editing.hpp"
#include "transform/passes.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using analysis::Effects;
using sym::Facts;

/// The most nodes in a fused loop, and the most that are looked past in search of a partner.
constexpr int kMaxFusedNodes = 120;
constexpr std::size_t kMaxDistance = 48;
/// The most values in all the graphs of a fused loop, each of which every later fusion walks.
constexpr int kMaxFusedValues = 2000;

bool is_parallel(const NodePtr& node) { return node->as<Map>() || node->as<Reduce>(); }

std::vector<Accumulator> accumulators_of(const NodePtr& node) {
  return node->as<Reduce>() ? node->as<Reduce>()->accumulators : std::vector<Accumulator>{};
}

bool intersect(const auto& first, const auto& second) {
  return std::ranges::any_of(first, [&](const auto& item) { return second.contains(item); });
}

/// A node of the sequence being fused, with what is asked about it again and again.
struct Item {
  Item(NodePtr made, Facts before)
      : node(std::move(made)), effects(analysis::effects_of(node)), facts(std::move(before)) {
    if (!is_parallel(node)) return;
    for_each_node(node->as_loop()->body, [&](const NodePtr& inner) {
      ++size;
      for_each_operand(*inner, [&](const Value& root) {
        for_each_value(root, [&](const Value&) { ++values; });
      });
      opens |= inner->as<Open>() != nullptr;
      is_nested |= inner->as_loop() || inner->as<While>();
    });
  }
  NodePtr node;
  Effects effects;
  Facts facts;
  // Of a parallel loop's body.
  int size = 0;
  int values = 0;
  bool opens = false;
  bool is_nested = false;
};

class Fuser {
 public:
  explicit Fuser(const Function& function) : aliasing_(function) {}

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as_loop(); })) return node;
    const NodePtr fused =
        node->as<Sequence>()
            ? with_nodes(node, contract_temporaries(fuse_all(nodes_of(node), facts)))
            : node;
    return map_children(fused, facts, [&](const NodePtr& child, const Facts& inside) {
      return visit(child, inside);
    });
  }

 private:
  std::vector<NodePtr> fuse_all(const std::vector<NodePtr>& nodes, Facts facts) const {
    std::vector<Item> items;
    for (const NodePtr& node : nodes) {
      items.emplace_back(node, facts);
      learn_from(facts, *node);
      if (is_parallel(node)) fuse_last(items);
    }
    std::vector<NodePtr> result;
    std::ranges::transform(items, std::back_inserter(result), &Item::node);
    return result;
  }

  /// Moves an earlier loop down into the last one, if everything between lets it pass.
  void fuse_last(std::vector<Item>& items) const {
    const std::size_t last = items.size() - 1;
    for (std::size_t distance = 1; distance <= std::min(last, kMaxDistance); ++distance) {
      const auto first = items.end() - 1 - static_cast<std::ptrdiff_t>(distance);
      if (!is_parallel(first->node) || !is_good_pair(*first, items.back())) continue;
      const auto lets_pass = [&](const Item& between) { return commute(*first, between); };
      if (!std::all_of(first + 1, items.end() - 1, lets_pass)) continue;
      if (NodePtr both = fused(*first, items.back())) {
        items.back() = Item(std::move(both), items.back().facts);
        items.erase(first);
        return fuse_last(items);
      }
    }
  }

  bool overlap(const std::set<Container>& first, const std::set<Container>& second) const {
    return std::ranges::any_of(first, [&](Container one) {
      return std::ranges::any_of(
          second, [&](Container other) { return aliasing_.may_overlap(one, other); });
    });
  }

  bool commute(const Item& loop, const Item& other) const {
    const Effects& a = loop.effects;
    const Effects& b = other.effects;
    const auto is_visible = [&](Container written) {
      return aliasing_.is_visible_to_caller(written);
    };
    if (b.may_jump_out || (b.may_fail && std::ranges::any_of(a.writes, is_visible))) return false;
    return !overlap(a.writes, b.reads) && !overlap(a.writes, b.writes) &&
           !overlap(a.reads, b.writes);
  }

  static bool is_good_pair(const Item& first, const Item& second) {
    const Loop& a = *first.node->as_loop();
    const Loop& b = *second.node->as_loop();
    const Effects& x = first.effects;
    const Effects& y = second.effects;
    if (x.may_fail || y.may_fail || !x.addressed.empty() || !y.addressed.empty()) return false;
    if (!intersect(x.writes, y.reads) && !intersect(x.writes, y.writes) &&
        !intersect(x.reads, y.reads) && !intersect(x.reads, y.writes))
      return false;
    if (first.opens || second.opens) return false;
    // A flat loop would no longer vectorize beside a nested one, unless it feeds it.
    return (first.is_nested == second.is_nested || intersect(x.writes, y.reads)) &&
           first.size + second.size <= kMaxFusedNodes &&
           first.values + second.values <= kMaxFusedValues &&
           second.facts.proves_equal(a.begin, b.begin) && second.facts.proves_equal(a.end, b.end);
  }

  /// One loop for both, if its iterations would still be independent.
  NodePtr fused(const Item& first, const Item& second) const {
    const Loop& earlier = *first.node->as_loop();
    Loop loop = *second.node->as_loop();
    const NodePtr moved = substitute(earlier.body, {{earlier.index, loop.index}});
    if (can_end_early(moved) || can_end_early(loop.body) ||
        intersect(first.effects.defined, second.effects.defined) ||
        intersect(analysis::symbols_defined_in(moved), analysis::symbols_defined_in(second.node))) {
      return nullptr;
    }
    Facts inside = second.facts;
    inside.declare_index(loop.index, loop.begin, loop.end);
    const analysis::Dependences dependences(aliasing_, inside);
    const analysis::Footprint one(moved);
    const analysis::Footprint other(loop.body);
    if (dependences.may_conflict_ahead(loop.index, one, other) ||
        dependences.may_conflict_ahead(loop.index, other, one)) {
      return nullptr;
    }
    std::vector<NodePtr> body = nodes_of(moved);
    std::ranges::copy(nodes_of(loop.body), std::back_inserter(body));
    loop.body = with_nodes(loop.body, std::move(body));
    std::vector<Accumulator> accumulators = accumulators_of(first.node);
    std::ranges::copy(accumulators_of(second.node), std::back_inserter(accumulators));
    if (accumulators.empty()) return with_kind(*second.node, Map{loop, {}});
    return with_kind(*second.node, Reduce{loop, std::move(accumulators), {}});
  }

  analysis::Aliasing aliasing_;
};

}  // namespace

NodePtr fuse_loops(const Function& function, Names& /*names*/) {
  return Fuser(function).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
