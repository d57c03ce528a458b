#pragma once

#include "analysis/aliasing.hpp"
#include "ir/program.hpp"
#include "symbolic/facts.hpp"

namespace levada::transform::dense {

/// A plain nest without `Let`s and `Reduce`s, so that its stores can be moved one by one. A name is
/// written out where it is used, or else becomes a register. A register that ends up in an array's
/// element lives there all along. Each index counts as its subscripts do, so that `x[i:]` and
/// `range(i, n)` look alike. Null if a subscript depends on data.
ir::NodePtr in_plain_form(const ir::NodePtr& nest, const sym::Facts& facts,
                          const analysis::Aliasing& aliasing, ir::Names& names);

}  // namespace levada::transform::dense
