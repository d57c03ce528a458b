#include "transform/strips/strips.hpp"

#include <algorithm>
#include <ranges>

#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "machine/capacities.hpp"
#include "transform/editing.hpp"
#include "transform/motion.hpp"
#include "transform/strips/strip_loop.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using analysis::Effects;
using sym::Facts;

constexpr std::size_t kMaxLinks = 32;
/// The most nodes before the last link that are looked at.
constexpr std::size_t kMaxDistance = 96;
/// An axis of a constant length up to this holds components, which are not worth cutting.
constexpr std::int64_t kFewRows = 32;

bool is_long(Expr extent) { return extent.as_constant().value_or(kFewRows + 1) > kFewRows; }
bool is_long(const Loop& loop) { return is_long(loop.end - loop.begin); }

std::ptrdiff_t long_axes(const Allocate& allocate) {
  return std::ranges::count_if(allocate.layout.shape, [](Expr extent) { return is_long(extent); });
}

bool is_large_allocation(const Node& node) {
  return node.as<Allocate>() && long_axes(*node.as<Allocate>()) > 0;
}

/// The long parallel loops on the way to the last statement under `node`, from the outermost.
std::vector<NodePtr> loops_to_cut(NodePtr node) {
  std::vector<NodePtr> loops;
  while (node) {
    if (is_parallel(*node) && is_long(*node->as_loop())) loops.push_back(node);
    NodePtr next;
    for_each_child(*node, [&](const NodePtr& child) {
      if (any_node(child, is_parallel)) next = child;
    });
    node = next;
  }
  return loops;
}

/// Whether the link would get its threads from the loop that is cut in any case.
bool is_cut_outermost(const Link& link) {
  const std::vector<NodePtr> loops = loops_to_cut(link.node);
  return !loops.empty() && std::ranges::count(link.loops, loops.front()) != 0;
}

/// Strips of columns are read in pieces so short that they cost as much as they save.
bool cuts_lines(const Chain& chain) {
  return std::ranges::any_of(chain.allocations, [&](const auto& entry) {
    const Allocate& allocate = *entry.second->template as<Allocate>();
    return long_axes(allocate) > 1 &&
           allocate.layout.strides[chain.axes.at(entry.first)] == Expr(1);
  });
}

bool is_flat(const Link& link) {
  return std::ranges::none_of(link.loops, [](const NodePtr& loop) {
    return any_node(loop->as_loop()->body,
                    [](const Node& inner) { return inner.as_loop() && is_long(*inner.as_loop()); });
  });
}

/// Finds the chains of one sequence, from its end.
class ChainFinder {
 public:
  ChainFinder(const NodePtr& sequence, Facts facts, bool has_threads,
              const analysis::Aliasing& aliasing)
      : aliasing_(aliasing), has_threads_(has_threads) {
    for (const NodePtr& node : nodes_of(sequence)) {
      const std::size_t position = items_.size();
      const Effects& effects =
          items_.emplace_back(Item{{node}, analysis::effects_of(node), facts}).effects;
      for (const auto* containers : {&effects.reads, &effects.writes, &effects.addressed}) {
        for (Container container : *containers) users_[container].insert(position);
      }
      if (is_large_allocation(*node))
        allocations_.emplace(node->as<Allocate>()->container, position);
      learn_from(facts, *node);
    }
  }

  std::vector<NodePtr> run(Names& names, const Settings& settings) {
    for (std::size_t last = items_.size(); last-- > 0;) {
      auto found = best_chain_to(last, true);
      const bool gains = found.has_value();
      if (!gains && settings.advisor) found = best_chain_to(last, false);
      if (!found || !settings.decide("fuse in strips", *found->chain.links.front().node, gains))
        continue;
      for (const auto& [array, allocation] : found->chain.allocations) {
        settings.remark(*allocation, "array computed in strips that stay in the cache");
        items_[allocations_.at(array)] = {};
      }
      for (const std::size_t position : found->positions | std::views::drop(1))
        items_[position] = {};
      items_[last].nodes =
          write_strip_loop(found->chain, has_threads_ ? 1 : machine::capacities().processors,
                           items_[last].facts, names, settings);
    }
    std::vector<NodePtr> nodes;
    for (Item& item : items_) std::ranges::move(item.nodes, std::back_inserter(nodes));
    return nodes;
  }

 private:
  struct Item {
    std::vector<NodePtr> nodes;
    Effects effects;
    Facts facts;
  };
  struct Found {
    Chain chain;
    std::vector<std::size_t> positions;  ///< Of the links.
    std::ptrdiff_t gain = 0;
  };

  std::optional<Found> best_chain_to(std::size_t last, bool must_gain) const {
    const Item& item = items_[last];
    const auto dies_here = [&](Container array) {
      return allocations_.contains(array) && *users_.at(array).rbegin() == last;
    };
    if (item.effects.may_jump_out || std::ranges::none_of(item.effects.reads, dies_here))
      return std::nullopt;
    std::optional<Found> best;
    for (const NodePtr& loop : loops_to_cut(item.nodes.front())) {
      Found found{{}, {last}};
      const auto link = as_last_link(item.nodes.front(), loop, found.chain.axes);
      if (!link) continue;
      found.chain.links.push_back(*link);
      add_earlier_links(found);
      while (found.positions.size() > 1 && !settle(found, must_gain)) {
        found.positions.pop_back();
        found.chain.links.pop_back();
      }
      if (found.positions.size() > 1 && (!best || found.gain > best->gain)) best = std::move(found);
    }
    return best;
  }

