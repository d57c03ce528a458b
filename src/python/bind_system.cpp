#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "driver/disk_cache.hpp"
#include "driver/executable.hpp"
#include "driver/host_compiler.hpp"
#include "machine/capacities.hpp"
#include "machine/cpu.hpp"
#include "python/bindings.hpp"
#include "python/gil.hpp"
#include "python/signal_timer.hpp"
#include "python/text.hpp"
#include "runtime/openmp.hpp"
#include "runtime/threads.hpp"
#include "support/hash.hpp"
#include "targets/cpu/generate.hpp"
#include "targets/cpu/toolchain.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace levada::python {
namespace {

using driver::DiskCache;
using driver::Executable;
using driver::HostCompiler;
using Failure = std::tuple<nb::str, nb::str, std::vector<std::string>, nb::str, std::uint32_t>;
using Cells = std::pair<std::size_t, std::size_t>;

std::vector<Failure> failures_of(const Executable& executable) {
  std::vector<Failure> failures;
  for (const codegen::FailureSite& site : executable.source.failures) {
    std::vector<std::string> dtypes;
    dtypes.reserve(site.values.size());
    for (const ir::DType dtype : site.values) dtypes.emplace_back(ir::name(dtype));
    failures.emplace_back(decoded(site.kind), decoded(site.message), dtypes, decoded(site.file),
                          site.line);
  }
  return failures;
}

std::optional<Executable> from_cache(const std::string& key, Cells cells,
                                     const std::vector<Failure>& failures,
                                     const std::string& target) {
  codegen::CSource source;
  std::tie(source.argument_cells, source.result_cells) = cells;
  for (const auto& [kind, message, dtypes, file, line] : failures) {
    codegen::FailureSite site{encoded(kind), encoded(message), {}, encoded(file), line};
    for (const std::string& name : dtypes) {
      const std::optional<ir::DType> dtype = ir::dtype_named(name);
      if (!dtype) throw nb::value_error("a failure has a value of an unknown dtype");
      site.values.push_back(*dtype);
    }
    source.failures.push_back(std::move(site));
  }
  const ReleasedGil without_gil;
  std::optional<Executable> executable = driver::load_cached(key, std::move(source));
  if (executable) driver::attach_device(*executable, target, true);
  return executable;
}

void bind_disk_cache(nb::module_& module) {
  driver::Claim::check_while_waiting(run_signal_handlers);
  nb::class_<driver::Claim>(module, "Claim", nb::is_final()).def("close", &driver::Claim::release);
  nb::class_<DiskCache>(module, "DiskCache", nb::is_final())
      .def_static("from_environment", &DiskCache::from_environment)
      .def_static("configured_capacity", &DiskCache::configured_capacity)
      .def_static("configured_folder",
                  []() -> nb::object {
                    const auto folder = DiskCache::configured_folder();
                    return folder ? nb::object(decoded(*folder)) : nb::none();
                  })
      .def(
          "find",
          [](const DiskCache& cache, const std::string& key) -> nb::object {
            const std::optional<std::string> value = cache.find(key);
            return value ? nb::object(nb::bytes(value->data(), value->size())) : nb::none();
          },
          "key"_a)
      .def(
          "store",
          [](const DiskCache& cache, const std::string& key, const nb::bytes& value) {
            cache.store(key, {value.c_str(), value.size()});
          },
          "key"_a, "value"_a)
      .def("claim", &DiskCache::claim, "key"_a, WithoutGil())
      .def("entry_sizes",
           [](const DiskCache& cache) {
             nb::list sizes;
             for (const DiskCache::Entry& entry : cache.entries()) sizes.append(entry.size);
             return sizes;
           })
      .def("clear", [](const DiskCache& cache) { cache.shrink_to(0); });
  module.def(
      "digest", [](std::string_view text) { return digest({text}); }, "text"_a);
}

}  // namespace

void bind_system(nb::module_& module) {
  module.attr("VERSION") = driver::version();
  bind_disk_cache(module);
  nb::class_<Executable>(module, "Executable", nb::is_final())
      .def_ro("key", &Executable::key)
      .def_prop_ro("cells",
                   [](const Executable& executable) {
                     return Cells{executable.source.argument_cells, executable.source.result_cells};
                   })
      .def_prop_ro("failures", failures_of)
      .def_static("from_cache", from_cache, "key"_a, "cells"_a, "failures"_a, "target"_a);
  nb::class_<HostCompiler>(module, "HostCompiler", nb::is_final())
      .def_static("find", &HostCompiler::find)
      .def_prop_ro("identity", &HostCompiler::identity)
      .def_prop_ro("path", [](const HostCompiler& found) { return decoded(found.program()); });

  module.def("cpu_identity", machine::cpu_identity);
  module.def("vector_bytes", machine::vector_bytes);
  module.def("plan_for_miniature", machine::plan_for_miniature, "is_wanted"_a);
  module.def("has_vector_math", cpu::has_vector_math);
  module.def("openmp_library", [] { return decoded(runtime::openmp_path()); });
  module.def("thread_count", runtime::thread_count);
}

}  // namespace levada::python
