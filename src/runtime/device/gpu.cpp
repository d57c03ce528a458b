#include "runtime/device/gpu.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "runtime/fork.hpp"
#include "support/error.hpp"
#include "support/hash.hpp"

namespace levada::runtime::device {
namespace {

/// A long time loop must not queue without bound, or Ctrl-C would wait for all of it.
constexpr long kLongestQueue = 1024;

std::mutex opening;
const bool is_fork_safe = hold_across_fork<opening>();

}  // namespace

Traffic& traffic() {
  static Traffic counts;
  return counts;
}

Observer*& Observer::current() {
  thread_local Observer* observer = nullptr;
  return observer;
}

Gpu& Gpu::open(std::string_view target) {
  const std::size_t colon = std::min(target.find(':'), target.size());
  const std::optional<Dialect> dialect = dialect_named(target.substr(0, colon));
  int number = 0;
  if (!dialect ||
      (colon < target.size() &&
       std::from_chars(target.data() + colon + 1, target.end(), number).ec != std::errc{}) ||
      number < 0)
    throw DeviceError(fmt::format("there is no device {:?}", target));

  // Never destroyed: at exit, the drivers may be gone first.
  static auto& devices = *new std::map<std::pair<Dialect, int>, std::unique_ptr<Gpu>>;
  const std::lock_guard lock(opening);
  for (const auto& [key, other] : devices) {
    if (key.first == *dialect) other->require_same_process();
  }
  const std::pair key{*dialect, number};
  if (!devices.contains(key)) {
    devices.emplace(key, std::make_unique<Gpu>(dialect == Dialect::OpenCl
                                                   ? open_opencl(number)
                                                   : open_vendor_device(*dialect, number),
                                               number));
  }
  return *devices.at(key);
}

Gpu::Gpu(std::unique_ptr<Adapter> adapter, int number)
    : adapter_(std::move(adapter)), number_(number), process_(getpid()), pool_(*adapter_) {}

void Gpu::require_same_process() const {
  if (getpid() == process_) return;
  throw DeviceError(fmt::format(
      "{} cannot be used in a process that was forked after it was opened; start workers with "
      "multiprocessing's \"spawn\" or \"forkserver\" method",
      title(capabilities().dialect)));
}

Adapter::Kernel Gpu::kernel(std::string_view name, std::string_view text, Shape shape,
                            const BinaryStore& binaries) {
  const std::tuple variant{name, shape.team, shape.block, shape.shared_scratch};
  const std::lock_guard lock(mutex_);
  if (const auto found = kernels_.find(variant); found != kernels_.end()) {
    found->second.last_use = ++uses_;
    return found->second.kernel;
  }

  const Capabilities& device = capabilities();
  if (!device.has_float64 && text.find("double") != std::string_view::npos) {
    throw DeviceError(fmt::format(
        "{} has no float64, which this function needs: Python's floats and the sums of float32 "
        "arrays use it too",
        device.name));
  }
  const std::string source = source_for(device.dialect, shape, text);
  const std::string key = digest(
      {device.identity, fmt::to_string(fmt::join(compiler_options(device.dialect), " ")), source});
  Adapter::Kernel kernel = nullptr;
  observed(Activity::Build, 0, [&] {
    const std::optional<std::string> kept = binaries.find ? binaries.find(key) : std::nullopt;
    if (kept && (kernel = adapter_->load(*kept)) != nullptr) return;
    std::string binary;
    kernel = adapter_->build(source, binaries.store ? &binary : nullptr);
    ++traffic().kernels_built;
    if (!binary.empty()) binaries.store(key, binary);
  });
  kernels_.emplace(variant, Loaded{kernel, ++uses_});
  if (kernels_.size() > kMostKernels) {
    kernels_.erase(std::ranges::min_element(
        kernels_, {}, [](const auto& entry) { return entry.second.last_use; }));
  }
  return kernel;
}

void Gpu::upload(Place to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  observed(Activity::Copy, bytes, [&] { adapter_->upload(to, from, bytes); });
  traffic().bytes_to_device += static_cast<long>(bytes);
}

void Gpu::download(void* to, Place from, std::size_t bytes) {
  if (bytes == 0) return;
  observed(Activity::Copy, bytes, [&] { adapter_->download(to, from, bytes); });
  traffic().bytes_to_host += static_cast<long>(bytes);
}

void Gpu::launch(const Adapter::Kernel& kernel, const Grid& grid, std::span<const Handle> buffers,
                 std::span<const long> words) {
  observed(Activity::Kernel, 0, [&] { adapter_->launch(kernel, grid, buffers, words); });
  if (++traffic().launches % kLongestQueue == 0)
    observed(Activity::Wait, 0, [&] { adapter_->finish(); });
}

bool Gpu::has_blas() {
  std::call_once(blas_is_sought_,
                 [&] { observed(Activity::Build, 0, [&] { adapter_->has_blas(); }); });
  return adapter_->has_blas();
}

bool Gpu::multiply(const Gemm& call) {
  if (!has_blas()) return false;
  observed(Activity::Kernel, 0, [&] { adapter_->multiply(call); });
  ++traffic().library_calls;
  return true;
}

bool Gpu::dot(int length, Place x, int x_step, Place y, int y_step, double& sum) {
  if (!has_blas()) return false;
  observed(Activity::Kernel, 0, [&] { sum = adapter_->dot(length, x, x_step, y, y_step); });
  ++traffic().library_calls;
  return true;
}

}  // namespace levada::runtime::device