  /// Takes in each statement that works on the same rows and can be put off until the last.
  void add_earlier_links(Found& found) const {
    const std::size_t last = found.positions.front();
    std::vector<const Item*> staying;
    bool fails_later = found.chain.links.front().may_fail;
    const auto has_rows = [&](Container array) { return found.chain.axes.contains(array); };
    const auto is_visible = [&](Container array) { return aliasing_.is_visible_to_caller(array); };
    if (fails_later && std::ranges::any_of(items_[last].effects.writes, is_visible)) return;
    for (std::size_t position = last; position-- > last - std::min(last, kMaxDistance);) {
      const Item& item = items_[position];
      const Effects& effects = item.effects;
      if (effects.may_jump_out || found.positions.size() == kMaxLinks) return;
      if (item.nodes.empty() || item.nodes.front()->as<Allocate>()) continue;
      const auto lets_pass = [&](const Item* other) {
        return !effects.may_fail && can_wait_for(effects, other->effects, aliasing_);
      };
      const bool can_join =
          (std::ranges::any_of(effects.writes, has_rows) ||
           std::ranges::any_of(effects.reads, has_rows)) &&
          !((fails_later || effects.may_fail) && std::ranges::any_of(effects.writes, is_visible)) &&
          std::ranges::all_of(staying, lets_pass);
      if (auto link = can_join ? as_link(item.nodes.front(), found.chain.axes) : std::nullopt) {
        fails_later |= link->may_fail;
        found.chain.links.push_back(std::move(*link));
        found.positions.push_back(position);
      } else {
        staying.push_back(&item);
      }
    }
  }

  /// Completes the chain, if it is legal with just these links, and worthwhile if it must be.
  bool settle(Found& found, bool must_gain) const {
    Chain& chain = found.chain;
    const std::set<Container> temporaries = temporaries_of(found);
    const auto has_temporary = [&](const Link& link) {
      return std::ranges::any_of(link.accesses, [&](const RowAccess& access) {
        return temporaries.contains(access.container);
      });
    };
    if (!has_temporary(chain.links.front()) || !has_temporary(chain.links.back())) return false;
    chain.allocations.clear();
    found.gain = 0;
    const bool is_one_dimensional = std::ranges::all_of(chain.links, is_flat);
    for (const Container array : temporaries) {
      const NodePtr& allocation = items_[allocations_.at(array)].nodes.front();
      chain.allocations.emplace(array, allocation);
      found.gain += long_axes(*allocation->as<Allocate>()) > 1 || is_one_dimensional ? 1 : 0;
    }
    const Facts& facts = items_[found.positions.front()].facts;
    const auto is_bounded = [&](const Link& link) {
      return !has_output(link, temporaries) || has_modest_range(link, chain, facts);
    };
    const bool keeps_threads = has_threads_ || std::ranges::any_of(chain.links, is_cut_outermost);
    const bool gains = found.gain > 0 && keeps_threads && !cuts_lines(chain) &&
                       !(has_threads_ && is_one_dimensional);
    if ((must_gain && !gains) || !std::ranges::all_of(chain.links, is_bounded)) return false;
    const auto halos = find_halos(chain.links, temporaries, aliasing_);
    if (halos) chain.halos = *halos;
    return halos.has_value();
  }

  std::set<Container> temporaries_of(const Found& found) const {
    const auto is_link = [&](std::size_t user) {
      return std::ranges::count(found.positions, user) != 0;
    };
    std::set<Container> temporaries;
    for (const std::size_t position : found.positions) {
      for (const Container array : items_[position].effects.writes) {
        if (allocations_.contains(array) && std::ranges::all_of(users_.at(array), is_link))
          temporaries.insert(array);
      }
    }
    return temporaries;
  }

  /// The bounds of an empty loop may be anything, and strips must not set out to cover those.
  bool has_modest_range(const Link& link, const Chain& chain, const Facts& facts) const {
    constexpr std::int64_t kFarthestStart = 1024;
    const auto starts_near_zero = [&](const NodePtr& loop) {
      const std::int64_t begin = loop->as_loop()->begin.as_constant().value_or(-1);
      return begin >= 0 && begin <= kFarthestStart;
    };
    if (!link.only_index) return std::ranges::all_of(link.loops, starts_near_zero);
    const auto& [array, allocation] = *chain.allocations.begin();
    const Expr rows = allocation->as<Allocate>()->layout.shape[chain.axes.at(array)];
    return facts.proves_nonnegative(*link.only_index) &&
           facts.proves_less_equal(*link.only_index, rows + kFarthestStart);
  }

  const analysis::Aliasing& aliasing_;
  bool has_threads_;
  std::vector<Item> items_;
  std::map<Container, std::set<std::size_t>> users_;
  std::map<Container, std::size_t> allocations_;
};

NodePtr visit(const NodePtr& node, const Facts& facts, bool has_threads,
              const analysis::Aliasing& aliasing, Names& names, const Settings& settings) {
  if (!any_node(node, is_large_allocation)) return node;
  NodePtr result = node;
  if (node->as<Sequence>() &&
      std::ranges::any_of(nodes_of(node), [](auto& child) { return is_large_allocation(*child); }))
    result = with_nodes(node, ChainFinder(node, facts, has_threads, aliasing).run(names, settings));
  // The strips of a volume can be cut again, along another axis.
  has_threads |= is_parallel(*node) && is_long(*node->as_loop());
  return map_children(result, facts, [&](const NodePtr& child, const Facts& inside) {
    return visit(child, inside, has_threads, aliasing, names, settings);
  });
}

}  // namespace

NodePtr fuse_in_strips(const Function& function, Names& names, const Settings& settings) {
  if (!any_node(function.body, is_large_allocation)) return function.body;
  return visit(function.body, entry_facts(function), false, analysis::Aliasing(function), names,
               settings);
}

}  // namespace levada::transform
