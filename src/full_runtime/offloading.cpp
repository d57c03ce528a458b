#include "full_runtime/offloading.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "full_runtime/running.hpp"
#include "full_runtime/stage.hpp"
#include "full_runtime/warning.hpp"
#include "runtime/buffers.hpp"
#include "runtime/device/exactness.hpp"
#include "runtime/device/session.hpp"
#include "support/error.hpp"

namespace levada::full_runtime {
namespace {

using runtime::device::Gpu;

/// A driver's own exit handlers may have run.
std::atomic<bool> is_exiting = false;

Gpu* open_device(const std::string& target) try {
  static const pid_t first_to_ask = getpid();
  if (getpid() != first_to_ask) throw DeviceError("the process was forked after it used a device");
  Gpu& gpu = Gpu::open(target);
  [[maybe_unused]] static const int watches_exit = std::atexit([] { is_exiting = true; });
  return &gpu;
} catch (const DeviceError& error) {
  warn(fmt::format("loops run on the CPU, and not on {}: {}", target, error.what()));
  return nullptr;
}

/// A device rounds to nearest and keeps subnormal numbers, whatever the calling thread does.
bool has_usual_float_modes(const driver::NestManifest& nest) {
  constexpr unsigned kRounding = 0x6000;
  constexpr unsigned kFlushing = 0x8040;
  return (__builtin_ia32_stmxcsr() & (nest.is_exact ? kRounding | kFlushing : kRounding)) == 0;
}

/// The device takes and gives whole stretches of memory, and may fail halfway. So it works on
/// copies of what is written, and of what may not all be readable.
std::optional<int> run_staged(const Call& call) {
  const driver::NestManifest& nest = call.nest.manifest;
  Stage stage(nest, call.arguments, [](const driver::NestArray& array, bool may_have_holes) {
    return array.is_written || may_have_holes;
  });
  for (std::size_t number = 0; number < nest.arrays.size(); ++number)
    stage.arguments()[nest.arrays[number].cell].reference.owner = runtime::input_owner(number);
  const std::optional<int> status =
      run_on_side({call.nest, stage.arguments().data(), call.results}, true);
  if (status.value_or(LEVADA_DECLINED) < 0) return std::nullopt;
  stage.write_back();
  return status;
}

}  // namespace

std::optional<int> run_offloaded(const Call& call) {
  const driver::NestManifest& nest = call.nest.manifest;
  if (call.nest.has_left_device || is_exiting || !has_usual_float_modes(nest) ||
      std::ranges::none_of(nest.versions, &driver::NestVersion::is_for_device))
    return std::nullopt;
  try {
    // Before the arrays are copied, and before the device is opened.
    if (work_of(call) < runtime::device::offload_threshold()) return std::nullopt;
    if (Gpu* gpu = open_device(nest.target)) {
      if (nest.is_exact && nest.has_float32 && !runtime::device::has_exact_float32(gpu->adapter()))
        throw DeviceError("the device's float32 arithmetic is not exact, and the loop's must be");
      return run_staged(call);
    }
  } catch (const std::exception& error) {
    warn(fmt::format("{}: the loop runs on the CPU from now on: {}", nest.place, error.what()));
  }
  call.nest.has_left_device = true;
  return std::nullopt;
}

}  // namespace levada::full_runtime
