#pragma once

#include "runtime/abi.h"

namespace levada::sparse {

/// `multiply_on_host`, with the arguments and the status of `levada_runtime::sparse_product`.
int multiply_for_compiled_code(long count, const levada_matrix& result,
                               const levada_sparse_matrix& left, const levada_matrix& right,
                               bool uses_disk_cache);

}  // namespace levada::sparse
