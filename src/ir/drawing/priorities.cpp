#include "ir/drawing/priorities.hpp"

#include <algorithm>
#include <deque>
#include <limits>

#include "ir/walk.hpp"

namespace levada::ir::drawing {
namespace {

constexpr std::size_t kNever = std::numeric_limits<std::size_t>::max();

/// The statements directly in the bodies of `node`.
std::vector<NodePtr> statements_in(const NodePtr& node) {
  if (node->as<Sequence>()) return nodes_of(node);
  std::vector<NodePtr> all;
  for_each_child(*node, [&](const NodePtr& body) {
    all.insert(all.end(), nodes_of(body).begin(), nodes_of(body).end());
  });
  return all;
}

}  // namespace

bool has_body(const Node& node) {
  return is_loop(node) || node.as<IfElse>() || node.as<Sequence>();
}

bool is_note(const Node& node) {
  if (const auto* let = node.as<Let>())
    return !let->value->reads_memory && !is_float(let->value.dtype());
  if (const auto* store = node.as<Store>())
    return store->target.subscripts.empty() && is_literal(store->value);
  return definition_in(node) || node.as<Point>() || node.as<Release>() || node.as<Choose>() ||
         node.as<Check>();
}

Priorities::Priorities(const Program& program, const std::vector<Highlight>& highlights) {
  for (const Highlight& highlight : highlights)
    captions[highlight.node].push_back(highlight.caption);
  if (program.functions.empty()) return;
  std::vector<NodePtr> path{program.functions[0].body};
  find_regions(path);
  std::vector<NodePtr> regions;
  for (const Highlight& highlight : highlights) {
    for (const std::vector<NodePtr>& found : paths_[highlight.node]) {
      for (const NodePtr& node : found) add(shown_, node);
      regions.push_back(found.back());
    }
  }
  // Regions come first, in full, so that the picture is about where the time goes.
  for (const NodePtr& region : regions) add_in_full(region);
  for (const Function& function : program.functions) add_in_full(function.body);
}

std::size_t Priorities::step_in(const Steps& steps, const NodePtr& node) {
  const auto found = steps.find(node.get());
  return found == steps.end() ? kNever : found->second;
}

bool Priorities::add(Steps& steps, const NodePtr& node) {
  const bool is_new = steps.emplace(node.get(), steps_).second;
  if (is_new) ++steps_;
  return is_new;
}

void Priorities::add_in_full(const NodePtr& root) {
  add(shown_, root);
  add_under(root, has_body);
  add_under(root, [](const Node&) { return true; });
  for (const NodePtr& statement : statements_) add(detailed_, statement);
  statements_.clear();
}

void Priorities::add_under(const NodePtr& root, bool (*is_wanted)(const Node&)) {
  for (std::deque queue{root}; !queue.empty(); queue.pop_front()) {
    for (const NodePtr& node : statements_in(queue.front())) {
      if (!is_wanted(*node)) continue;
      if (add(shown_, node) && !has_body(*node)) statements_.push_back(node);
      if (has_body(*node)) queue.push_back(node);
    }
  }
}

void Priorities::find_regions(std::vector<NodePtr>& path) {
  if (path.size() > kDeepestNesting) return;
  for (const NodePtr& node : statements_in(path.back())) {
    const bool is_first = std::ranges::none_of(
        path, [&](const NodePtr& outer) { return is_region(outer) && outer->id == node->id; });
    path.push_back(node);
    if (is_first && captions.contains(node->id) && !is_note(*node) && !node->as<Sequence>()) {
      regions_.insert(node.get());
      paths_[node->id].push_back(path);
    }
    find_regions(path);
    path.pop_back();
  }
}

}  // namespace levada::ir::drawing
