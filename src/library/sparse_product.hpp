#pragma once

#include <vector>

#include "ir/program.hpp"

// A `SparseProduct` in plain loops. The test of its pattern is apart from its arithmetic, so that
// one test can serve many products.
namespace levada::library {

/// Nodes that define the `Int64` symbol `verdict`, as zero if the pattern is well-formed. They read
/// nothing out of bounds, and cannot fail.
std::vector<ir::NodePtr> examine_pattern(const ir::Node& node, ir::Symbol verdict,
                                         ir::Names& names);

enum class SparseLoops : std::uint8_t {
  ByRows,        ///< The innermost loop runs along a row of the result, as vectors want.
  ByElements,    ///< Each element is summed in a register, a term at a time.
  AsReductions,  ///< The same, but a team of threads may share the sum.
};

/// Nodes that fail unless `verdict` is zero, and then multiply. Each element gets its terms in the
/// order in which they are stored, as in SciPy. A transposed product is a scatter in any form.
std::vector<ir::NodePtr> expand_sparse_product(const ir::Node& node, ir::Symbol verdict,
                                               SparseLoops form, ir::Names& names);

}  // namespace levada::library
