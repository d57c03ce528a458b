#pragma once

#include "runtime/abi.h"

namespace levada::runtime::native {

/// Runs a program, on the team if this thread has claimed it. Where the runtime has its kernels,
/// real and integer products go to them. Others fail with LEVADA_HOST_ERROR.
int call(levada_function* entry, const levada_cell* arguments, levada_cell* results);

}  // namespace levada::runtime::native
