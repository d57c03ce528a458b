#pragma once

#include <map>

#include "ir/node.hpp"
#include "transform/nests/ranges.hpp"

// What decides whether the iterations of a parallel loop run in lanes.
namespace levada::transform {

bool has_loop(const ir::NodePtr& node);
/// Whether `node` is a loop that is over before lanes have paid for their setup.
bool is_brief(const ir::Node& node);

/// What the body of a parallel loop holds.
struct Survey {
  int nodes = 0;
  std::map<ir::Container, ir::Layout> arrays;  ///< Those that it allocates.
  bool is_possible = true;
  bool has_long_loop = false;
  bool has_jumps = false;
  bool has_sized_array = false;
  // Of what lies in its loops.
  bool suits_vectors = true;
  bool has_branches = false;
  bool writes_floats = false;
};

Survey survey_of(const ir::Loop& loop, const std::map<ir::Container, ir::Layout>& layouts);

}  // namespace levada::transform
