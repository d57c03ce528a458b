#pragma once

#include "analysis/aliasing.hpp"
#include "transform/nests/strides.hpp"

namespace levada::transform {

/// Whether an iteration of an innermost loop may come back to an element that it has written, by
/// other subscripts, in a way that vectors would get wrong. `facts` hold before the loop.
///
/// gcc merges the strided accesses to neighboring elements into one, which moves them past others.
/// Under `omp simd` it takes what it cannot analyze to be apart, even within one iteration.
bool has_hidden_dependence(const ir::Loop& loop, const analysis::Aliasing& aliasing,
                           const Layouts& layouts, sym::Facts facts);

}  // namespace levada::transform
