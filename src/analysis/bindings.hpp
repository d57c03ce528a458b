#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "ir/program.hpp"

// The part of alias analysis that reads nodes.
namespace levada::analysis {

/// `name` comes to point into the memory of `source`, or else into memory of its own. Besides the
/// containers, what each reference points at has a name.
struct Binding {
  ir::Container name;
  std::optional<ir::Container> source = std::nullopt;
};

class Binder {
 public:
  explicit Binder(const ir::NodePtr& body);

  /// The container that an `Alias` is a part of, or else `container` itself. Bindings use these.
  ir::Container root(ir::Container container) const;
  std::vector<Binding> bindings_in(const ir::Node& node) const;

 private:
  ir::Container target_of(ir::Container references) const;

  std::set<ir::Container> variables_;  ///< Single references that have no other name.
  /// Of each container, if every definition is an `Alias` of the same one.
  std::map<ir::Container, std::optional<ir::Container>> sources_;
};

}  // namespace levada::analysis
