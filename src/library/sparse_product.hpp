#pragma once

#include <optional>
#include <vector>

#include "ir/program.hpp"

// A `SparseProduct` in plain loops. The test of its pattern may be apart from its arithmetic, so
// that one test can serve many products.
namespace levada::library {

/// Nodes that define the `Int64` symbol `verdict`, as zero if the pattern is well-formed. They read
/// nothing out of bounds, and cannot fail.
std::vector<ir::NodePtr> examine_pattern(const ir::Node& node, ir::Symbol verdict,
                                         ir::Names& names);

enum class SparseLoops : std::uint8_t {
  ForThreads,  ///< An iteration makes a row of the result, a term at a time.
  ForTeams,    ///< An iteration makes an element, by a reduction.
};

/// Nodes that fail unless `verdict` is zero, and then multiply. Without a verdict, they check the
/// pattern as they go. Each element gets its terms in the order in which they are stored, as in
/// SciPy. A transposed product is a scatter in either form.
std::vector<ir::NodePtr> expand_sparse_product(const ir::Node& node,
                                               std::optional<ir::Symbol> verdict, SparseLoops form,
                                               ir::Names& names);

}  // namespace levada::library
