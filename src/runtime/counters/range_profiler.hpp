#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/counters/cuda_devices.hpp"
#include "runtime/counters/cupti.hpp"

// CUPTI's range profiler, with a range for each kernel. Whatever fails throws `Unavailable`.
namespace levada::runtime::counters {

/// How to collect some metrics on one device.
struct Collection {
  void* context;
  std::vector<std::string> metrics;  ///< Native names, each once.
  std::unique_ptr<cupti::Host> host;
  cupti::Image schedule;
};

/// Which counters this process may use there. It is also where a lack of permission shows.
cupti::Image available_counters(void* context);

/// Counts the kernels that are launched in the context while it lives. If they need several passes,
/// CUPTI itself runs each again, and first restores the device memory that it has overwritten.
/// The counters are free for other tools again afterwards.
class RangeProfiler {
 public:
  explicit RangeProfiler(const Collection& collection);
  RangeProfiler(const RangeProfiler&) = delete;
  RangeProfiler& operator=(const RangeProfiler&) = delete;
  ~RangeProfiler();

  /// For each kernel, the value of each metric. There is at least one kernel.
  std::vector<std::vector<double>> finish();

 private:
  struct Disabler {
    void operator()(void* profiler) const;
  };

  const Collection& collection_;
  CurrentContext current_;
  cupti::Image data_;
  std::unique_ptr<void, Disabler> profiler_;
  bool is_running_ = false;
};

}  // namespace levada::runtime::counters
