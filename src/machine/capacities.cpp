#include "machine/capacities.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <fstream>
#include <string>

#include "machine/cpu.hpp"
#include "machine/foreign.hpp"

namespace levada::machine {
namespace {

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
          .vector_bytes = vector_bytes(),
          .vector_registers = vector_bytes() == 64 ? 32 : 16,
          .l1_bytes = cache_share(1, 32 << 10),
          .l2_bytes = l2_bytes,
          .l3_bytes = std::max(l2_bytes, cache_share(3, 0)),
          .least_threaded_work = 24'000};
}

/// So that one source and one command give the same code on every machine.
Capacities typical() {
  Capacities sizes = measured();
  sizes.processors = 8;
  sizes.l1_bytes = 32 << 10;
  sizes.l2_bytes = 512 << 10;
  sizes.l3_bytes = 2 << 20;
  return sizes;
}

}  // namespace

const Capacities& capacities() {
  static const Capacities real = foreign() && !foreign()->is_this_machine ? typical() : measured();
  static const Capacities miniature{.processors = 3,
                                    .vector_bytes = real.vector_bytes,
                                    .vector_registers = real.vector_registers,
                                    .l1_bytes = 256,
                                    .l2_bytes = 4096,
                                    .l3_bytes = 8192,
                                    .least_threaded_work = 16};
  return is_miniature ? miniature : real;
}

void plan_for_miniature(bool is_wanted) { is_miniature = is_wanted; }

}  // namespace levada::machine
