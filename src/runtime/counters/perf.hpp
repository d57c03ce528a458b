#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/counters/thread_counter.hpp"

// The events that Linux counts through `perf_event_open`, under the names of the perf tool.
namespace levada::runtime::counters {

inline constexpr std::string_view kPerfPrefix = "perf::";

struct PerfEvent {
  std::string name;
  std::string alias;
  std::string description;
  std::uint32_t type;
  std::uint64_t config;
  bool is_only_in_kernel = false;
};

const std::vector<PerfEvent>& perf_events();

/// In either case, with or without `perf::`. `r01c2` is a raw event of this CPU.
std::optional<PerfEvent> find_perf_event(std::string_view name);

/// Why this process can read no hardware counter at all, or nothing.
std::string hardware_obstacle();

/// Throws `Unavailable`.
std::unique_ptr<ThreadCounter> count_with_perf(const PerfEvent& event);

}  // namespace levada::runtime::counters
