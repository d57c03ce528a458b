#pragma once

#include "runtime/abi.h"

namespace levada::runtime::native {

/// Runs a program, on the team if this thread has claimed it. Real and integer products go to
/// Levada's own kernels, and others fail with LEVADA_HOST_ERROR.
int call(levada_function* entry, const levada_cell* arguments, levada_cell* results);

}  // namespace levada::runtime::native
