#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "driver/executable.hpp"
#include "driver/tuning/database.hpp"
#include "machine/cpu.hpp"
#include "runtime/threads.hpp"

namespace levada::driver {
namespace {

/// Such as "AMD EPYC 9B45 (26/2)". The feature flags are left out, since they change with the
/// version of the kernel. The numbers tell apart models that a virtual machine gives one name.
std::string processor_model() {
  std::string name = "processor";
  std::vector<std::string> numbers;
  std::istringstream lines(machine::cpu_identity());
  for (std::string line; std::getline(lines, line);) {
    const std::string field = line.substr(0, line.find_first_of("\t:"));
    const std::size_t start = line.find_first_not_of(": ", line.find(':'));
    if (start == std::string::npos) continue;
    if (field == "model name") {
      name = line.substr(start);
    } else if (field != "vendor_id" && field != "flags" && field != "Features") {
      numbers.push_back(line.substr(start));
    }
  }
  return fmt::format("{} ({})", name, fmt::join(numbers, "/"));
}

}  // namespace

int size_class(double bytes) {
  if (!(bytes > 1)) return 0;
  return static_cast<int>(std::min<double>(std::round(std::log2(bytes)), kLargestSizeClass));
}

std::string machine_key(std::string_view target) {
  if (target == kCpu) {
    const int threads = runtime::thread_count();
    return fmt::format("{}, {}-bit vectors, {} thread{}", processor_model(),
                       8 * machine::vector_bytes(), threads, threads == 1 ? "" : "s");
  }
  const auto& device = runtime::device::Gpu::open(target).capabilities();
  return fmt::format("{} through {}, {} multiprocessors", device.name, title(device.dialect),
                     device.multiprocessors);
}

}  // namespace levada::driver
