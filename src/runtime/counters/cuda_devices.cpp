#include "runtime/counters/cuda_devices.hpp"

#include <fmt/core.h>

#include "runtime/counters/catalog.hpp"
#include "runtime/counters/cupti.hpp"
#include "runtime/device/library.hpp"

namespace levada::runtime::counters {
namespace {

#define LEVADA_DECLARE(name, result, parameters) result(*name) parameters = nullptr;
#define LEVADA_FIND(name, result, parameters) library.find(#name, name);

struct Driver {
  Driver() try {
    const device::Library library{"libcuda.so.1"};
    if (!library) throw Unavailable("this machine has no CUDA driver");
    LEVADA_CUPTI_DRIVER_FUNCTIONS(LEVADA_FIND)
  } catch (const DeviceError& error) {
    throw Unavailable(error.what());
  }
  LEVADA_CUPTI_DRIVER_FUNCTIONS(LEVADA_DECLARE)
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

void check(int status, const char* failure) {
  if (status != 0) throw Unavailable(fmt::format("{} (CUDA error {})", failure, status));
}

std::vector<std::string> name_chips() {
  int count = 0;
  check(driver().cuInit(0), "the CUDA driver finds no usable GPU");
  check(driver().cuDeviceGetCount(&count), "the CUDA driver cannot count its devices");
  // Without this, asking for a chip's name crashes.
  cupti::call(cupti::Initialize{});
  std::vector<std::string> chips(count);
  for (std::size_t number = 0; number < chips.size(); ++number)
    chips[number] = cupti::call(cupti::NameChip{.deviceIndex = number}).pChipName;
  return chips;
}

}  // namespace

const std::vector<std::string>& installed_chips() {
  static const auto& chips = *new std::vector(name_chips());
  return chips;
}

int device_of(const MetricName& name) {
  const std::vector<std::string>& chips = installed_chips();
  const int count = static_cast<int>(chips.size());
  if (name.device) {
    if (*name.device < count) return *name.device;
    throw Unavailable(
        fmt::format("there is no CUDA device {}: the driver finds {}", *name.device, count));
  }
  for (int number = 0; number < count; ++number) {
    try {
      if (Catalog::of(chips[number]).find(name)) return number;
    } catch (const cupti::Failure&) {
      if (count == 1) throw;  // Beside others, a chip that CUPTI refuses just has no metrics.
    }
  }
  throw Unavailable("no GPU of this machine has this metric");
}

void* primary_context(int device) {
  int handle = 0;
  void* context = nullptr;
  check(driver().cuDeviceGet(&handle, device), "cannot open the device");
  check(driver().cuDevicePrimaryCtxRetain(&context, handle), "cannot open the device");
  return context;
}

CurrentContext::CurrentContext(void* context) : pop_(driver().cuCtxPopCurrent_v2) {
  check(driver().cuCtxPushCurrent_v2(context), "cannot enter the device's context");
}

CurrentContext::~CurrentContext() {
  void* popped = nullptr;
  pop_(&popped);
}

}  // namespace levada::runtime::counters
