#include <algorithm>
#include <array>

#include "analysis/cost.hpp"
#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/contraction.hpp"
#include "transform/editing.hpp"
#include "transform/motion.hpp"
#include "transform/passes.hpp"
#include "transform/queries.hpp"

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
/// A recipe may go this many times past both.
constexpr int kLeeway = 3;
constexpr std::int64_t kMaxShift = 64;

/// Whether it picks a version of some loops by a condition on symbols.
bool is_versioned(const NodePtr& node) {
  const auto* choice = node->as<IfElse>();
  return choice && !choice->condition->reads_memory &&
         std::ranges::any_of(nodes_of(choice->then),
                             [](const NodePtr& one) { return is_parallel(*one); });
}

NodePtr joined(const NodePtr& first, const NodePtr& second) {
  std::vector<NodePtr> nodes = nodes_of(first);
  std::ranges::copy(nodes_of(second), std::back_inserter(nodes));
  return with_nodes(second, std::move(nodes));
}

/// How much later the first loop starts, as one over the interior does than one over a slice.
std::int64_t shift_between(const Loop& first, const Loop& second) {
  const auto is_near_zero = [](Expr begin) {
    const std::int64_t number = begin.as_constant().value_or(-1);
    return number >= 0 && number <= kMaxShift;
  };
  if (!is_near_zero(first.begin) || !is_near_zero(second.begin)) return 0;
  return first.begin.constant_term() - second.begin.constant_term();
}

/// A node of the sequence being fused, with what is asked about it again and again.
struct Item {
  Item(NodePtr made, Facts before)
      : node(std::move(made)), effects(analysis::effects_of(node)), facts(std::move(before)) {
    if (!is_parallel(*node)) return;
    for_each_node(node->as_loop()->body, [&](const NodePtr& inner) {
      ++size;
      for_each_value(*inner, [&](const Value&) { ++values; });
      analysis::for_each_access(*inner, [&](const analysis::Access& access) {
        has_bytes |= size_in_bytes(access.container.dtype) == 1 && access.subscripts &&
                     !access.subscripts->empty();
      });
      opens |= inner->as<Open>() != nullptr;
      is_nested |= is_loop(*inner);
    });
  }
  NodePtr node;
  Effects effects;
  Facts facts;
  // Of a parallel loop's body.
  int size = 0;
  int values = 0;
  bool has_bytes = false;
  bool opens = false;
  bool is_nested = false;
};

/// A vector of bytes has so many lanes that a short loop would make all its calls one by one.
bool widens_math(const Item& one, const Item& other) {
  return one.has_bytes && !other.has_bytes && !is_reproducible(other.node);
}

/// Opposite edges of an array share no cache line, and fall in different strips of it.
bool are_far_rows(const Item& first, const Item& second) {
  const auto row_of = [](const Item& item) -> const Memlet* {
    const Loop* loop = item.node->as_loop();
    const auto inner = [&] { return nodes_of(loop->body).back(); };
    if (nodes_of(loop->body).size() == 1 && inner()->as_loop() &&
        (loop->end - loop->begin).as_constant())
      loop = inner()->as_loop();
    const auto* store = nodes_of(loop->body).empty() ? nullptr : inner()->as<Store>();
    const bool is_row = store && store->target.subscripts.size() > 1 &&
                        !store->target.subscripts.front().uses(loop->index);
    return is_row ? &store->target : nullptr;
  };
  const Memlet* one = row_of(first);
  const Memlet* other = row_of(second);
  if (!one || !other || one->container != other->container) return false;
  const sym::Substitution same_index{{first.node->as_loop()->index, second.node->as_loop()->index}};
  return !(substitute(one->subscripts.front(), same_index) - other->subscripts.front())
              .as_constant();
}

class Fuser {
 public:
  Fuser(const Function& function, Names& names, const Settings& settings)
      : aliasing_(function), names_(names), settings_(settings) {}

