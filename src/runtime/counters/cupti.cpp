#include "runtime/counters/cupti.hpp"

#include <fmt/core.h>

#include "runtime/device/library.hpp"

namespace levada::runtime::counters::cupti {
namespace {

const char* meaning_of(int status) {
  switch (status) {
    case kOutOfMemory:
      return "there is too little memory for the counters, or for the copy that a replay restores";
    case kBusy:
      return "the GPU's counters are busy: another profiler or a monitor such as DCGM has them";
    case kNotSupported:
      return "this CUPTI does not support the chip or its driver";
    case kVirtual:
      return "this virtual GPU has no counters";
    case kNoPermission:
      return "no permission: the driver keeps the GPU's counters for administrators. Run as root, "
             "with CAP_SYS_ADMIN or (from driver R565) CAP_PERFMON, or load the driver with "
             "NVreg_RestrictProfilingToAdminUsers=0";
    case kOldToolAttached:
    case kToolAttached:
      return "another profiling tool is attached to this process";
    case kVirtualWithoutPermission:
      return "the host of this virtual GPU has not enabled profiling";
    case kConfidential:
      return "a GPU in confidential computing mode has no counters";
    case kMiningCard:
      return "a mining processor (CMP) has no counters";
    case kMig:
      return "counters cannot be read on this MIG instance";
    case kSli:
      return "counters cannot be read while SLI is on";
    case kWsl:
      return "counters cannot be read under this version of WSL";
    case kUnknownChip:
      return "this CUPTI is older than the chip";
    default:
      return "CUPTI failed";
  }
}

/// Asking for the version does not start CUDA. The stub that linkers use refuses it.
bool has_driver() {
  const device::Library driver{"libcuda.so.1"};
  if (!driver.has("cuDriverGetVersion")) return false;
  int (*get_version)(int*) = nullptr;
  int version = 0;
  driver.find("cuDriverGetVersion", get_version);
  return get_version(&version) == 0;
}

}  // namespace

Failure::Failure(const char* function, int status)
    : Unavailable(fmt::format("{} (error {} from {})", meaning_of(status), status, function)),
      status_(status) {}

bool Failure::may_pass() const {
  return status_ == kBusy || status_ == kToolAttached || status_ == kOutOfMemory;
}

Function* function_named(const char* name) {
  // That of CUDA 12.8 lists no sub-metrics for a base.
  static const auto& library = *new device::Library{"libcupti.so.13"};
  // Without a driver, every call to that of CUDA 13.2 overflows the stack, even the one for its
  // version. So a function that 13.0 lacks tells them apart.
  static const bool would_crash =
      library.has("cuptiProfilerHostGetSinglePassSets") && !has_driver();
  if (would_crash)
    throw Unavailable("this CUPTI needs NVIDIA's driver. That of CUDA 13.0 works without one");
  Function* function = nullptr;
  try {
    library.required("CUPTI", "It comes with CUDA 13's toolkit; put its folder in LD_LIBRARY_PATH")
        .find(name, function);
  } catch (const DeviceError& error) {
    throw Unavailable(error.what());
  }
  return function;
}

std::vector<const char*> c_strings(std::span<const std::string> strings) {
  std::vector<const char*> pointers;
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

Host::Host(const std::string& chip, const Image& availability)
    : object_(call(OpenHost{.profilerType = kRangeProfiler,
                            .pChipName = chip.c_str(),
                            .pCounterAvailabilityImage =
                                availability.empty() ? nullptr : availability.data()})
                  .pHostObject) {}

Image Host::schedule(std::span<const std::string> metrics) {
  std::vector<const char*> names = c_strings(metrics);
  call(AddMetrics{
      .pHostObject = object_, .ppMetricNames = names.data(), .numMetrics = names.size()});
  Image image(call(SizeConfig{.pHostObject = object_}).configImageSize);
  call(GetConfig{
      .pHostObject = object_, .configImageSize = image.size(), .pConfigImage = image.data()});
  return image;
}

int passes_of(Image schedule) {
  return static_cast<int>(
      call(CountPasses{.configImageSize = schedule.size(), .pConfigImage = schedule.data()})
          .numOfPasses);
}

}  // namespace levada::runtime::counters::cupti
