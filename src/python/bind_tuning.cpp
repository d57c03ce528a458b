#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "driver/tuning/database.hpp"
#include "driver/tuning/winners.hpp"
#include "python/bindings.hpp"
#include "python/gil.hpp"
#include "python/text.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace levada::python {
namespace {

using driver::TuningDatabase;
using driver::TuningEntry;

std::string tuning_stamp(const std::vector<std::string>& regions, std::string_view target) {
  return driver::stamp_of(driver::find_winners(regions, target));
}

void bind_entry(nb::module_& module) {
  nb::class_<TuningEntry> entry(module, "TuningEntry", nb::is_final());
  entry.def(
      "__init__",
      [](TuningEntry* self, const nb::str& region, const nb::str& machine, int size_class,
         const nb::str& recipe, double speedup, double default_seconds, const nb::str& features,
         const nb::str& function, const nb::str& file, std::int64_t first_line,
         std::int64_t last_line, std::int64_t date) {
        new (self)
            TuningEntry{encoded(region), encoded(machine), size_class,        encoded(recipe),
                        speedup,         default_seconds,  encoded(features), encoded(function),
                        encoded(file),   first_line,       last_line,         date};
      },
      nb::kw_only(), "region"_a, "machine"_a, "size_class"_a, "recipe"_a, "speedup"_a,
      "default_seconds"_a, "features"_a, "function"_a, "file"_a, "first_line"_a, "last_line"_a,
      "date"_a);
  const auto bind_text = [&](const char* name, std::string TuningEntry::*member) {
    entry.def_prop_ro(name, [member](const TuningEntry& self) { return decoded(self.*member); });
  };
  bind_text("region", &TuningEntry::region);
  bind_text("machine", &TuningEntry::machine);
  bind_text("recipe", &TuningEntry::recipe);
  bind_text("features", &TuningEntry::features);
  bind_text("function", &TuningEntry::function);
  bind_text("file", &TuningEntry::file);
  bind_text("fault", &TuningEntry::fault);
  entry.def_ro("size_class", &TuningEntry::size_class)
      .def_ro("speedup", &TuningEntry::speedup)
      .def_ro("default_seconds", &TuningEntry::default_seconds)
      .def_ro("first_line", &TuningEntry::first_line)
      .def_ro("last_line", &TuningEntry::last_line)
      .def_ro("date", &TuningEntry::date);
}

void bind_database(nb::module_& module) {
  nb::class_<TuningDatabase>(module, "TuningDatabase", nb::is_final())
      .def(
          "__init__",
          [](TuningDatabase* self, const std::optional<nb::str>& path) {
            new (self)
                TuningDatabase(path ? encoded(*path) : driver::tuning_database_path().native());
          },
          "path"_a = nb::none())
      .def_prop_ro("path", [](const TuningDatabase& self) { return decoded(self.path()); })
      .def("entries", &TuningDatabase::entries, WithoutGil())
      .def("prepare_to_write", &TuningDatabase::prepare_to_write, WithoutGil())
      .def("store", &TuningDatabase::store, "entry"_a, "beaten"_a.none(), WithoutGil())
      .def(
          "merge",
          [](const TuningDatabase& self, const std::vector<TuningEntry>& incoming) {
            const TuningDatabase::Merged counts = self.merge(incoming);
            return std::tuple{counts.added, counts.replaced, counts.kept};
          },
          "incoming"_a, WithoutGil())
      .def(
          "forget",
          [](const TuningDatabase& self, const nb::callable& is_chosen) {
            return self.forget([&](const TuningEntry& entry) {
              return nb::cast<bool>(is_chosen(TuningEntry(entry)));
            });
          },
          "is_chosen"_a);
}

}  // namespace

void bind_tuning(nb::module_& module) {
  bind_entry(module);
  bind_database(module);
  module.def("size_class", driver::size_class, "bytes"_a);
  module.def(
      "machine_key", [](std::string_view target) { return decoded(driver::machine_key(target)); },
      "target"_a);
  module.def("tuning_stamp", tuning_stamp, "regions"_a, "target"_a, WithoutGil());
}

}  // namespace levada::python
