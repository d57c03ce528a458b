#pragma once

#include "runtime/abi.h"
#include "runtime/kernels/kernels.hpp"

namespace levada::runtime {

/// See `levada_runtime`. The result is cut into tiles that depend on the sizes alone, so it does
/// not change with the number of threads.
int product(const levada_runtime* runtime, int type, long m, long n, long k,
            const levada_matrix* result, const levada_matrix* left, const levada_matrix* right);

/// For floats of this size. `LEVADA_BY_OWN_KERNELS` takes such a right factor as it lies.
kernels::PanelShape panel_shape(int bytes);

}  // namespace levada::runtime
