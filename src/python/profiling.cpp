#include "python/profiling.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "machine/capacities.hpp"
#include "measure/ceilings.hpp"
#include "python/gil.hpp"
#include "python/text.hpp"
#include "runtime/profile/names.hpp"
#include "runtime/profile/recorder.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace levada::python {
namespace {

using namespace runtime::profile;

struct Recording {
  std::shared_ptr<Profile> profile;
};

/// A place where Python spends time on behalf of a jitted function.
struct Overhead {
  std::shared_ptr<const SiteTable> table;
};

template <class Items>
nb::list list_of(const Items& items, const auto& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

nb::tuple describe(const Site& site) {
  const auto place = [](const auto& line) {
    return nb::make_tuple(decoded(line.first), line.second);
  };
  return nb::make_tuple(decoded(site.name), name_of(site.kind), site.node,
                        nb::tuple(list_of(site.lines, place)), site.parent, site.is_counted,
                        site.is_rounded_up, site.has_looked_up_runs, site.has_all_flops,
                        site.calls_out, site.is_opaque);
}

nb::tuple describe(const Tally& tally) {
  return nb::make_tuple(
      tally.calls, tally.failed_calls, tally.seconds, tally.squares, tally.least, tally.most,
      tally.doubtful_bytes,
      list_of(tally.loads,
              [](const Load& load) {
                return nb::make_tuple(load.threads, load.size, load.single_flops, load.double_flops,
                                      load.bytes, load.read_bytes, load.working_set);
              }),
      list_of(
          tally.spans,
          [](const Span& span) { return nb::make_tuple(span.thread, span.start, span.duration); }),
      list_of(tally.counts, [](const Count& count) {
        return nb::make_tuple(count.value, count.reads, decoded(count.obstacle));
      }));
}

nb::list tallies_of(const Recording& recording) {
  nb::list found;
  std::map<const SiteTable*, nb::str> descriptions;
  recording.profile->for_each_tally(
      [&](const SiteTable& table, std::size_t site, const Tally& tally) {
        if (!descriptions.contains(&table))
          descriptions.emplace(&table, decoded(table.description));
        found.append(nb::make_tuple(descriptions.at(&table), site, describe(table.sites[site]),
                                    describe(tally)));
      });
  return found;
}

void bind_ceilings(nb::module_& module) {
  const WithoutGil without_gil;
  nb::class_<measure::Rate>(module, "Rate", nb::is_final())
      .def_ro("value", &measure::Rate::value)
      .def_ro("is_undisturbed", &measure::Rate::is_undisturbed);
  module.def("cache_shares", [] {
    const machine::Capacities& sizes = machine::capacities();
    return std::vector{sizes.l1_bytes, sizes.l2_bytes, sizes.l3_bytes};
  });
  module.def("host_bandwidth", measure::host_bandwidth, "bytes"_a, "threads"_a, "is_memory"_a,
             "only_reads"_a, without_gil);
  module.def("host_flops", measure::host_flops, "is_single"_a, "threads"_a, without_gil);
  module.def("device_bandwidth", measure::device_bandwidth, "target"_a, "bytes"_a, "only_reads"_a,
             without_gil);
  module.def("device_flops", measure::device_flops, "target"_a, "is_single"_a, without_gil);
  module.def("bus_bandwidth", measure::bus_bandwidth, "target"_a, without_gil);
}

}  // namespace

void bind_profile(nb::module_& module) {
  nb::class_<Recording>(module, "Recording", nb::is_final())
      .def(
          "__init__",
          [](Recording* self, const std::vector<std::string>& names) {
            std::vector<runtime::counters::Event> events;
            for (const std::string& name : names)
              events.push_back(runtime::counters::event_named(name));
            new (self) Recording{std::make_shared<Profile>(std::move(events))};
          },
          "events"_a)
      .def("combinations",
           [](const Recording& recording) {
             return list_of(recording.profile->events(),
                            [](const auto& event) { return name_of(event.combination); });
           })
      .def("tallies", tallies_of);
  module.def(
      "record_into",
      [](const Recording* recording) {
        active_profile = recording != nullptr ? recording->profile : nullptr;
        Recorder::release_counters();
      },
      "recording"_a.none());
  module.def("is_profiling", is_profiling);

  nb::class_<Overhead>(module, "Overhead", nb::is_final())
      .def(
          "__init__",
          [](Overhead* self, std::string name, bool is_compilation, std::string description) {
            const Site site{std::move(name),
                            is_compilation ? EventKind::Compilation : EventKind::Python};
            new (self)
                Overhead{std::make_shared<SiteTable>(SiteTable{{site}, std::move(description)})};
          },
          "name"_a, "is_compilation"_a, "description"_a)
      .def(
          "run",
          [](const Overhead& overhead, const nb::callable& action) {
            const Recorder recorder(profile_for_call(), overhead.table);
            return call_python(action);
          },
          "action"_a);
  bind_ceilings(module);
}

}  // namespace levada::python
