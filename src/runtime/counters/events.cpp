#include "runtime/counters/events.hpp"

#include <fmt/core.h>

#include "runtime/counters/catalog.hpp"
#include "runtime/counters/metric_check.hpp"
#include "runtime/counters/papi.hpp"
#include "runtime/counters/perf.hpp"
#include "runtime/counters/spelling.hpp"

namespace levada::runtime::counters {
namespace {

constexpr std::string_view kPresetPrefix = "PAPI_";

bool holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool starts_like(std::string_view name, std::string_view prefix) {
  return equal_but_for_case(name.substr(0, prefix.size()), prefix);
}

/// A metric of any chip is valid, as the same script may run on several. Nor does this start CUDA,
/// which would keep it from a forked child.
Event gpu_event(std::string_view name) {
  std::vector<std::string> chips;
  try {
    chips = Catalog::chips();
  } catch (const Unavailable&) {
    chips.clear();  // Reading it will say that CUPTI is missing.
  }
  return {std::string(name), true, checked_metric_name(name, chips).combination()};
}

void check_preset(std::string_view name) {
  const std::vector<std::string> presets = papi_presets();
  const std::string_view word = leading_word(name, "_");
  if (presets.empty()) {
    if (word == name) return;  // Reading it will say that PAPI is missing.
    refuse_name(name, fmt::format("{:?} is left over", name.substr(word.size())), word);
  }
  const std::string nearest = nearest_of(name, presets);
  if (!equal_but_for_case(name, nearest)) refuse_name(name, "PAPI has no such preset", nearest);
}

/// Such as "skx::MEM_LOAD_RETIRED:L3_MISS", which only PAPI on that CPU can judge.
bool may_be_native_elsewhere(std::string_view name) {
  if (starts_like(name, kPerfPrefix))
    return name.starts_with("perf::PERF_COUNT_") && !papi_knows("perf::PERF_COUNT_SW_TASK_CLOCK");
  const std::string_view unit = leading_word(name, "_");
  return !unit.empty() && name.substr(unit.size()).starts_with("::") && !name.ends_with(':') &&
         Nearest(unit).consider("perf").edits() > 1;
}

[[noreturn]] void refuse_host_name(std::string_view name) {
  const std::size_t colons = name.find("::");
  const bool has_prefix = colons != std::string_view::npos;
  const std::string_view bare = has_prefix ? name.substr(colons + 2) : name;
  const std::string_view prefix = has_prefix ? kPerfPrefix : "";
  const std::string_view word = leading_word(bare, "-_");
  if (word != bare && find_perf_event(word)) {
    refuse_name(name, fmt::format("{:?} is left over", bare.substr(word.size())),
                fmt::format("{}{}", prefix, word));
  }
  Nearest nearest(bare);
  for (const PerfEvent& event : perf_events()) nearest.consider(event.name);
  for (const PerfEvent& event : perf_events()) {
    if (!event.alias.empty()) nearest.consider(event.alias);
  }
  if (!has_prefix) {
    for (const std::string& preset : papi_presets()) nearest.consider(preset);
  }
  refuse_name(name, "there is no such CPU event", fmt::format("{}{}", prefix, nearest.name()));
}

void check_host_name(std::string_view name) {
  if (find_perf_event(name)) return;
  if (starts_like(name, kPresetPrefix)) return check_preset(name);
  if (holds(name, ":::") && !starts_like(name, "perf"))
    refuse_name(name, "of PAPI's components, only the CPU's and cuda can be read", "");
  const bool is_well_formed = !name.empty() && leading_word(name, "-_:=.") == name;
  if (!is_well_formed || !(papi_knows(std::string(name)) || may_be_native_elsewhere(name)))
    refuse_host_name(name);
}

}  // namespace

bool is_meant_for_gpu(std::string_view name) {
  return starts_like(name, "cuda:") || holds(name, "__");
}

Event event_named(std::string_view name) {
  require_short_name(name);
  if (is_meant_for_gpu(name)) return gpu_event(name);
  check_host_name(name);
  return {std::string(name)};
}

}  // namespace levada::runtime::counters
