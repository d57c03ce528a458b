#include "runtime/host.hpp"

#include "runtime/buffers.hpp"
#include "runtime/product.hpp"
#include "runtime/profile/recorder.hpp"
#include "runtime/stack.hpp"
#include "runtime/threads.hpp"

namespace levada::runtime {
namespace {

int host_product(const levada_runtime* runtime, int type, long m, long n, long k,
                 const levada_matrix* result, const levada_matrix* left,
                 const levada_matrix* right) {
  Host& host = host_of(runtime);
  host.team.dismiss();
  if (host.prefers_own_kernels) type |= LEVADA_BY_OWN_KERNELS;
  return product(runtime, type, m, n, k, result, left, right);
}

}  // namespace

levada_runtime make_runtime(Host& host, const volatile int& signalled) {
  return {
      .allocate = allocate,
      .retain = retain,
      .release = release,
      .parallel_for = parallel_for,
      .holds_team = &host.team.loops,
      .dismiss_team = [](const levada_runtime* self) { host_of(self).team.dismiss(); },
      .product = host_product,
      .signalled = &signalled,
      .interrupted = [](const levada_runtime* self) -> int {
        host_of(self).team.dismiss();
        return host_of(self).interrupted();
      },
      .stack_is_low = stack_is_low,
      .host = &host,
      .device = nullptr,
      .enter_region = nullptr,
      .leave_region = nullptr,
      .sparse_product = [](const levada_runtime* self, long count, const levada_matrix* result,
                           const levada_sparse_matrix* left, const levada_matrix* right) -> int {
        host_of(self).team.dismiss();
        return host_of(self).sparse_product(count, *result, *left, *right);
      },
  };
}

void record_regions(levada_runtime& runtime, profile::Recorder& recorder) {
  host_of(&runtime).recorder = &recorder;
  runtime.product = [](const levada_runtime* self, int type, long m, long n, long k,
                       const levada_matrix* result, const levada_matrix* left,
                       const levada_matrix* right) {
    // Of a matrix times its transpose, only one triangle is computed.
    if (type < LEVADA_INT32 && !host_of(self).prefers_own_kernels && m == n &&
        left->data == right->data && left->row_stride == right->column_stride &&
        left->column_stride == right->row_stride)
      host_of(self).recorder->spare_flops(m * (m - 1) * k * (type >= LEVADA_COMPLEX64 ? 4 : 1),
                                          type == LEVADA_FLOAT32 || type == LEVADA_COMPLEX64);
    return host_product(self, type, m, n, k, result, left, right);
  };
  runtime.enter_region = [](const levada_runtime* self, int site) {
    if (!is_in_parallel_loop()) host_of(self).recorder->enter(site);
  };
  runtime.leave_region = [](const levada_runtime* self, int buffers, const long* counts) {
    if (!is_in_parallel_loop()) host_of(self).recorder->leave(profile::work_from(buffers, counts));
  };
}

}  // namespace levada::runtime
