#include "machine/cpu.hpp"

#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string_view>

#include "machine/foreign.hpp"

namespace levada::machine {
namespace {

thread_local std::optional<Foreign> planned_for;

}  // namespace

void plan_for(const std::optional<Foreign>& processor) { planned_for = processor; }

const std::optional<Foreign>& foreign() { return planned_for; }

std::string cpu_identity() {
  // The fields of x86, then those of Arm. The others change from core to core or with the clock.
  static constexpr std::array<std::string_view, 8> kFields = {
      "vendor_id", "cpu family",      "model",    "model name",
      "flags",     "CPU implementer", "CPU part", "Features"};
  static const std::string identity = [] {
    std::string text;
    std::ifstream file("/proc/cpuinfo");
    for (std::string line; std::getline(file, line) && !line.empty();) {
      const std::string field = line.substr(0, line.find_first_of("\t:"));
      if (std::ranges::find(kFields, field) != kFields.end()) text += line + '\n';
    }
    return text;
  }();
  return identity;
}

#if defined(__x86_64__)

int vector_bytes() {
  if (planned_for) return planned_for->vector_bytes;
  if (__builtin_cpu_supports("avx512f")) return 64;
  return __builtin_cpu_supports("avx2") ? 32 : 16;
}

bool has_fma() { return planned_for ? planned_for->has_fma : __builtin_cpu_supports("fma"); }

#else

int vector_bytes() { return 16; }

bool has_fma() { return true; }

#endif

int processor_count() { return std::max(1, get_nprocs()); }

}  // namespace levada::machine
