#include <algorithm>
#include <map>
#include <set>

#include "analysis/cost.hpp"
#include "analysis/dependence.hpp"
#include "ir/reasoning.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/motion.hpp"
#include "transform/passes.hpp"

namespace levada::transform {
namespace {

using namespace ir;
using analysis::Effects;
using analysis::Footprint;
using sym::Facts;

/// The extra work for each element that is worth a temporary's trip to memory and back.
constexpr int kMaxRecomputation = 40;
/// What may be computed again in every iteration of a loop that reads the same element.
constexpr int kMaxRepeatedCost = 4;
/// Beyond this a graph spills registers, and rewriting it again and again takes long.
constexpr int kMaxGraphNodes = 300;

/// A perfect nest of maps around some `Let`s and one plain `Store`.
struct Nest {
  std::vector<const Loop*> loops;
  std::vector<NodePtr> blocks;
  const Store& store() const { return *blocks.back()->as<Store>(); }
};

std::optional<Nest> as_nest(const NodePtr& node) {
  Nest nest{{}, {node}};
  while (nest.blocks.size() == 1 && nest.blocks.front()->as<Map>()) {
    nest.loops.push_back(nest.blocks.front()->as_loop());
    nest.blocks = nodes_of(nest.loops.back()->body);
  }
  const bool is_simple = !nest.blocks.empty() && nest.blocks.back()->as<Store>() &&
                         std::all_of(nest.blocks.begin(), nest.blocks.end() - 1,
                                     [](const NodePtr& block) { return block->as<Let>(); });
  return is_simple && !nest.store().combine ? std::optional(nest) : std::nullopt;
}

/// Whether the nest writes each element of an array of this shape, subscripted by its indices.
bool fills(const Nest& nest, const std::vector<Expr>& shape, const Facts& facts) {
  std::size_t matched = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr subscript = nest.store().target.subscripts[axis];
    const auto loop = std::ranges::find(nest.loops, subscript,
                                        [](const Loop* each) { return Expr(each->index); });
    const bool has_loop = loop != nest.loops.end();
    if (has_loop ? (*loop)->begin != Expr(0) : subscript != Expr(0)) return false;
    if (!facts.proves_equal(has_loop ? (*loop)->end : 1, shape[axis])) return false;
    const auto& all = nest.store().target.subscripts;
    if (has_loop && std::ranges::count(all, subscript) != 1) return false;
    matched += has_loop ? 1 : 0;
  }
  return matched == nest.loops.size();
}

/// How a temporary is read.
struct Reads {
  int count = 0;
  bool is_repeated = false;  ///< Some element is read again and again by a loop.
};

/// Whether `subscript` counts through blocks with one index and within them with another.
bool counts_in_blocks(Expr subscript, const std::vector<const Loop*>& loops) {
  const auto slope = [&](const Loop* loop) {
    const auto linear = loop ? sym::as_linear(subscript, loop->index) : std::nullopt;
    return linear ? linear->slope : Expr(0);
  };
  return std::ranges::any_of(loops, [&](const Loop* within) {
    return slope(within) == Expr(1) && std::ranges::any_of(loops, [&](const Loop* blocks) {
             return blocks != within && slope(blocks) == within->end - within->begin;
           });
  });
}

/// `loops` are those around `node`, with null for a `While`.
void count_reads(const NodePtr& node, Container temporary, std::vector<const Loop*>& loops,
                 Reads& reads) {
  std::vector<std::vector<Expr>> seen;
  analysis::for_each_access(*node, [&](const analysis::Access& access) {
    if (access.container != temporary || std::ranges::count(seen, *access.subscripts) != 0) return;
    const auto& subscripts = seen.emplace_back(*access.subscripts);
    const auto moves_it = [&](const Loop* loop) {
      return loop && std::ranges::any_of(
                         subscripts, [&](Expr subscript) { return subscript.uses(loop->index); });
    };
    std::size_t free_loops = 0;
    for (const Expr& subscript : subscripts)
      free_loops += counts_in_blocks(subscript, loops) ? 2 : 1;
    ++reads.count;
    reads.is_repeated |= loops.size() > free_loops || !std::ranges::all_of(loops, moves_it);
  });

  if (is_loop(*node)) loops.push_back(node->as_loop());
  for_each_child(*node, [&](const NodePtr& child) { count_reads(child, temporary, loops, reads); });
  if (is_loop(*node)) loops.pop_back();
}

bool is_worthwhile(const Nest& producer, const Reads& reads) {
  int cost = 0;
  int nodes = 0;
  bool reads_memory = false;
  for (const NodePtr& block : producer.blocks) {
    for_each_operand(*block, [&](const Value& value) {
      cost += analysis::cost_of(value);
      reads_memory |= value->reads_memory;
      for_each_value(value, [&](const Value&) { ++nodes; });
    });
  }
  if (nodes > kMaxGraphNodes) return false;
  // All readers must see one value, or `t == t.max()` might be false everywhere.
  if ((reads.count > 1 || reads.is_repeated) &&
      !std::ranges::all_of(producer.blocks, is_reproducible))
    return false;
  if (reads.is_repeated && (reads_memory || cost > kMaxRepeatedCost)) return false;
  return (reads.count - 1) * cost <= kMaxRecomputation;
}

/// `node` with the producer's graph in place of each load of its result, after the `Let`s it needs.
std::vector<NodePtr> with_producer(const NodePtr& node, const Nest& producer, Names& names) {
  const Memlet& result = producer.store().target;
  std::vector<NodePtr> nodes;
  std::vector<std::pair<Memlet, Value>> made;
  const NodePtr rewritten = rewrite_operands(
      node, {.value = [&](const Value& value) {
        const auto* read = value.as<Load>();
        if (!read || read->source.container != result.container) return value;
        const auto known = std::ranges::find(made, read->source, &std::pair<Memlet, Value>::first);
        if (known != made.end()) return known->second;
        sym::Substitution indices;
        for (std::size_t axis = 0; axis < result.subscripts.size(); ++axis) {
          if (const auto symbol = result.subscripts[axis].as_symbol()) {
            indices.emplace(*symbol, read->source.subscripts[axis]);
          }
        }
        const std::vector<NodePtr> blocks = instantiate(producer.blocks, indices, names);
        nodes.insert(nodes.end(), blocks.begin(), blocks.end() - 1);
        return made.emplace_back(read->source, blocks.back()->as<Store>()->value).second;
      }});
  if (!rewritten->as<Sequence>()) {
    nodes.push_back(ir::map_children(rewritten, [&](const NodePtr& child) {
      return with_producer(child, producer, names).back();
    }));
    return nodes;
  }
  for (const NodePtr& child : nodes_of(rewritten)) {
    std::ranges::move(with_producer(child, producer, names), std::back_inserter(nodes));
  }
  return {with_nodes(rewritten, std::move(nodes))};
}

/// Inlines the producers of the temporaries that one sequence allocates.
class SequenceInliner {
 public:
  SequenceInliner(const NodePtr& sequence, const analysis::Aliasing& aliasing, Facts facts,
                  Names& names, const Settings& settings)
      : aliasing_(aliasing), names_(names), settings_(settings) {
    for (const NodePtr& node : nodes_of(sequence)) {
      items_.push_back({{}, node, analysis::effects_of(node), facts});
      note_user(items_.size() - 1);
      note_writer(items_.size() - 1);
      learn_from(facts, *node);
    }
  }

