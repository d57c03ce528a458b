#pragma once

#include "runtime/abi.h"

namespace levada::runtime {

/// How many threads a parallel loop would get if this thread began one now.
int thread_count();

/// See `levada_runtime`. If `chunks` is given, every chunk runs, even an empty one, except that
/// those after a failed one may not. If it is 0, thread t gets piece t, and no piece is empty.
int parallel_for(const levada_runtime* runtime, levada_body* body, void* captured, long begin,
                 long end, long chunks, levada_cell* failure) noexcept;

int stack_is_low() noexcept;

}  // namespace levada::runtime
