#include <algorithm>
#include <map>

#include "analysis/aliasing.hpp"
#include "analysis/effects.hpp"
#include "ir/walk.hpp"
#include "transform/editing.hpp"
#include "transform/passes.hpp"

namespace levada::transform {
namespace {

using namespace ir;

constexpr std::int64_t kMaxStackArrayBytes = 1024;
/// Threads that others start may have small stacks.
constexpr std::int64_t kMaxStackBytes = 32 * 1024;

class MemoryPlanner {
 public:
  MemoryPlanner(const Function& function, Names& names) : aliasing_(function), names_(names) {}

  NodePtr visit(const NodePtr& node) {
    if (const auto* allocate = node->as<Allocate>()) {
      const Placement placement = place(*allocate);
      if (placement == allocate->placement) return node;
      return with_kind(*node, Block{Allocate{allocate->container, allocate->layout, placement}});
    }
    const NodePtr result =
        ir::map_children(node, [&](const NodePtr& child) { return visit(child); });
    return result->as<Sequence>() ? with_releases(result) : result;
  }

 private:
  static std::optional<std::int64_t> constant_bytes(const Allocate& allocate) {
    std::int64_t bytes = size_in_bytes(allocate.container.dtype);
    for (const Expr& extent : allocate.layout.shape) {
      const std::int64_t count = extent.as_constant().value_or(0);
      if (count < 1 || count > kMaxStackArrayBytes || (bytes *= count) > kMaxStackArrayBytes)
        return std::nullopt;
    }
    return bytes;
  }

  Placement place(const Allocate& allocate) {
    const Container container = allocate.container;
    if (allocate.placement != Placement::Heap || container.dtype == DType::Reference ||
        aliasing_.escapes(container)) {
      return allocate.placement;
    }
    if (const auto bytes = constant_bytes(allocate);
        bytes && stack_bytes_ + *bytes <= kMaxStackBytes) {
      stack_bytes_ += *bytes;
      return Placement::Stack;
    }
    return Placement::Heap;
  }

  NodePtr with_releases(const NodePtr& sequence) {
    const std::vector<NodePtr>& nodes = nodes_of(sequence);
    if (std::ranges::none_of(nodes, holds_memory)) return sequence;
    std::map<Container, Container> holder;
    std::map<Container, std::size_t> last_use;
    for (std::size_t position = 0; position < nodes.size(); ++position) {
      const auto note = [&](Container used) {
        if (const auto found = holder.find(used); found != holder.end())
          last_use[found->second] = position;
      };
      if (holds_memory(nodes[position])) {
        const Container container = definition_in(*nodes[position])->container;
        holder.emplace(container, container);
        note(container);
      }
      for_each_node(nodes[position], [&](const NodePtr& node) {
        analysis::for_each_access(*node,
                                  [&](const analysis::Access& access) { note(access.container); });
        analysis::for_each_address_taken(*node, note);
        if (const Memlet* source = lender(*node); source && holder.contains(source->container))
          holder.emplace(definition_in(*node)->container, holder.at(source->container));
      });
    }
    std::multimap<std::size_t, Container> releases;
    for (const auto& [container, position] : last_use) releases.emplace(position, container);
    std::vector<NodePtr> result;
    for (std::size_t position = 0; position < nodes.size(); ++position) {
      const NodePtr& node = result.emplace_back(nodes[position]);
      if (!releases.contains(position) || !falls_through(node)) continue;
      const NodeMaker make(names_, *nodes[position]);
      for (auto [at, end] = releases.equal_range(position); at != end; ++at)
        result.push_back(make.block(Release{at->second}));
    }
    return with_nodes(sequence, std::move(result));
  }

  /// What keeps a container alive that takes no hold of its own.
  static const Memlet* lender(const Node& node) {
    if (const auto* alias = node.as<Alias>()) return &alias->source;
    const auto* open = node.as<Open>();
    return open && open->borrows ? &open->reference : nullptr;
  }

  static bool holds_memory(const NodePtr& node) {
    const auto* allocate = node->as<Allocate>();
    return (node->as<Open>() && !lender(*node)) ||
           (allocate && allocate->placement == Placement::Heap);
  }

  analysis::Aliasing aliasing_;
  Names& names_;
  std::int64_t stack_bytes_ = 0;
};

}  // namespace

NodePtr plan_memory(const Function& function, Names& names) {
  return MemoryPlanner(function, names).visit(function.body);
}

}  // namespace levada::transform
