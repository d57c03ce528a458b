// The peer of `np.array_equal` in gpu_kernels.py.
#include <thrust/equal.h>
#include <thrust/execution_policy.h>

extern "C" int are_equal(const int* a, const int* b, long count) {
  return thrust::equal(thrust::device, a, a + count, b);
}
