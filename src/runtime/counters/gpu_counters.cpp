#include "runtime/counters/gpu_counters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "runtime/counters/catalog.hpp"
#include "runtime/counters/range_profiler.hpp"
#include "runtime/fork.hpp"

namespace levada::runtime::counters {
namespace {

constexpr const char* kNanoseconds = "gpu__time_duration.sum";  // Always the first metric.

/// CUPTI counts every kernel of a context, so launches take turns.
std::mutex turn;
[[maybe_unused]] const bool is_fork_safe = hold_across_fork<turn>();
thread_local bool has_turn = false;

struct Turn {
  Turn() { has_turn = true; }
  ~Turn() { has_turn = false; }
  std::lock_guard<std::mutex> lock{turn};
};

/// What can be read of some events on one device, and how.
struct Plan {
  std::vector<std::string> obstacles;
  std::vector<std::size_t> columns;  ///< Each event's place among the collection's metrics.
  std::optional<Collection> collection;
};

bool is_any_free(const std::vector<std::string>& obstacles) {
  return std::ranges::any_of(obstacles, &std::string::empty);
}

void obstruct_rest(std::vector<std::string>& obstacles, const std::string& reason) {
  std::ranges::replace(obstacles, std::string(), reason);
}

std::string native_on(int device, const Event& event) {
  const MetricName name = parse_metric_name(event.name).name;
  if (const int home = device_of(name); home != device) {
    throw Unavailable(fmt::format("it counts on device {}{}, and this ran on device {}", home,
                                  name.device ? "" : " unless :device= names another", device));
  }
  const std::string& chip = installed_chips().at(device);
  const auto metric = Catalog::of(chip).find(name);
  if (!metric) throw Unavailable(fmt::format("{} does not have this metric", chip));
  return metric->native;
}

/// Returns its place. One by one, so that a metric that is turned down takes no other with it.
std::size_t add_metric(std::vector<std::string>& metrics, const std::string& native,
                       const std::string& chip, const cupti::Image& available) {
  const std::size_t place = std::ranges::find(metrics, native) - metrics.begin();
  if (place < metrics.size()) return place;
  cupti::Host(chip, available).schedule({&native, 1});
  metrics.push_back(native);
  try {
    cupti::Host(chip, available).schedule(metrics);
  } catch (const cupti::Failure&) {
    metrics.pop_back();
    throw Unavailable("the chip cannot count it beside the events before it. Ask for it alone");
  }
  return place;
}

/// Throws only what may pass, so that all else is found out once.
Plan make_plan(int device, std::span<const Event> events, std::vector<std::string> obstacles) {
  Plan plan{std::move(obstacles), std::vector<std::size_t>(events.size()), std::nullopt};
  const auto attempt = [](const auto& step) -> std::string {
    try {
      step();
      return {};
    } catch (const cupti::Failure& failure) {
      if (failure.may_pass()) throw;
      return failure.what();
    } catch (const Unavailable& reason) {
      return reason.what();
    }
  };
  const auto for_each_free = [&](const auto& step) {
    for (std::size_t i = 0; i < events.size(); ++i) {
      if (plan.obstacles[i].empty()) plan.obstacles[i] = attempt([&] { step(i); });
    }
  };
  std::vector<std::string> natives(events.size());
  for_each_free([&](std::size_t i) { natives[i] = native_on(device, events[i]); });
  if (!is_any_free(plan.obstacles)) return plan;

  obstruct_rest(
      plan.obstacles, attempt([&] {
        const std::string& chip = installed_chips().at(device);
        void* context = primary_context(device);
        const cupti::Image available = available_counters(context);
        std::vector<std::string> metrics = {kNanoseconds};
        for_each_free([&](std::size_t i) {
          plan.columns[i] = add_metric(metrics, natives[i], chip, available);
        });
        if (!is_any_free(plan.obstacles)) return;
        auto host = std::make_unique<cupti::Host>(chip, available);
        cupti::Image schedule = host->schedule(metrics);
        plan.collection = {context, std::move(metrics), std::move(host), std::move(schedule)};
      }));
  return plan;
}

const Plan& plan_for(int device, std::span<const Event> events,
                     const std::vector<std::string>& obstacles) {
  // Never destroyed: at exit, CUPTI may be gone first.
  static auto& plans = *new std::map<std::pair<int, std::vector<std::string>>, Plan>;
  std::pair<int, std::vector<std::string>> key{device, {}};
  for (const Event& event : events) key.second.push_back(event.name);
  if (!plans.contains(key)) plans.emplace(key, make_plan(device, events, obstacles));
  return plans.at(key);
}

/// NaN if any kernel's value is not a number.
double combine(const std::vector<std::vector<double>>& kernels, std::size_t column,
               Combination combination) {
  double sum = 0;
  double least = kernels[0][column];
  double most = least;
  for (const std::vector<double>& values : kernels) {
    if (!std::isfinite(values[column])) return std::nan("");
    sum += values[column];
    least = std::min(least, values[column]);
    most = std::max(most, values[column]);
  }
  if (combination == Combination::Minimum) return least;
  if (combination == Combination::Maximum) return most;
  return combination == Combination::Sum ? sum : sum / static_cast<double>(kernels.size());
}

void fill_in(GpuReading& reading, std::span<const Event> events, const Plan& plan,
             const std::vector<std::vector<double>>& kernels) {
  for (std::size_t i = 0; i < events.size(); ++i) {
    if (!reading.obstacles[i].empty()) continue;
    reading.values[i] = combine(kernels, plan.columns[i], events[i].combination);
    if (std::isnan(reading.values[i]))
      reading.obstacles[i] = "CUPTI gave no number for a kernel, as for a ratio of nothing";
  }
  const double nanoseconds = combine(kernels, 0, Combination::Sum);
  if (!std::isnan(nanoseconds)) reading.seconds = nanoseconds / 1e9;
}

std::string obstacle_of_kind(const Event& event, device::Dialect dialect) {
  if (!event.is_on_gpu) return "it counts on the host, and this ran on a device";
  if (dialect != device::Dialect::Cuda)
    return fmt::format("it counts on a CUDA device, and this ran on {}", title(dialect));
  return has_turn ? "it is counted with the call that launched this kernel" : "";
}

}  // namespace

GpuReading read_on_gpu(device::Gpu& gpu, std::span<const Event> events,
                       const std::function<void()>& launch) {
  GpuReading reading{std::vector<double>(events.size()), {}, std::nullopt};
  for (const Event& event : events)
    reading.obstacles.push_back(obstacle_of_kind(event, gpu.capabilities().dialect));
  if (!is_any_free(reading.obstacles)) {
    launch();
    return reading;
  }

  const Turn held;
  const Plan* plan = nullptr;
  std::optional<RangeProfiler> profiler;
  // A device that has failed does so again at its next use, which is the one to report it.
  const auto or_obstruct = [&](const auto& step) {
    try {
      step();
    } catch (const std::runtime_error& error) {
      obstruct_rest(reading.obstacles, error.what());
    }
  };
  or_obstruct([&] {
    gpu.require_same_process();
    plan = &plan_for(gpu.number(), events, reading.obstacles);
    reading.obstacles = plan->obstacles;
    if (!plan->collection) return;
    gpu.adapter().finish();  // Earlier kernels must not count.
    profiler.emplace(*plan->collection);
  });
  launch();
  or_obstruct([&] {
    if (!profiler) return;
    gpu.adapter().finish();
    fill_in(reading, events, *plan, profiler->finish());
  });
  return reading;
}

}  // namespace levada::runtime::counters