  NodePtr visit(const NodePtr& node, const Facts& facts) {
    if (!any_node(node, [](const Node& inner) { return inner.as_loop(); })) return node;
    const NodePtr fused =
        node->as<Sequence>()
            ? with_nodes(node, contract_temporaries(fuse_all(nodes_of(node), facts), names_))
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
      if (is_parallel(*node) || is_versioned(node)) fuse_last(items);
    }
    std::vector<NodePtr> result;
    std::ranges::transform(items, std::back_inserter(result), &Item::node);
    return result;
  }

  using Place = std::vector<Item>::iterator;

  /// Merges an earlier loop with the last one, if what is between can go before or after both.
  void fuse_last(std::vector<Item>& items) const {
    const std::size_t last = items.size() - 1;
    for (std::size_t distance = 1; distance <= std::min(last, kMaxDistance); ++distance) {
      const auto first = items.end() - 1 - static_cast<std::ptrdiff_t>(distance);
      const Match match = match_of(*first, items.back());
      if (match == Match::None || (match == Match::Poor && !settings_.advisor)) continue;
      const auto goes_after = items_to_put_off(first, items.end() - 1);
      const NodePtr both = !goes_after              ? nullptr
                           : first->node->as_loop() ? fused(*first, items.back())
                                                    : merged_versions(*first, items.back());
      if (!both || (both->as_loop() && !is_wanted(*first->node, match))) continue;
      std::vector<Item> before;
      std::vector<Item> after;
      for (auto item = first + 1; item != items.end() - 1; ++item)
        (goes_after->contains(item) ? after : before).push_back(std::move(*item));
      before.emplace_back(both, items.back().facts);
      items.erase(first, items.end());
      std::ranges::move(before, std::back_inserter(items));
      fuse_last(items);
      std::ranges::move(after, std::back_inserter(items));
      return;
    }
  }

  /// The items between two loops that must follow the first, unless the last must follow one.
  std::optional<std::set<Place>> items_to_put_off(Place first, Place last) const {
    std::set<Place> put_off;
    const auto must_follow = [&](Place later) {
      return std::ranges::any_of(put_off, [&](Place earlier) {
        const auto* let = earlier->node->as<Let>();
        const auto definition = definition_in(*earlier->node);
        return !can_wait_for(earlier->effects, later->effects, aliasing_) ||
               (let && analysis::symbols_used_in(later->node).contains(let->symbol)) ||
               (definition && later->effects.touches(definition->container));
      });
    };
    for (auto item = first + 1; item != last; ++item) {
      const Effects& effects = item->effects;
      const bool is_pinned = effects.may_fail || effects.may_jump_out;
      if (is_pinned && !put_off.empty()) return std::nullopt;
      if (can_wait_for(first->effects, effects, aliasing_) && !must_follow(item)) continue;
      if (is_pinned) return std::nullopt;
      put_off.insert(item);
    }
    return must_follow(last) ? std::nullopt : std::optional(put_off);
  }

  static NodePtr merged_versions(const Item& first, const Item& second) {
    const IfElse& a = *first.node->as<IfElse>();
    const IfElse& b = *second.node->as<IfElse>();
    if (std::ranges::any_of(std::array{a.then, a.otherwise, b.then, b.otherwise}, can_end_early) ||
        intersect(first.effects.defined, second.effects.defined) ||
        intersect(analysis::symbols_defined_in(first.node),
                  analysis::symbols_defined_in(second.node)))
      return nullptr;
    return with_kind(*second.node,
                     IfElse{b.condition, joined(a.then, b.then), joined(a.otherwise, b.otherwise)});
  }

  enum class Match : std::uint8_t { None, Poor, Good };

  /// The question is about the earlier loop, which is gone once it has been fused.
  bool is_wanted(const Node& earlier, Match match) const {
    if (match == Match::Good) return settings_.decide("fuse loops", earlier);
    if (!settings_.decide("fuse unlike loops", earlier, false)) return false;
    settings_.remark(earlier, "loop fused with a later one of another kind", Remark::Kind::Minor);
    return true;
  }

  static Match match_of(const Item& first, const Item& second) {
    const auto* version = first.node->as<IfElse>();
    const auto* other = second.node->as<IfElse>();
    const bool is_same_choice = version && other && version->condition == other->condition;
    if (!is_same_choice && !(is_parallel(*first.node) && is_parallel(*second.node)))
      return Match::None;
    const Effects& x = first.effects;
    const Effects& y = second.effects;
    if (x.may_fail || y.may_fail || !x.addressed.empty() || !y.addressed.empty())
      return Match::None;
    if (!intersect(x.writes, y.reads) && !intersect(x.writes, y.writes) &&
        !intersect(x.reads, y.reads) && !intersect(x.reads, y.writes))
      return Match::None;
    if (is_same_choice) return Match::Good;
    if (first.opens || second.opens) return Match::None;
    const auto is_small = [&](int leeway) {
      return first.size + second.size <= leeway * kMaxFusedNodes &&
             first.values + second.values <= leeway * kMaxFusedValues;
    };
    const Loop& a = *first.node->as_loop();
    const Loop& b = *second.node->as_loop();
    const std::int64_t shift = shift_between(a, b);
    if (!is_small(kLeeway) || !second.facts.proves_equal(a.begin, b.begin + shift) ||
        !second.facts.proves_equal(a.end, b.end + shift))
      return Match::None;

    const bool are_flat = !first.is_nested && !second.is_nested;
    if (!is_small(1) || are_far_rows(first, second) ||
        (are_flat && (widens_math(first, second) || widens_math(second, first))))
      return Match::Poor;
    // A flat loop would no longer vectorize beside a nested one, unless it feeds it.
    return first.is_nested == second.is_nested || intersect(x.writes, y.reads) ? Match::Good
                                                                               : Match::Poor;
  }

  /// One loop for both, if its iterations would still be independent.
  NodePtr fused(const Item& first, const Item& second) const {
    const Loop& earlier = *first.node->as_loop();
    Loop loop = *second.node->as_loop();
    const NodePtr moved = substitute(
        earlier.body, {{earlier.index, Expr(loop.index) + shift_between(earlier, loop)}});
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
    loop.body = joined(moved, loop.body);
    std::vector<Accumulator> accumulators = accumulators_of(*first.node);
    std::ranges::copy(accumulators_of(*second.node), std::back_inserter(accumulators));
    if (accumulators.empty()) return with_kind(*second.node, Map{loop, {}});
    return with_kind(*second.node, Reduce{loop, std::move(accumulators), {}});
  }

  analysis::Aliasing aliasing_;
  Names& names_;
  const Settings& settings_;
};

}  // namespace

NodePtr fuse_loops(const Function& function, Names& names, const Settings& settings) {
  return Fuser(function, names, settings).visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
