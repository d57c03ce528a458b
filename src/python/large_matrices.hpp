#pragma once

#include <string_view>

#include "python/small_matrices.hpp"

namespace levada::python {

/// As `small_kernel`, for matrices that are large enough to share out among Levada's threads.
MatrixKernel* large_kernel(std::string_view gufunc, bool is_complex, long order);

}  // namespace levada::python
