// What the libraries that `levada compile` makes need of the runtime.

#include "runtime/buffers.hpp"
#include "runtime/native/call.hpp"
#include "runtime/native/team.hpp"
#include "runtime/pairwise_sum.hpp"

using namespace levada::runtime;

extern "C" {

int levada_standalone_run(levada_function* entry, const levada_cell* arguments,
                          levada_cell* results) {
  const native::TeamClaim claim(true);
  return native::call(entry, arguments, results);
}

void levada_standalone_release(levada_owner owner) { release(owner); }

float levada_standalone_sum_float32(const float* data, long count, long stride) {
  return pairwise_sum(data, count, stride);
}

double levada_standalone_sum_float64(const double* data, long count, long stride) {
  return pairwise_sum(data, count, stride);
}
}
