#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/bindings.hpp"
#include "python/device_arrays.hpp"
#include "python/gil.hpp"
#include "python/text.hpp"
#include "runtime/device/product.hpp"
#include "runtime/device/session.hpp"
#include "runtime/device/vendor_compiler.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace levada::python {
namespace {

using namespace runtime::device;

Dialect dialect_of(std::string_view name) {
  if (const auto dialect = dialect_named(name)) return *dialect;
  throw nb::value_error("there is no such dialect");
}

nb::dict traffic_so_far() {
  nb::dict counts;
  counts["kernels_built"] = traffic().kernels_built.load();
  counts["launches"] = traffic().launches.load();
  counts["library_calls"] = traffic().library_calls.load();
  counts["bytes_to_device"] = traffic().bytes_to_device.load();
  counts["bytes_to_host"] = traffic().bytes_to_host.load();
  return counts;
}

/// What checks and benchmarks need.
void bind_inspection(nb::module_& module) {
  module.def("device_traffic", traffic_so_far);
  module.def(
      "set_offload_threshold", [](double work) { return offload_threshold().exchange(work); },
      "work"_a);
  module.def(
      "use_vendor_blas", [](bool is_wanted) { uses_vendor_blas() = is_wanted; }, "is_wanted"_a);
  module.def("product_kernels", product_kernels);
  module.def(
      "kernel_options",
      [](std::string_view dialect) { return compiler_options(dialect_of(dialect)); }, "dialect"_a);
  module.def(
      "kernel_source",
      [](std::string_view name, std::string_view kernel, int team, long shared_scratch) {
        const Dialect dialect = dialect_of(name);
        return source_for(
            dialect, {team, team > warp_threads(dialect) ? team : Shape{}.block, shared_scratch},
            kernel);
      },
      "dialect"_a, "kernel"_a, "team"_a, "shared_scratch"_a);
  module.def(
      "compile_kernel",
      [](std::string_view dialect, const std::string& source, const std::string& architecture) {
        const Dialect which = dialect_of(dialect);
        const int release =
            (which == Dialect::Cuda ? kCudaConstants : kHipConstants).newest_release;
        const std::string binary = VendorCompiler(which, release).compile(source, architecture);
        return nb::bytes(binary.data(), binary.size());
      },
      "dialect"_a, "source"_a, "architecture"_a);
}

}  // namespace

void set_device_error(const DeviceError& error) {
  const nb::object module = nb::steal(PyImport_ImportModule("levada._errors"));
  const nb::object type =
      nb::steal(module.is_valid() ? PyObject_GetAttrString(module.ptr(), "DeviceError") : nullptr);
  if (type.is_valid()) set_error(type, error.what());
}

void bind_devices(nb::module_& module) {
  nb::register_exception_translator([](const std::exception_ptr& exception, void*) {
    try {
      std::rethrow_exception(exception);
    } catch (const DeviceError& error) {
      set_device_error(error);
    }
  });
  module.def(
      "open_device",
      [](std::string_view target) {
        offload_threshold();
        return Gpu::open(target).capabilities().name;
      },
      "target"_a, WithoutGil());
  bind_inspection(module);
  bind_device_arrays(module);
  bind_sparse_kernels(module);
}

}  // namespace levada::python
