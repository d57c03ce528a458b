#pragma once

#include <vector>

#include "ir/program.hpp"
#include "transform/nests/strides.hpp"

namespace levada::transform {

/// Keeps finished code, schedules and all, away from the passes that would reshape it. Meanwhile a
/// `Routine` stands in its place, with the same arrays and scalars.
class Shelf {
 public:
  /// The stand-in for `code`, a plain sequence that writes no outer register. `layouts` has each of
  /// its outer arrays.
  ir::NodePtr put(const ir::NodePtr& code, const Layouts& layouts, ir::Names& names);
  /// `body` with the code for each stand-in. Code that ends up on a thread starts no more threads.
  ir::NodePtr restored(const ir::NodePtr& body, ir::Names& names) const;

 private:
  struct Item {
    ir::NodePtr code;
    std::vector<ir::Symbol> scalars;  ///< For the first arguments, and arrays for the others.
    std::vector<ir::ArrayParameter> arrays;
  };

  ir::NodePtr restored(const ir::NodePtr& node, bool has_threads, ir::Names& names) const;

  std::vector<Item> items_;
};

}  // namespace levada::transform
