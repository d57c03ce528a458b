#pragma once

#include "sparse/operands.hpp"

namespace levada::sparse {

/// Multiplies on the runtime's threads, with a kernel that is generated for the block shape and the
/// count of columns. The type is not `Float16`. Any thread may call, also within a parallel loop.
///
/// Gives false if the matrix is malformed, and Y then holds anything. Nothing is read out of
/// bounds. Throws `Refusal` if there is no C compiler, and `std::bad_alloc`.
bool multiply_on_host(const Blocks& matrix, const Operands& operands, bool uses_disk_cache = true);

}  // namespace levada::sparse
