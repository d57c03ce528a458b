#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include "driver/executable.hpp"
#include "python/bindings.hpp"
#include "python/gil.hpp"
#include "python/profiling.hpp"
#include "runtime/profile/recorder.hpp"
#include "sparse/plan.hpp"

namespace nb = nanobind;
using namespace nb::literals;

// python/levada/_sparse checks the shapes, and keeps alive what the addresses point at.
namespace levada::python {
namespace {

using namespace runtime::profile;
using sparse::Operands;
using sparse::Plan;

/// An address, and the strides of the rows and of the columns in elements.
using Place = std::tuple<std::uintptr_t, long, long>;

void* pointer(std::uintptr_t address) { return reinterpret_cast<void*>(address); }

sparse::Dense dense_at(const Place& place) {
  return {pointer(std::get<0>(place)), std::get<1>(place), std::get<2>(place)};
}

/// Where in the user's code some products are, for a profile.
struct ProductSite {
  std::shared_ptr<const SiteTable> table;
};

void apply(const Plan& plan, const Operands& operands, bool transposes, const ProductSite* site) {
  std::optional<Recorder> recorder;
  if (site != nullptr) recorder.emplace(profile_for_call(), site->table);
  const ReleasedGil without_gil;
  if (!recorder) return plan.apply(operands, transposes);
  const Work work = plan.work_of(operands, transposes);
  recorder->enter(static_cast<int>(site->table->sites.size()) - 1);
  plan.apply(operands, transposes);
  recorder->leave(work);
}

}  // namespace

void bind_sparse(nb::module_& module) {
  const WithoutGil without_gil;
  nb::class_<Operands>(module, "SparseOperands", nb::is_final())
      .def(
          "__init__",
          [](Operands* self, long count, const Place& x, const Place& y, std::complex<double> alpha,
             std::complex<double> beta, bool conjugates, bool is_on_device) {
            new (self)
                Operands{count, dense_at(x), dense_at(y), alpha, beta, conjugates, is_on_device};
          },
          "count"_a, "x"_a, "y"_a, "alpha"_a, "beta"_a, "conjugates"_a, "is_on_device"_a);
  nb::class_<ProductSite>(module, "SparseSite", nb::is_final())
      .def(
          "__init__",
          [](ProductSite* self, bool is_on_device, std::string description) {
            SiteTable table{common_sites(), std::move(description)};
            table.sites.push_back(
                {"sparse product", is_on_device ? EventKind::Device : EventKind::Host});
            new (self) ProductSite{std::make_shared<SiteTable>(std::move(table))};
          },
          "is_on_device"_a, "description"_a);
  nb::class_<Plan>(module, "SparsePlan", nb::is_final())
      .def(
          "__init__",
          [](Plan* self, int type, const std::tuple<long, long, long, long>& shape, int index_bytes,
             std::uintptr_t starts, std::uintptr_t columns, std::uintptr_t values, long capacity,
             std::string target, bool allows_tf32) {
            const auto [block_rows, block_columns, height, width] = shape;
            new (self)
                Plan({static_cast<sparse::Type>(type), block_rows, block_columns, height, width,
                      index_bytes, pointer(starts), pointer(columns), pointer(values), capacity},
                     std::move(target), {allows_tf32});
          },
          "type"_a, "shape"_a, "index_bytes"_a, "starts"_a, "columns"_a, "values"_a, "capacity"_a,
          "target"_a, "allows_tf32"_a, without_gil)
      .def("apply", apply, "operands"_a, "transposes"_a, "site"_a.none())
      .def("explain", &Plan::explain, "operands"_a, "transposes"_a, without_gil)
      .def(
          "update", [](Plan& plan, std::uintptr_t values) { plan.update(pointer(values)); },
          "values"_a, without_gil)
      .def("addresses", [](const Plan& plan) {
        const sparse::Blocks& own = plan.matrix();
        const auto address = [](const void* start) {
          return reinterpret_cast<std::uintptr_t>(start);
        };
        return std::tuple{own.index_bytes, address(own.starts), address(own.columns),
                          address(own.values)};
      });
}

}  // namespace levada::python
