#pragma once

#include "sparse/operands.hpp"

// Passes over dense operands in the host's memory, on the runtime's threads.
namespace levada::sparse {

/// Copies `from` into rows that lie `stride` apart, as the result type of `type`.
void pack(Type type, const Dense& from, long rows, long count, void* to, long stride);

/// `Y = beta Y`, where a zero overwrites NaNs too. `type` is Y's.
void scale(Type type, const Dense& y, long rows, long count, std::complex<double> beta);

}  // namespace levada::sparse
