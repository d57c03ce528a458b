#pragma once

#include <cstdint>

namespace levada::machine {

/// The sizes that the optimizer plans for. They bear on speed, and on the order of sums.
struct Capacities {
  int processors;
  int vector_bytes;
  int vector_registers;
  // One processor's share of the data cache at each level.
  std::int64_t l1_bytes;
  std::int64_t l2_bytes;
  std::int64_t l3_bytes;
  /// The least work that repays waking the threads, in units of one addition on floats.
  std::int64_t least_threaded_work;
};

/// Those of this machine, or of the miniature.
const Capacities& capacities();

/// For tests: plans for a machine so small that a few elements fill its tiles and threads.
void plan_for_miniature(bool is_wanted);

}  // namespace levada::machine
