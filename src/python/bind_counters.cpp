#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "python/bindings.hpp"
#include "runtime/counters/catalog.hpp"
#include "runtime/counters/cuda_devices.hpp"
#include "runtime/counters/cupti.hpp"
#include "runtime/counters/host_counters.hpp"
#include "runtime/counters/metric_check.hpp"
#include "runtime/counters/papi.hpp"
#include "runtime/counters/perf.hpp"
#include "runtime/counters/spelling.hpp"

namespace nb = nanobind;
using namespace nb::literals;

// What `levada events` shows.
namespace levada::python {
namespace {

using namespace runtime::counters;

nb::list cpu_events() {
  nb::list events;
  for (const PerfEvent& event : perf_events())
    events.append(nb::make_tuple(event.name, event.description));
  for (const std::string& preset : papi_presets())
    events.append(nb::make_tuple(preset, "a preset of PAPI"));
  return events;
}

std::tuple<std::string, std::string> probe_cpu_event(std::string_view name) {
  const Event event = event_named(name);
  const auto known = find_perf_event(name);
  return {known ? known->name : event.name, HostCounters({&event, 1}).obstacles()[0]};
}

nb::list gpu_metrics(const std::string& chip) {
  nb::list metrics;
  const cupti::Host host(chip);
  for (const auto& [base, known] : Catalog::of(chip).bases()) {
    const char* words =
        cupti::call(cupti::Describe{.pHostObject = host.object(), .pMetricName = base.c_str()})
            .pDescription;
    const nb::str description(words != nullptr ? words : "");
    for (const Catalog::Form& form : *known.forms)
      metrics.append(
          nb::make_tuple(MetricName{base + form.submetric}.text(), description, form.stats));
  }
  return metrics;
}

nb::dict resolve_gpu_metric(std::string_view text, std::optional<std::string> chip) {
  MetricName name;
  if (!chip) {
    name = checked_metric_name(text, installed_chips());
    name.device = device_of(name);
    chip = installed_chips()[*name.device];
  }
  const std::optional<int> device = name.device;
  name = checked_metric_name(text, {&*chip, 1});
  if (device) name.device = device;
  const auto metric = Catalog::of(*chip).find(name);
  if (!metric) throw InternalError("a checked metric is not in its catalog");

  cupti::Host host(*chip);
  const auto facts = cupti::call(
      cupti::Describe{.pHostObject = host.object(), .pMetricName = metric->native.c_str()});
  nb::dict found;
  found["name"] = metric->name.text();
  found["native"] = metric->native;
  found["chip"] = *chip;
  found["unit"] = facts.pDimUnit != nullptr ? facts.pDimUnit : "";
  found["description"] = facts.pDescription != nullptr ? facts.pDescription : "";
  found["passes"] = cupti::passes_of(host.schedule({&metric->native, 1}));
  return found;
}

const char* combination_of(std::string_view name) {
  constexpr std::array kWords = {"sum", "minimum", "maximum", "mean"};
  return kWords.at(static_cast<std::size_t>(event_named(name).combination));
}

}  // namespace

void bind_counters(nb::module_& module) {
  module.def("cpu_events", cpu_events);
  module.def("probe_cpu_event", probe_cpu_event, "name"_a);
  module.def("is_gpu_event", is_meant_for_gpu, "name"_a);
  module.def("event_combination", combination_of, "name"_a);
  module.def("known_chips", Catalog::chips);
  module.def("installed_chips", installed_chips);
  module.def("gpu_metrics", gpu_metrics, "chip"_a);
  module.def("resolve_gpu_metric", resolve_gpu_metric, "name"_a, "chip"_a.none());
  module.def(
      "nearest_name",
      [](std::string_view word, const std::vector<std::string>& names) {
        require_short_name(word);
        return nearest_of(word, names);
      },
      "word"_a, "names"_a);
}

}  // namespace levada::python
