#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "ir/program.hpp"
#include "symbolic/facts.hpp"

// What the passes share.
namespace levada::transform {

using Rewrite = std::function<ir::NodePtr(const ir::NodePtr&, const sym::Facts&)>;

/// Rewrites each child of `node`, given the facts on entry to it. In a sequence, a child that is
/// rewritten from something else into a sequence is spliced in.
ir::NodePtr map_children(const ir::NodePtr& node, const sym::Facts& facts, const Rewrite& rewrite);

/// Makes nodes that stem from the source line of another.
class NodeMaker {
 public:
  NodeMaker(ir::Names& names, const ir::Node& origin) : names_(names), location_(origin.location) {}

  ir::NodePtr operator()(ir::Node::Kind kind) const {
    return make_node(names_.node(), location_, std::move(kind));
  }
  ir::NodePtr block(ir::Block::Sink sink) const { return (*this)(ir::Block{std::move(sink)}); }
  ir::NodePtr sequence(std::vector<ir::NodePtr> nodes = {}) const {
    return (*this)(ir::Sequence{std::move(nodes)});
  }

 private:
  ir::Names& names_;
  ir::Location location_;
};

/// The layout of each container in a function, but for those that two versions of some code define
/// with different layouts.
std::map<ir::Container, ir::Layout> layouts_of(const ir::Function& function);

/// The registers that `root` defines.
std::set<ir::Container> registers_in(const ir::NodePtr& root);

/// A run of `Let`s and `Store`s with `replacements` made, and new symbols for the `Let`s.
std::vector<ir::NodePtr> instantiate(const std::vector<ir::NodePtr>& blocks,
                                     sym::Substitution replacements, ir::Names& names);

/// Whether a `Break` under `node` goes to its end.
bool is_broken_from(const ir::NodePtr& node);

/// Whether a jump may skip the rest of a loop's body.
bool can_end_early(const ir::NodePtr& body);

/// The element or register that every path through `node` ends by setting.
std::optional<ir::Memlet> last_target(const ir::NodePtr& node);
/// Such a node, with those stores going to `target`.
ir::NodePtr with_last_target(const ir::NodePtr& node, const ir::Memlet& target);

/// `body` with each `Continue` of the loop `loop` replaced by `jump`.
ir::NodePtr with_continues_as(const ir::NodePtr& body, ir::NodeId loop, const ir::Node::Kind& jump);

}  // namespace levada::transform
