#pragma once

#include <vector>

#include "ir/program.hpp"

namespace levada::transform {

/// The axes of a dense layout from slowest to fastest.
std::vector<int> axis_order(const ir::Layout& layout);

/// Moves each array that one loop alone uses, a slice for each iteration, into that loop as that
/// slice. An array that is down to one element becomes a register.
std::vector<ir::NodePtr> contract_temporaries(std::vector<ir::NodePtr> nodes, ir::Names& names);

}  // namespace levada::transform
