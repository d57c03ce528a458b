#pragma once

#include <string>
#include <vector>

#include "runtime/counters/metric_name.hpp"

// CUDA's devices as CUPTI sees them. Whatever fails throws `Unavailable`.
namespace levada::runtime::counters {

/// The chip of each device, such as "GH100". The first call starts the driver and CUPTI.
const std::vector<std::string>& installed_chips();

/// The device that `name` gives, or else the first that has the metric.
int device_of(const MetricName& name);

/// The context that Levada's kernels run in. It is retained for good.
void* primary_context(int device);

/// Makes a context the thread's own for a while.
class CurrentContext {
 public:
  explicit CurrentContext(void* context);
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext();

 private:
  int (*pop_)(void**);
};

}  // namespace levada::runtime::counters
