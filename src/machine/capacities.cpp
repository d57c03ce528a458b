#include "machine/capacities.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <fstream>
#include <string>

#include "machine/cpu.hpp"
#include "machine/foreign.hpp"

namespace levada::machine {
namespace {

constexpr std::int64_t kLeastThreadedWork = 24'000;

std::atomic<bool> is_miniature = false;

template <class Field>
Field cache_field(int index, const char* name) {
  Field field{};
  std::ifstream("/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index) + "/" + name) >>
      field;
  return field;
}

/// The processors in a mask such as "ff,00000003".
int count_in_mask(const std::string& mask) {
  int count = 0;
  for (const char digit : mask) {
    if (digit != ',') count += std::popcount(std::stoul(std::string(1, digit), nullptr, 16));
  }
  return std::max(count, 1);
}

/// From the kernel. In a virtual machine, `sysconf` may give the caches of the whole socket.
std::int64_t cache_share(int level, std::int64_t usual) {
  for (int index = 0; cache_field<int>(index, "level") != 0; ++index) {
    const auto kibibytes = cache_field<std::int64_t>(index, "size");
    if (cache_field<int>(index, "level") != level || kibibytes == 0 ||
        cache_field<std::string>(index, "type") == "Instruction") {
      continue;
    }
    return 1024 * kibibytes / count_in_mask(cache_field<std::string>(index, "shared_cpu_map"));
  }
  return usual;
}

Capacities measured() {
  const std::int64_t l2_bytes = cache_share(2, 256 << 10);
  return {.processors = processor_count(),
          .vector_bytes = 0,
          .vector_registers = 0,
          .l1_bytes = cache_share(1, 32 << 10),
          .l2_bytes = l2_bytes,
          .l3_bytes = std::max(l2_bytes, cache_share(3, 0)),
          .least_threaded_work = kLeastThreadedWork};
}

/// So that one source and one command give the same code on every machine.
constexpr Capacities kTypical{8, 0, 0, 32 << 10, 512 << 10, 2 << 20, kLeastThreadedWork};
constexpr Capacities kMiniature{3, 0, 0, 256, 4096, 8192, 16};

/// For vectors of 16, 32 and 64 bytes.
std::array<Capacities, 3> by_width(const Capacities& sizes) {
  std::array all{sizes, sizes, sizes};
  for (std::size_t step = 0; step < all.size(); ++step) {
    all[step].vector_bytes = 16 << step;
    all[step].vector_registers = all[step].vector_bytes == 64 ? 32 : 16;
  }
  return all;
}

}  // namespace

const Capacities& capacities() {
  static const auto real = by_width(measured());
  static const auto typical = by_width(kTypical);
  static const auto miniature = by_width(kMiniature);
  const bool is_elsewhere = foreign() && !foreign()->is_this_machine;
  return (is_miniature ? miniature : is_elsewhere ? typical : real).at(vector_bytes() / 32);
}

void plan_for_miniature(bool is_wanted) { is_miniature = is_wanted; }

}  // namespace levada::machine