  std::vector<NodePtr> run() {
    // A temporary with several readers may have just one after those have been inlined in turn.
    for (bool changed = true; changed;) {
      changed = false;
      for (std::size_t position = 0; position < items_.size(); ++position)
        changed |= try_inline(position);
    }
    std::vector<NodePtr> nodes;
    for (Item& item : items_) {
      std::ranges::move(item.prelude, std::back_inserter(nodes));
      if (item.node) nodes.push_back(item.node);
    }
    return nodes;
  }

 private:
  struct Item {
    std::vector<NodePtr> prelude;
    NodePtr node;  ///< Null once it is gone.
    Effects effects;
    Facts facts;
  };

  void note_user(std::size_t position) {
    const Effects& effects = items_[position].effects;
    for (const auto* containers : {&effects.reads, &effects.writes, &effects.addressed}) {
      for (Container container : *containers) users_[container].insert(position);
    }
  }

  void note_writer(std::size_t position) {
    for (Container written : items_[position].effects.writes) {
      for (Container origin : aliasing_.origins(written)) {
        writers_[origin].insert(position);
        if (aliasing_.is_parameter(origin)) written_parameters_.insert(origin);
      }
    }
  }

  /// The places after `first`, up to `last`, that write memory which one of `inputs` might be.
  std::set<std::size_t> writers_between(std::size_t first, std::size_t last,
                                        const std::set<Container>& inputs) {
    std::set<std::size_t> found;
    const auto add = [&](Container origin) {
      const std::set<std::size_t>& all = writers_[origin];
      found.insert(all.upper_bound(first), all.upper_bound(last));
    };
    for (Container input : inputs) {
      for (Container origin : aliasing_.origins(input)) {
        add(origin);
        for (Container parameter : written_parameters_) {
          if (aliasing_.may_overlap(origin, parameter)) add(parameter);
        }
      }
    }
    return found;
  }

