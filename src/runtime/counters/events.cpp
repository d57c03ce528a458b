#include "runtime/counters/events.hpp"

#include "runtime/counters/perf.hpp"
#include "runtime/counters/spelling.hpp"

namespace levada::runtime::counters {

Event event_named(std::string_view name) {
  if (name.starts_with("cuda:::")) return {std::string(name), true};
  if (find_perf_event(name) || name.starts_with("PAPI_")) return {std::string(name)};
  Nearest nearest(name);
  for (const PerfEvent& event : perf_events()) nearest.consider(event.name);
  refuse_name(name, "perf has no such name", nearest.name());
}

}  // namespace levada::runtime::counters
