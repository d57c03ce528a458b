#pragma once

#include <vector>

#include "transform/idioms/matrix_form.hpp"
#include "transform/nests/strides.hpp"

// The code that computes the sums of a panel ahead, and the code that then takes a sum's place.
namespace levada::transform::idioms {

/// Whether a factor must be computed into a matrix of its own, since it is not one already.
bool needs_packing(const ir::Value& factor, const Axes& first, const Axes& second);

/// The number of iterations of a nest over `axes`.
ir::Expr size_of(const Axes& axes);

/// A nest of maps over `axes` around `block`.
ir::NodePtr nest_over(const Axes& axes, ir::NodePtr block, ir::Names& names);

/// Nodes that allocate `totals`, and fill it with the rectangular product `panel`.
std::vector<ir::NodePtr> compute_totals(const MatrixForm& panel, ir::Container totals,
                                        const Layouts& layouts, ir::Names& names);

/// Nodes that do what the store of `form.sum` does in its loops, given the totals of `panel`.
std::vector<ir::NodePtr> add_totals(const MatrixForm& form, const MatrixForm& panel,
                                    ir::Container totals, bool may_be_negative_zero,
                                    ir::Names& names);

}  // namespace levada::transform::idioms
