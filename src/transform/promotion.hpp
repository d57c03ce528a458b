#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/aliasing.hpp"
#include "ir/program.hpp"
#include "symbolic/facts.hpp"

namespace levada::transform {

/// A loop that keeps an array element in a register, with the code that goes around it.
struct Promotion {
  std::vector<ir::NodePtr> before;
  ir::NodePtr loop;
  ir::NodePtr after;
};

/// Finds an element that an innermost loop writes again and again, and nothing else in the loop
/// touches under another name. The result may run only if the loop has an iteration.
std::optional<Promotion> promote_element(const ir::NodePtr& loop, const sym::Facts& facts,
                                         const analysis::Aliasing& aliasing,
                                         const std::map<ir::Container, ir::Layout>& layouts,
                                         ir::Names& names);

}  // namespace levada::transform
