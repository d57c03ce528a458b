#include "ir/node.hpp"

#include <algorithm>
#include <unordered_set>

#include "support/error.hpp"
#include "support/overloaded.hpp"

namespace levada::ir {
namespace {

/// Also adds to `broken` the targets, outside `node`, of the breaks that control can reach.
bool reaches_end(const NodePtr& node, std::unordered_set<NodeId>& broken) {
  // A break seen so far with this id aims at an outer node that shares it.
  const bool aimed_outside = broken.erase(node->id) != 0;
  const auto is_left_by_break = [&] { return broken.erase(node->id) != 0; };
  const bool reaches = match(
      node->kind,
      [&](const Sequence& sequence) {
        const bool through = std::ranges::all_of(
            sequence.nodes, [&](const NodePtr& child) { return reaches_end(child, broken); });
        return is_left_by_break() || through;
      },
      [&](const IfElse& branch) {
        const bool then = reaches_end(branch.then, broken);
        return reaches_end(branch.otherwise, broken) || then;
      },
      [&](const For& loop) {
        reaches_end(loop.body, broken);
        broken.erase(node->id);
        return true;
      },
      [&](const While& loop) {
        reaches_end(loop.body, broken);
        return is_left_by_break();
      },
      [&](const Break& jump) {
        broken.insert(jump.target);
        return false;
      },
      [](const Continue&) { return false; }, [](const Return&) { return false; },
      [](const Raise&) { return false; }, [](const Block&) { return true; },
      [](const Map&) { return true; }, [](const Reduce&) { return true; },
      [](const Check&) { return true; });
  if (aimed_outside) broken.insert(node->id);
  return reaches;
}

}  // namespace

const Loop* Node::as_loop() const {
  if (const auto* loop = as<For>()) return loop;
  if (const auto* loop = as<Map>()) return loop;
  return as<Reduce>();
}

const Schedule* Node::schedule() const {
  if (const auto* map = as<Map>()) return &map->schedule;
  return as<Reduce>() ? &as<Reduce>()->schedule : nullptr;
}

NodePtr make_node(NodeId id, Location location, Node::Kind kind) {
  return std::make_shared<Node>(Node{id, location, std::move(kind)});
}

NodePtr with_kind(const Node& original, Node::Kind kind) {
  return make_node(original.id, original.location, std::move(kind));
}

bool is_loop(const Node& node) { return node.as_loop() || node.as<While>(); }

bool is_parallel(const Node& node) { return node.as<Map>() || node.as<Reduce>(); }

const NodePtr& body_of(const Node& loop) {
  return loop.as<While>() ? loop.as<While>()->body : loop.as_loop()->body;
}

std::vector<Accumulator> accumulators_of(const Node& node) {
  return node.as<Reduce>() ? node.as<Reduce>()->accumulators : std::vector<Accumulator>{};
}

const std::vector<NodePtr>& nodes_of(const NodePtr& sequence) {
  const auto* found = sequence->as<Sequence>();
  if (found == nullptr) throw InternalError("the node is not a sequence");
  return found->nodes;
}

std::optional<Definition> definition_in(const Node& node) {
  if (const auto* sink = node.as<Allocate>()) return Definition{sink->container, &sink->layout};
  if (const auto* sink = node.as<Alias>()) return Definition{sink->container, &sink->layout};
  if (const auto* sink = node.as<Open>()) return Definition{sink->container, &sink->layout};
  return std::nullopt;
}

Failure malformed_matrix() {
  return {"ValueError",
          "the sparse matrix is malformed: indptr must rise from 0 to at most the number of stored "
          "entries, and each index must be within the shape",
          {}};
}

bool falls_through(const NodePtr& node) {
  std::unordered_set<NodeId> broken;
  return reaches_end(node, broken);
}

}  // namespace levada::ir
