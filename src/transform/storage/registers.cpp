#include <algorithm>
#include <map>
#include <set>

#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/nests/iterations.hpp"
#include "transform/storage/scratch_registers.hpp"
#include "transform/storage/storage.hpp"

namespace levada::transform {
namespace {

using namespace ir;

constexpr std::int64_t kMaxElements = 18;
constexpr std::int64_t kMaxTrips = 9;
/// The most values in all the graphs of one nest, once it is unrolled.
constexpr std::int64_t kMaxUnrolledValues = 600;
constexpr std::int64_t kTooMany = kMaxUnrolledValues + 1;

bool is_small_array(const Node& node) {
  const auto* allocate = node.as<Allocate>();
  if (!allocate || allocate->placement == Placement::Register ||
      allocate->container.dtype == DType::Reference)
    return false;
  std::int64_t elements = 1;
  return std::ranges::all_of(allocate->layout.shape, [&](Expr extent) {
    const std::int64_t count = extent.as_constant().value_or(0);
    return count > 0 && count <= kMaxElements && (elements *= count) <= kMaxElements;
  });
}

/// Its size with each loop written out, or `kTooMany`.
std::int64_t unrolled_size(const NodePtr& node) {
  const Loop* loop = node->as_loop();
  const auto* allocate = node->as<Allocate>();
  const auto is_small = [](Expr bound) {
    return bound.as_constant() && bound.constant_term() >= 0 && bound.constant_term() <= kMaxTrips;
  };
  const bool can_be_copied = loop ? is_small(loop->begin) && is_small(loop->end)
                                  : node->as<Let>() || node->as<Store>() || node->as<Check>() ||
                                        node->as<IfElse>() || node->as<Sequence>() ||
                                        (allocate && allocate->placement == Placement::Register);
  if (!can_be_copied) return kTooMany;
  std::int64_t size = 0;
  for_each_operand(*node,
                   [&](const Value& root) { for_each_value(root, [&](const Value&) { ++size; }); });
  for_each_child(*node, [&](const NodePtr& child) {
    if (size < kTooMany) size += unrolled_size(child);
  });
  const std::int64_t trips = loop ? (loop->end - loop->begin).constant_term() : 1;
  return std::min(size * std::max<std::int64_t>(trips, 1), kTooMany);
}

/// Replaces the small arrays that one sequence allocates.
class Replacer {
 public:
  Replacer(const NodePtr& sequence, Names& names) : names_(names) {
    for (const NodePtr& node : nodes_of(sequence)) {
      if (is_small_array(*node)) needed_loops_[node->as<Allocate>()->container];
    }
    if (!needed_loops_.empty()) survey(sequence);
    for (const auto& [array, loops] : needed_loops_) unrolled_.insert(loops.begin(), loops.end());
  }

  NodePtr run(const NodePtr& sequence, const Settings& settings) {
    if (needed_loops_.empty()) return sequence;
    NodePtr replaced = rewrite_tree(
        unroll(sequence), {.memlet = [&](const Memlet& memlet) { return register_for(memlet); }});
    for (const auto& [array, variables] : registers_) {
      for (const auto& [subscripts, variable] : variables)
        replaced = sink_scratch_register(replaced, variable, names_);
    }
    std::vector<NodePtr> nodes;
    for (const NodePtr& node : nodes_of(replaced)) {
      const auto* allocate = node->as<Allocate>();
      if (!allocate || !needed_loops_.contains(allocate->container)) {
        nodes.push_back(node);
        continue;
      }
      if (!allocate->layout.shape.empty())
        settings.remark(*node, "small array kept in registers", Remark::Kind::Minor);
      for (const auto& [subscripts, variable] : registers_[allocate->container])
        nodes.push_back(with_kind(*node, Block{Allocate{variable, {}, Placement::Register}}));
    }
    return with_nodes(sequence, std::move(nodes));
  }

 private:
  void survey(const NodePtr& node) {
    analysis::for_each_address_taken(*node, [&](Container taken) { needed_loops_.erase(taken); });
    analysis::for_each_access(*node, [&](const analysis::Access& access) {
      const auto found = needed_loops_.find(access.container);
      if (found != needed_loops_.end() && !note(access, found->second)) needed_loops_.erase(found);
    });
    if (node->as_loop()) around_.push_back(node);
    for_each_child(*node, [&](const NodePtr& child) { survey(child); });
    if (node->as_loop()) around_.pop_back();
  }

  /// Adds the loops that must go for `access` to name a register, if they can.
  bool note(const analysis::Access& access, std::set<NodePtr>& loops) const {
    if (!access.subscripts) return false;
    std::set<Symbol> symbols;
    for (const Expr& subscript : *access.subscripts)
      symbols.insert(subscript.symbols().begin(), subscript.symbols().end());
    bool is_inside_unrolled = false;
    for (const NodePtr& loop : around_) {
      // No thread may write a register from outside its loop.
      const bool must_go =
          symbols.erase(loop->as_loop()->index) != 0 || (access.writes && !loop->as<For>());
      if (!must_go || is_inside_unrolled) continue;
      if (!loops.contains(loop) && unrolled_size(loop) == kTooMany) return false;
      loops.insert(loop);
      is_inside_unrolled = true;
    }
    return symbols.empty();
  }

  NodePtr unroll(const NodePtr& node, bool is_forced = false) {
    if (!node->as<Sequence>())
      return ir::map_children(node, [&](const NodePtr& child) { return unroll(child, is_forced); });
    std::vector<NodePtr> nodes;
    for (const NodePtr& child : nodes_of(node)) {
      const Loop* loop = child->as_loop();
      if (!loop || !(is_forced || unrolled_.contains(child))) {
        nodes.push_back(unroll(child, is_forced));
        continue;
      }
      for (std::int64_t n = loop->begin.constant_term(); n < loop->end.constant_term(); ++n) {
        const NodePtr copy = unroll(iteration(loop->body, loop->index, n, names_), true);
        std::ranges::copy(nodes_of(copy), std::back_inserter(nodes));
      }
    }
    return with_nodes(node, std::move(nodes));
  }

  Memlet register_for(const Memlet& memlet) {
    if (!needed_loops_.contains(memlet.container)) return memlet;
    std::vector<std::int64_t> place;
    for (const Expr& subscript : memlet.subscripts)
      place.push_back(subscript.as_constant().value());
    const auto [entry, is_new] = registers_[memlet.container].try_emplace(place);
    if (is_new) entry->second = names_.container(memlet.container.dtype);
    return {entry->second, {}};
  }

  Names& names_;
  std::vector<NodePtr> around_;
  std::map<Container, std::set<NodePtr>> needed_loops_;  ///< For each array that can be replaced.
  std::set<NodePtr> unrolled_;
  std::map<Container, std::map<std::vector<std::int64_t>, Container>> registers_;
};

}  // namespace

NodePtr keep_in_registers(const Function& function, Names& names, const Settings& settings) {
  const std::function<NodePtr(const NodePtr&)> visit = [&](const NodePtr& node) {
    const NodePtr result = ir::map_children(node, visit);
    return result->as<Sequence>() ? Replacer(result, names).run(result, settings) : result;
  };
  return visit(function.body);
}

}  // namespace levada::transform
