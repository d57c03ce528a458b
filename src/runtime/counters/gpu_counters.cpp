#include "runtime/counters/gpu_counters.hpp"

namespace levada::runtime::counters {

GpuReading read_on_gpu(device::Gpu& /*gpu*/, std::span<const Event> events,
                       const std::function<void()>& launch) {
  launch();
  GpuReading reading;
  reading.values.resize(events.size());
  for (const Event& event : events) {
    reading.obstacles.emplace_back(
        event.is_on_gpu ? "CUPTI is not loaded" : "it counts on the host, and this ran on a GPU");
  }
  return reading;
}

}  // namespace levada::runtime::counters
