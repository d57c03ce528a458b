#pragma once

#include <functional>
#include <vector>

#include "ir/program.hpp"

namespace levada::driver {

/// Makes the nodes that the driver adds to a program. They have no source line, which keeps them
/// out of fingerprints and recipes.
class Scaffold {
 public:
  explicit Scaffold(ir::Names& names) : names_(names) {}

  ir::Names& names() const { return names_; }
  ir::NodePtr node(ir::Node::Kind kind) const {
    return make_node(names_.node(), {}, std::move(kind));
  }
  ir::NodePtr block(ir::Block::Sink sink) const { return node(ir::Block{std::move(sink)}); }
  ir::NodePtr sequence(std::vector<ir::NodePtr> nodes) const {
    return node(ir::Sequence{std::move(nodes)});
  }
  ir::NodePtr store(ir::Memlet target, ir::Value value) const {
    return block(ir::Store{std::move(target), std::move(value), std::nullopt});
  }
  ir::NodePtr for_each_element(
      const ir::Layout& layout,
      const std::function<ir::NodePtr(const std::vector<ir::Expr>&)>& at) const;

 private:
  ir::Names& names_;
};

/// Rewrites `root` and everything under it, children first.
ir::NodePtr replace_nodes(const ir::NodePtr& root,
                          const std::function<ir::NodePtr(const ir::NodePtr&)>& replace);

inline ir::Memlet first_element(ir::Container container, std::size_t rank) {
  return {container, std::vector<ir::Expr>(rank)};
}

}  // namespace levada::driver
