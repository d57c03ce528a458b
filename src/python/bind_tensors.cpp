#include <fmt/core.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "array/creation.hpp"
#include "array/shape.hpp"
#include "array/ufunc_table.hpp"
#include "machine/capacities.hpp"
#include "python/bind_builder.hpp"
#include "python/bindings.hpp"
#include "python/numpy_api.hpp"
#include "runtime/openmp.hpp"
#include "runtime/product.hpp"

namespace nb = nanobind;
using namespace nb::literals;

// What a front end needs when it knows every shape, and which of its loops are parallel.
namespace levada::python {
namespace {

using ir::Builder;
using ir::Expr;
using ir::Value;
using ir::View;

template <class Type>
nb::class_<Type> bound_class() {
  return nb::borrow<nb::class_<Type>>(nb::type<Type>());
}

ir::Op combiner_named(std::string_view name) {
  const std::optional<ir::Op> op = ir::op_named(name);
  if (!op || !ir::is_combiner(*op)) throw nb::value_error("that operation is no combiner");
  return *op;
}

auto body_and_index(const Builder::Opened& loop) {
  return std::pair(static_cast<std::uint32_t>(loop.body), loop.index);
}

void bind_loops() {
  bound_class<Builder>()
      .def(
          "open_map",
          [](Builder& self, Expr begin, Expr end, const std::optional<Value>& work) {
            return body_and_index(
                self.open_map(begin, end, {.threaded_work = work, .uniform = !work}));
          },
          "begin"_a, "end"_a, "work"_a = nb::none())
      .def(
          "open_reduce",
          [](Builder& self, Expr begin, Expr end, const View& total, std::string_view combiner) {
            return body_and_index(
                self.open_reduce(begin, end, {{total.origin.container, combiner_named(combiner)}}));
          },
          "begin"_a, "end"_a, "total"_a, "combiner"_a)
      .def(
          "combine",
          [](Builder& self, const View& target, const Value& value, std::string_view combiner) {
            self.store(target.origin, value, combiner_named(combiner));
          },
          "target"_a, "value"_a, "combiner"_a)
      .def(
          "multiply_tiles",
          [](Builder& self, const View& result, const View& left, const View& right, bool adds) {
            self.emit(ir::Block{
                ir::Product{result, left, right, ir::ProductImplementation::OwnKernels, adds}});
          },
          "result"_a, "left"_a, "right"_a, "adds"_a)
      .def(
          "allocate_in_order",
          [](Builder& self, const array::Shape& shape, std::string_view dtype,
             const array::Axes& order) {
            return array::allocate(self, shape, dtype_from(dtype), order);
          },
          "shape"_a, "dtype"_a, "order"_a);
}

void bind_unchecked_views() {
  bound_class<View>()
      .def(
          "sliced",
          [](const View& self, std::size_t axis, Expr start, Expr extent, Expr step) {
            if (axis >= self.rank()) throw nb::index_error("there is no such axis");
            return array::sliced(self, static_cast<int>(axis), start, extent, step);
          },
          "axis"_a, "start"_a, "extent"_a, "step"_a)
      .def(
          "with_axes",
          [](const View& self, const std::vector<std::optional<std::size_t>>& axes) {
            View picked{self.origin, {}};
            const View::Axis unit{1, std::vector<Expr>(self.origin.subscripts.size())};
            for (const auto& axis : axes) picked.axes.push_back(axis ? self.axes.at(*axis) : unit);
            return picked;
          },
          "axes"_a);
}

nb::object borrowed_array(nb::handle owner, std::uintptr_t address, nb::handle dtype,
                          const std::vector<npy_intp>& shape, std::vector<npy_intp> strides) {
  if (!PyArray_DescrCheck(dtype.ptr()) || shape.size() != strides.size())
    throw nb::type_error("an array needs a dtype, and a stride for each extent");
  auto* described = reinterpret_cast<PyArray_Descr*>(dtype.inc_ref().ptr());
  for (npy_intp& stride : strides) stride *= PyDataType_ELSIZE(described);
  // Given a null address, which only an empty array has, NumPy would allocate.
  alignas(16) static char nothing[16];
  void* data = address != 0 ? reinterpret_cast<void*>(address) : nothing;
  nb::object array = checked(
      PyArray_NewFromDescr(&PyArray_Type, described, static_cast<int>(shape.size()), shape.data(),
                           strides.data(), data, NPY_ARRAY_WRITEABLE, nullptr));
#if defined(__x86_64__)
  // Weights that are mapped from a file may lie at any address, which this CPU does not mind.
  PyArray_ENABLEFLAGS(as_array(array), NPY_ARRAY_ALIGNED);
#endif
  if (PyArray_SetBaseObject(as_array(array), owner.inc_ref().ptr()) < 0) throw nb::python_error();
  return array;
}

}  // namespace

void bind_tensors(nb::module_& module) {
  bind_loops();
  bind_unchecked_views();
  module.def("borrowed_array", &borrowed_array, "owner"_a, "address"_a, "dtype"_a, "shape"_a,
             "strides"_a);
  module.def(
      "ufunc_formula",
      [](std::string_view name, const std::vector<Value>& operands) {
        const array::Ufunc& ufunc = array::ufunc_named(name);
        const ir::DType dtype = operands.at(0).dtype();
        if (std::cmp_not_equal(operands.size(), ufunc.arity) || !ufunc.has_loop(dtype))
          throw Refusal(fmt::format("{} does not take {}", name, ir::name(dtype)));
        return ir::cast(ufunc.compute(operands), ufunc.result(dtype));
      },
      "name"_a, "operands"_a);
  module.def("prefer_openmp_of", &runtime::prefer_openmp_of, "path"_a);
  module.def("processor_count", [] { return machine::capacities().processors; });
  module.def(
      "panel_shape",
      [](int bytes) {
        const auto [lanes, width, depth, rows] = runtime::panel_shape(bytes);
        return nb::make_tuple(lanes, width, depth, rows);
      },
      "bytes"_a);
}

}  // namespace levada::python
