#pragma once

#include "runtime/blas.hpp"
#include "runtime/factorize.hpp"

namespace levada::python {

/// SciPy's BLAS, loaded on first need. Call it from any thread, without the GIL. Throws
/// `nanobind::python_error`.
const runtime::Blas& scipy_blas();
/// Likewise, its routines for float64 or for complex128.
const runtime::Lapack& scipy_lapack(bool is_complex);

}  // namespace levada::python
