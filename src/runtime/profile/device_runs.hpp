#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "runtime/counters/gpu_counters.hpp"
#include "runtime/device/gpu.hpp"
#include "runtime/profile/work.hpp"

namespace levada::runtime::profile {

/// One run of a region on a device.
struct DeviceRun {
  int site = 0;
  std::optional<Work> work = {};
  std::vector<counters::GpuReading> readings = {};
  // Set once the device has got that far.
  double start = 0;
  double seconds = 0;
};

/// Times the runs of one call by marks in the device's stream, which are read long afterwards. So
/// the host never waits for a kernel on its account.
class DeviceRuns {
 public:
  explicit DeviceRuns(device::Gpu& gpu) : gpu_(gpu) {}
  ~DeviceRuns();
  DeviceRuns(const DeviceRuns&) = delete;
  DeviceRuns& operator=(const DeviceRuns&) = delete;

  /// Counts what `queue` gives the device as a part of the current run.
  void add_part(const std::function<void()>& queue, std::span<const counters::Event> events);
  /// A run that has no part is dropped.
  void end_run(int site, const std::optional<Work>& work);
  /// Takes out the oldest run, and waits for it. There is none if `left` or fewer remain.
  std::optional<DeviceRun> take_oldest(std::size_t left);

 private:
  struct Queued {
    DeviceRun run;
    std::vector<device::Adapter::Mark> marks;  ///< Before and after each part.
  };

  device::Gpu& gpu_;
  device::Adapter::Mark origin_ = nullptr;
  double time_of_origin_ = 0;
  Queued current_;
  std::deque<Queued> queued_;
};

}  // namespace levada::runtime::profile
