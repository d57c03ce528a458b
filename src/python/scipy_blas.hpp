#pragma once

#include "runtime/blas.hpp"

namespace levada::python {

/// SciPy's BLAS, loaded on first need. Call it from any thread, without the GIL. Throws
/// `nanobind::python_error`.
const runtime::Blas& scipy_blas();

}  // namespace levada::python
