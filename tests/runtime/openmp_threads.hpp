#pragma once

#include "runtime/openmp.hpp"
#include "runtime/symbols.hpp"

namespace levada::runtime {

/// Sets the size of the pool from outside, as threadpoolctl does.
inline void set_openmp_threads(int count) {
  void (*set)(int) = nullptr;
  find_function(library_of(openmp()->team_size), "omp_set_num_threads", set);
  set(count);
}

}  // namespace levada::runtime
