#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/counters/events.hpp"
#include "runtime/device/gpu.hpp"

namespace levada::runtime::counters {

struct GpuReading {
  // One of each for each event. A value counts only where the obstacle is empty.
  std::vector<double> values;
  std::vector<std::string> obstacles;
  /// The kernels' own time. It is set if counters were read, since replay spoils other timings.
  std::optional<double> seconds;
};

/// Calls `launch` once, which queues kernels on `gpu`, and reads the events over those kernels. If
/// that takes several passes, they are replayed, with the data that they overwrite restored.
/// Throws only what `launch` does. Any thread may call.
GpuReading read_on_gpu(device::Gpu& gpu, std::span<const Event> events,
                       const std::function<void()>& launch);

}  // namespace levada::runtime::counters
