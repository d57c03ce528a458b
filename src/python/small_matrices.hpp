#pragma once

#include <string_view>

namespace levada::python {

/// Does the work of one of NumPy's linalg gufuncs for one matrix, given the operands' addresses and
/// the loop's core extents and steps. Returns false, and leaves the matrix to LAPACK, if it is
/// nearly singular or badly scaled: there, whether NumPy raises depends on LAPACK's own rounding.
using MatrixKernel = bool(char* const* operands, const long* extents, const long* steps);

/// Null if there is none for this gufunc or order.
MatrixKernel* small_kernel(std::string_view gufunc, bool is_complex, long order);

}  // namespace levada::python