  bool try_inline(std::size_t position) {
    const auto* allocate = items_[position].node ? items_[position].node->as<Allocate>() : nullptr;
    if (!allocate || allocate->placement == Placement::Register ||
        pinned_.contains(allocate->container))
      return false;
    const Container temporary = allocate->container;
    std::vector<std::size_t> users;
    std::ranges::copy_if(users_[temporary], std::back_inserter(users),
                         [&](std::size_t user) { return items_[user].node != nullptr; });
    if (users.size() < 2) return false;

    const Item& source = items_[users.front()];
    const auto producer = as_nest(source.node);
    if (!producer || producer->store().target.container != temporary ||
        source.effects.reads.contains(temporary))
      return false;
    Reads reads;
    for (const std::size_t user : std::span(users).subspan(1)) {
      const Effects& effects = items_[user].effects;
      if (effects.writes.contains(temporary) || effects.addressed.contains(temporary)) return false;
      std::vector<const Loop*> loops;
      count_reads(items_[user].node, temporary, loops, reads);
    }
    if (!fills(*producer, allocate->layout.shape, source.facts)) return false;
    const auto keep = [&](const char* reason) {
      settings_.remark_on_keeping(*items_[position].node,
                                  std::string("array kept in memory: ") + reason);
      return false;
    };
    if (!is_worthwhile(*producer, reads))
      return keep("its elements are read too often to compute them each time");
    if (!inputs_survive(*producer, users))
      return keep("what it is computed from changes before it is read");

    for (const std::size_t user : std::span(users).subspan(1)) {
      Item& item = items_[user];
      const Location place = item.node->location;
      settings_.remark_on_fusing(*source.node, place,
                                 place == source.node->location
                                     ? "array operations fused, with no temporary between them"
                                     : "fused into line " + std::to_string(place.line));
      std::vector<NodePtr> nodes = with_producer(item.node, *producer, names_);
      item.node = nodes.back();
      item.prelude.insert(item.prelude.end(), nodes.begin(), nodes.end() - 1);
      item.effects.reads.erase(temporary);
      item.effects.reads.insert(source.effects.reads.begin(), source.effects.reads.end());
      if (nodes.size() > 1)
        pinned_.insert(source.effects.reads.begin(), source.effects.reads.end());
      note_user(user);
    }
    items_[position].node = items_[users.front()].node = nullptr;
    return true;
  }

  /// Whether what the producer reads is still the same wherever its result is read.
  bool inputs_survive(const Nest& producer, const std::vector<std::size_t>& users) {
    const Item& source = items_[users.front()];
    const auto is_input = [&](Container written) {
      return std::ranges::any_of(source.effects.reads, [&](Container read) {
        return aliasing_.may_overlap(read, written);
      });
    };
    std::optional<Footprint> inputs;
    for (const std::size_t position :
         writers_between(users.front(), users.back(), source.effects.reads)) {
      const Item& item = items_[position];
      if (!item.node || std::ranges::none_of(item.effects.writes, is_input)) continue;
      if (!inputs) inputs.emplace(source.node);
      const Footprint later(item.node);
      const analysis::Dependences dependences(aliasing_, item.facts);
      for (const analysis::Site& read : inputs->sites) {
        if (read.access.writes) continue;
        for (const analysis::Site& write : later.sites) {
          const bool is_in_place =
              position == users.back() && updates_in_place(item.node, producer, read.access);
          if (write.access.writes && !is_in_place &&
              dependences.may_conflict(*inputs, read, later, write))
            return false;
        }
      }
    }
    return true;
  }

  /// Whether each iteration of `consumer` would make `read` on the very element that it writes.
  static bool updates_in_place(const NodePtr& consumer, const Nest& producer,
                               const analysis::Access& read) {
    const auto nest = as_nest(consumer);
    if (!nest || nest->store().target.container != read.container) return false;
    const Memlet& result = producer.store().target;
    bool is_same = true;
    for (const NodePtr& block : nest->blocks) {
      analysis::for_each_access(*block, [&](const analysis::Access& access) {
        if (access.container != result.container) return;
        sym::Substitution indices;
        for (std::size_t axis = 0; axis < result.subscripts.size(); ++axis) {
          if (const auto symbol = result.subscripts[axis].as_symbol())
            indices.emplace(*symbol, (*access.subscripts)[axis]);
        }
        is_same &=
            std::ranges::equal(*read.subscripts, nest->store().target.subscripts, {},
                               [&](Expr subscript) { return substitute(subscript, indices); });
      });
    }
    return is_same;
  }

  const analysis::Aliasing& aliasing_;
  Names& names_;
  const Settings& settings_;
  std::vector<Item> items_;
  std::map<Container, std::set<std::size_t>> users_;
  std::map<Container, std::set<std::size_t>> writers_;  ///< By origin.
  std::set<Container> written_parameters_;
  std::set<Container> pinned_;  ///< Read by a prelude, which is not looked at again.
};

}  // namespace

NodePtr inline_producers(const Function& function, Names& names, const Settings& settings) {
  const analysis::Aliasing aliasing(function);
  const Rewrite visit = [&](const NodePtr& node, const Facts& facts) -> NodePtr {
    if (node->as<Block>() ||
        !any_node(node, [](const Node& inner) { return inner.as<Allocate>(); }))
      return node;
    NodePtr result = map_children(node, facts, visit);
    if (!result->as<Sequence>()) return result;
    return with_nodes(result, SequenceInliner(result, aliasing, facts, names, settings).run());
  };
  return visit(function.body, entry_facts(function));
}

}  // namespace levada::transform
