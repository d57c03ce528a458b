#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/drawing.hpp"

namespace levada::ir::drawing {

inline constexpr std::size_t kDeepestNesting = 16;

bool has_body(const Node& node);
/// Whether it moves no data, so that a line of text says all.
bool is_note(const Node& node);

/// The order in which parts of a program get drawn, as room allows. A picture takes the first
/// steps.
class Priorities {
 public:
  Priorities(const Program& program, const std::vector<Highlight>& highlights);

  std::size_t steps() const { return steps_; }
  std::size_t shown_at(const NodePtr& node) const { return step_in(shown_, node); }
  std::size_t detailed_at(const NodePtr& node) const { return step_in(detailed_, node); }
  bool is_region(const NodePtr& node) const { return regions_.contains(node.get()); }
  std::size_t copies_of(NodeId region) const { return paths_.at(region).size(); }

  std::map<NodeId, std::vector<std::string>> captions;

 private:
  using Steps = std::unordered_map<const Node*, std::size_t>;

  static std::size_t step_in(const Steps& steps, const NodePtr& node);
  bool add(Steps& steps, const NodePtr& node);
  /// Its loops and branches, then its statements, and then their operations.
  void add_in_full(const NodePtr& root);
  /// Breadth first, so that outer structure comes before inner.
  void add_under(const NodePtr& root, bool (*is_wanted)(const Node&));
  /// The loops that tiling makes of one may share its id. The region is the outermost.
  void find_regions(std::vector<NodePtr>& path);

  Steps shown_;
  Steps detailed_;
  std::size_t steps_ = 0;
  std::vector<NodePtr> statements_;
  std::unordered_set<const Node*> regions_;
  std::map<NodeId, std::vector<std::vector<NodePtr>>> paths_;  ///< From the body to each copy.
};

}  // namespace levada::ir::drawing
