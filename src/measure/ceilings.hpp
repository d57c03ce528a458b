#pragma once

#include <string_view>

// Each function measures one limit of the hardware anew, as the best of several kernels and runs.
// Rates are bytes or flops in a second. Bytes that are read and bytes that are written both count.
namespace levada::measure {

struct Rate {
  double value;
  /// If not, other work took the processors, and the limit is higher.
  bool is_undisturbed = true;
};

/// Over a working set of `bytes`, which the threads share out. Unless `is_memory`, the kernels go
/// back and forth, and so get all that the caches can give.
Rate host_bandwidth(long bytes, int threads, bool is_memory, bool only_reads);
Rate host_flops(bool is_single, int threads);

Rate device_bandwidth(std::string_view target, long bytes, bool only_reads);
/// With the vendor's GEMM among the kernels, since that may have tensor cores.
Rate device_flops(std::string_view target, bool is_single);
/// Between the host's ordinary memory and the device, in the faster direction.
Rate bus_bandwidth(std::string_view target);

}  // namespace levada::measure
