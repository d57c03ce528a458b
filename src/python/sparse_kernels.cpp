#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/device_arrays.hpp"
#include "sparse/device/schedule.hpp"

namespace nb = nanobind;
using namespace nb::literals;

// What checks and benchmarks need of the sparse product's kernels for GPUs.
namespace levada::python {
namespace {

using namespace sparse::device;

/// For 27 blocks in each row and row-major operands: the product's kernel, then its two helpers.
std::vector<std::string> kernels_for(std::string_view name, int generation, int type,
                                     std::pair<long, long> block, long count) {
  const auto dialect = runtime::device::dialect_named(name);
  if (!dialect) throw nb::value_error("there is no such dialect");
  Pattern pattern{static_cast<sparse::Type>(type), block.first, block.second};
  pattern.add_task(27 * pattern.width);
  const View dense{{}, count, 1};
  const Problem problem{pattern, {*dialect, generation, true}, count, dense, dense};
  return {product_kernel(problem, schedule_for(problem)).whole(),
          sum_of_parts_kernel(pattern.type, *dialect).whole(),
          row_major_copy_kernel(pattern.type, *dialect).whole()};
}

void use_tensor_cores(std::string_view where) {
  if (where != "always" && where != "never" && where != "where they pay")
    throw nb::value_error("there is no such choice");
  tensor_cores() = where == "always"  ? TensorCores::Always
                   : where == "never" ? TensorCores::Never
                                      : TensorCores::WhereTheyPay;
}

}  // namespace

void bind_sparse_kernels(nb::module_& module) {
  module.def("sparse_kernels", kernels_for, "dialect"_a, "generation"_a, "type"_a, "block"_a,
             "count"_a);
  module.def("use_tensor_cores", use_tensor_cores, "where"_a);
}

}  // namespace levada::python
