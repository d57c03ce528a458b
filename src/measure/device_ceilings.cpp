#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "measure/ceilings.hpp"
#include "runtime/abi.h"
#include "runtime/device/gpu.hpp"

namespace levada::measure {
namespace {

using namespace runtime::device;

// Each thread has one pack in each half of the memory.
constexpr std::string_view kStreaming = R"(
typedef struct LV_ALIGNED(16) { long low, high; } pack;
LV_KERNEL(LV_BLOCK) kernel_main(LV_GLOBAL pack* memory, long gap) {
  LV_GLOBAL pack* first = memory + LV_ITEM(0);
  pack x = first[0];
#if KERNEL == 1
  first[gap] = x;
#else
  pack y = first[gap];
  if (KERNEL == 2 || (x.low ^ x.high ^ y.low ^ y.high) == 1) first[0] = y, first[gap] = x;
#endif
}
)";
/// What each kernel moves, in sizes of its memory: read, copy, and in place.
constexpr double kTraffic[] = {1, 1, 2};

constexpr std::string_view kArithmetic = R"(
LV_KERNEL(LV_BLOCK) kernel_main(LV_GLOBAL TYPE* memory, long unused) {
  TYPE x[CHAINS], factor = memory[LV_RANK], sum = 0;
  _Pragma("unroll") for (int k = 0; k < CHAINS; ++k) x[k] = k;
  _Pragma("unroll") for (int round = 0; round < ROUNDS; ++round) {
    _Pragma("unroll") for (int k = 0; k < CHAINS; ++k) x[k] = fma(x[k], factor, factor);
  }
  _Pragma("unroll") for (int k = 0; k < CHAINS; ++k) sum += x[k];
  memory[LV_BLOCK + LV_ITEM(0)] = sum;
}
)";
constexpr int kChains = 8;
constexpr int kRounds = 128;

constexpr std::size_t kBlock = Shape{}.block;
constexpr double kLeastSeconds = 0.002;
constexpr int kRuns = 3;

/// How many times in a second the device can do what `queue` gives it.
double best_rate(Gpu& gpu, const std::function<void()>& queue) {
  Adapter& adapter = gpu.adapter();
  const auto seconds_of = [&](int repeats) {
    const auto forget = [&](Adapter::Mark mark) { adapter.forget(mark); };
    const std::unique_ptr<void, decltype(forget)> start(adapter.mark(), forget);
    for (int n = 0; n < repeats; ++n) queue();
    const std::unique_ptr<void, decltype(forget)> end(adapter.mark(), forget);
    return adapter.seconds_between(start.get(), end.get());
  };
  seconds_of(1);  // a driver may compile at the first launch
  int repeats = 1;
  double least = 0;
  while ((least = seconds_of(repeats)) < kLeastSeconds && repeats < 1024) repeats *= 4;
  for (int run = 0; run < kRuns; ++run) least = std::min(least, seconds_of(repeats));
  return repeats / least;
}

Pool::Memory zeros(Gpu& gpu, std::size_t bytes) {
  Pool::Memory memory = gpu.allocate(bytes);
  gpu.adapter().fill(memory->handle, 0, bytes);
  return memory;
}

double launches_in_a_second(Gpu& gpu, const std::string& text, std::size_t blocks, Handle memory) {
  const Adapter::Kernel kernel = gpu.kernel(text, text, {}, {});
  const auto threads = static_cast<long>(blocks * kBlock);
  return best_rate(gpu, [&] {
    gpu.adapter().launch(kernel, {{blocks, 1, 1}, {kBlock, 1, 1}}, {&memory, 1}, {&threads, 1});
  });
}

}  // namespace

Rate device_bandwidth(std::string_view target, long bytes, bool only_reads) {
  constexpr std::size_t kBlockBytes = kBlock * 2 * 16;
  Gpu& gpu = Gpu::open(target);
  const std::size_t blocks = std::max<std::size_t>(
      std::min<std::size_t>(bytes, gpu.capabilities().memory_bytes / 8) / kBlockBytes, 1);
  const Pool::Memory memory = zeros(gpu, blocks * kBlockBytes);
  double best = 0;
  for (std::size_t n = 0; n < (only_reads ? 1 : std::size(kTraffic)); ++n) {
    const std::string text = fmt::format("#define KERNEL {}\n{}", n, kStreaming);
    best = std::max(best, kTraffic[n] * launches_in_a_second(gpu, text, blocks, memory->handle));
  }
  return {best * static_cast<double>(blocks * kBlockBytes)};
}

Rate device_flops(std::string_view target, bool is_single) {
  constexpr int kOrder = 4096;
  Gpu& gpu = Gpu::open(target);
  const std::size_t item_bytes = is_single ? 4 : 8;
  const std::size_t blocks = 512UL * gpu.capabilities().multiprocessors;
  const std::string text =
      fmt::format("#define TYPE {}\n#define CHAINS {}\n#define ROUNDS {}\n{}",
                  is_single ? "float" : "double", kChains, kRounds, kArithmetic);
  const Pool::Memory memory = zeros(gpu, (blocks + 1) * kBlock * item_bytes);
  const double plain = 2.0 * kChains * kRounds * static_cast<double>(blocks * kBlock) *
                       launches_in_a_second(gpu, text, blocks, memory->handle);
  if (!gpu.adapter().has_blas()) return {plain};

  const std::size_t bytes = item_bytes * kOrder * kOrder;
  const Pool::Memory matrices = zeros(gpu, 2 * bytes);
  const Gemm::Matrix factor{{matrices->handle, bytes}, kOrder, 0};
  const Gemm call{is_single ? LEVADA_FLOAT32 : LEVADA_FLOAT64,
                  false,
                  1,
                  kOrder,
                  kOrder,
                  kOrder,
                  {{matrices->handle}, kOrder, 0},
                  factor,
                  factor};
  return {std::max(plain, 2.0 * kOrder * kOrder * kOrder *
                              best_rate(gpu, [&] { gpu.adapter().multiply(call); }))};
}

Rate bus_bandwidth(std::string_view target) {
  constexpr std::size_t kMostBytes = 64 << 20;
  Gpu& gpu = Gpu::open(target);
  std::vector<char> host(kMostBytes);
  const Pool::Memory memory = zeros(gpu, kMostBytes);
  double best = 0;
  for (std::size_t bytes = kMostBytes; bytes >= 256 << 10; bytes /= 4) {
    const double up =
        best_rate(gpu, [&] { gpu.adapter().upload({memory->handle}, host.data(), bytes); });
    const double down =
        best_rate(gpu, [&] { gpu.adapter().download(host.data(), {memory->handle}, bytes); });
    best = std::max(best, std::max(up, down) * static_cast<double>(bytes));
  }
  return {best};
}

}  // namespace levada::measure
