#pragma once

#include <string>

namespace levada::runtime {

/// The entry points that GNU's, LLVM's and Intel's OpenMP libraries have in common.
struct OpenMp {
  void (*parallel)(void (*body)(void*), void* data, unsigned threads, unsigned flags);
  /// The two halves of `parallel`. The calling thread does not run `body`.
  void (*start)(void (*body)(void*), void* data, unsigned threads);
  void (*end)();
  int (*max_threads)();
  int (*thread_limit)();  ///< OMP_THREAD_LIMIT, which `max_threads` may exceed.
  int (*team_size)();
  int (*thread_number)();
  /// Ends the calling thread's workers. Null before OpenMP 5.
  int (*pause)(int kind);
};

/// The library that the process loaded last before the first need, or else libgomp. Null if there
/// is none, or in a forked child whose library still counts on the parent's threads.
const OpenMp* openmp();
/// Its file, or an empty string.
std::string openmp_path();

/// Chooses the library that a loaded shared object uses, unless the choice has been made.
void prefer_openmp_of(const std::string& path);

/// Stops the calling thread's idle workers from spinning, before another pool needs their cores.
void rest_workers();

/// Loads libgomp if the process has no OpenMP library, since threadpoolctl can limit only those
/// that are loaded. It chooses none: one that is loaded later still takes its place.
void preload_openmp();

}  // namespace levada::runtime
