#pragma once

#include "runtime/abi.h"

namespace levada::runtime {

/// The threads of one call, once it has run so many loops that they had better stay together.
struct HeldTeam {
  struct Region;

  HeldTeam() = default;
  HeldTeam(const HeldTeam&) = delete;
  HeldTeam& operator=(const HeldTeam&) = delete;
  ~HeldTeam() { dismiss(); }
  /// Must come before code that may start threads or fork. Within a parallel loop it does nothing.
  void dismiss();

  int loops = 0;  ///< Since the last dismissal.
  Region* region = nullptr;
  int threads = 0;  ///< Those that the region was made for.
};

/// How many threads a parallel loop would get if this thread began one now.
int thread_count();

/// See `levada_runtime`. If `chunks` is given, every chunk runs, even an empty one, except that
/// those after a failed one may not. If it is 0, there is a piece for each thread, and none is
/// empty. After stalls, short loops run on this thread alone for a while.
int parallel_for(const levada_runtime* runtime, levada_body* body, void* captured, long begin,
                 long end, long chunks, levada_cell* failure) noexcept;

bool is_in_parallel_loop() noexcept;
/// The most threads that any loop begun by this thread has had, since it last asked.
int take_widest_team() noexcept;

}  // namespace levada::runtime
