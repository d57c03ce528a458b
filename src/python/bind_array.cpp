#include <fmt/core.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "array/broadcast.hpp"
#include "array/creation.hpp"
#include "array/indexing.hpp"
#include "array/layout.hpp"
#include "array/product.hpp"
#include "array/promotion.hpp"
#include "array/reduction.hpp"
#include "array/reshape.hpp"
#include "array/result_order.hpp"
#include "array/sparse_product.hpp"
#include "array/ufunc.hpp"
#include "python/bindings.hpp"
#include "support/error.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace levada::python {
namespace {

using namespace levada::array;
using Text = std::string_view;

struct Arrays {
  Builder& builder;
  Masks masks{};
};

DType to_dtype(Text name) {
  const std::optional<DType> dtype = ir::dtype_named(name);
  if (!dtype || dtype == DType::Reference) {
    throw Refusal(fmt::format("the dtype {} is not supported", name));
  }
  return *dtype;
}

std::optional<DType> to_dtype(std::optional<Text> name) {
  return name ? std::optional(to_dtype(*name)) : std::nullopt;
}

Order to_order(Text name) {
  if (name.size() != 1 || Text("CFAK").find(name) == Text::npos) {
    throw Refusal(fmt::format("order must be one of 'C', 'F', 'A' or 'K', not '{}'", name));
  }
  return static_cast<Order>(name.front());
}

Subscript to_subscript(nb::handle item) {
  if (item.is_none()) return NewAxis{};
  if (nb::isinstance<Slice>(item)) return nb::cast<Slice>(item);
  if (nb::isinstance<View>(item)) return nb::cast<View>(item);
  if (nb::isinstance<nb::str>(item) && nb::cast<Text>(item) == "...") return Ellipsis{};
  return nb::cast<Expr>(item);
}

std::vector<Subscript> to_subscripts(const nb::sequence& items) {
  std::vector<Subscript> subscripts;
  for (const nb::handle item : items) subscripts.push_back(to_subscript(item));
  return subscripts;
}

/// A function of the builder as a method of `Arrays`.
template <class Return, class... Arguments>
auto method(Return (*function)(Builder&, Arguments...)) {
  return [function](Arrays& self, Arguments... arguments) {
    return function(self.builder, arguments...);
  };
}

void bind_types(nb::module_& module) {
  nb::class_<Weak>(module, "Weak", nb::is_final()).def(nb::init<Value>(), "value"_a);
  using Bound = std::optional<Expr>;
  nb::class_<Slice>(module, "Slice", nb::is_final())
      .def(nb::init<Bound, Bound, Bound>(), "start"_a.none(), "stop"_a.none(), "step"_a.none());
  module.def("ufunc_names", [] {
    std::vector<Text> names;
    for (const Ufunc& entry : ufuncs()) names.push_back(entry.name);
    return names;
  });
  module.def(
      "result_type",
      [](const std::vector<Operand>& operands) { return name(array::result_type(operands)); },
      "operands"_a);
  module.def(
      "ufunc_loop",
      [](Text ufunc_name, const std::vector<Operand>& operands)
          -> std::optional<std::pair<std::vector<Text>, Text>> {
        const std::optional<Signature> loop = ufunc_loop(ufunc_named(ufunc_name), operands);
        if (!loop) return std::nullopt;
        std::vector<Text> names;
        for (const DType dtype : loop->operands) names.push_back(name(dtype));
        return std::pair(names, name(loop->result));
      },
      "name"_a, "operands"_a);
}

void bind_arithmetic(nb::class_<Arrays>& arrays) {
  arrays
      .def(
          "convert",
          [](Arrays& self, const Scalar& scalar, Text dtype) {
            return convert(self.builder, scalar, to_dtype(dtype));
          },
          "scalar"_a, "dtype"_a)
      .def(
          "ufunc",
          [](Arrays& self, Text name, const std::vector<Operand>& operands,
             const std::optional<View>& out, std::optional<Text> dtype,
             const std::optional<Result>& where, bool unsafe) {
            return ufunc(self.builder, name, operands, {out, to_dtype(dtype), where, unsafe});
          },
          "name"_a, "operands"_a, "out"_a = nb::none(), "dtype"_a = nb::none(),
          "where"_a = nb::none(), "unsafe"_a = false)
      .def(
          "reduce",
          [](Arrays& self, Text name, const View& array, const std::optional<Axes>& axes,
             bool keepdims, std::optional<Text> dtype, const std::optional<Scalar>& initial,
             const std::optional<View>& where) {
            return reduce(self.builder, name, array, axes,
                          {keepdims, to_dtype(dtype), initial, where, &self.masks});
          },
          "name"_a, "array"_a, "axes"_a.none(), "keepdims"_a = false, "dtype"_a = nb::none(),
          "initial"_a = nb::none(), "where"_a = nb::none())
      .def(
          "accumulate",
          [](Arrays& self, Text name, const View& array, int axis, std::optional<Text> dtype) {
            return accumulate(self.builder, name, array, axis, to_dtype(dtype));
          },
          "name"_a, "array"_a, "axis"_a, "dtype"_a = nb::none())
      .def("arg_extreme", method(arg_extreme), "largest"_a, "array"_a, "axis"_a.none(),
           "keepdims"_a = false)
      .def("matmul", method(matmul), "left"_a, "right"_a)
      .def("dot", method(dot), "left"_a, "right"_a)
      .def(
          "sparse_product",
          [](Arrays& self, const View& starts, const View& columns, const View& blocks,
             const Shape& shape, bool transposes, bool conjugates, const View& right) {
            return sparse_product(
                self.builder,
                {starts, columns, blocks, shape.at(0), shape.at(1), transposes, conjugates}, right);
          },
          "starts"_a, "columns"_a, "blocks"_a, "shape"_a, "transposes"_a, "conjugates"_a,
          "right"_a);
}

void bind_creation(nb::class_<Arrays>& arrays) {
  arrays
      .def(
          "empty",
          [](Arrays& self, const Shape& shape, Text dtype, Text order) {
            return empty(self.builder, shape, to_dtype(dtype), to_order(order));
          },
          "shape"_a, "dtype"_a, "order"_a = "C")
      .def(
          "empty_like",
          [](Arrays& self, const View& array, Text dtype, Text order) {
            return empty_like(self.builder, array, to_dtype(dtype), to_order(order));
          },
          "array"_a, "dtype"_a, "order"_a = "K")
      .def(
          "copy",
          [](Arrays& self, const View& array, Text dtype, Text order) {
            return copy(self.builder, array, to_dtype(dtype), to_order(order));
          },
          "array"_a, "dtype"_a, "order"_a = "K")
      .def("iota", method(iota), "count"_a)
      .def("assign", method(assign), "target"_a, "source"_a)
      .def("concatenate", method(concatenate), "arrays"_a, "axis"_a);
}

void bind_views(nb::class_<Arrays>& arrays) {
  arrays
      .def(
          "subscript",
          [](Arrays& self, const View& array, const nb::sequence& subscripts) {
            return subscript(self.builder, self.masks, array, to_subscripts(subscripts));
          },
          "array"_a, "subscripts"_a)
      .def(
          "assign_subscript",
          [](Arrays& self, const View& array, const nb::sequence& subscripts,
             const Operand& source) {
            assign_subscript(self.builder, self.masks, array, to_subscripts(subscripts), source);
          },
          "array"_a, "subscripts"_a, "source"_a)
      .def(
          "update_at",
          [](Arrays& self, Text name, const View& array, const nb::sequence& subscripts,
             const std::optional<View>& operand) {
            update_at(self.builder, self.masks, name, array, to_subscripts(subscripts), operand);
          },
          "name"_a, "array"_a, "subscripts"_a, "operand"_a.none())
      .def(
          "nonzero",
          [](Arrays& self, const View& array) { return self.masks.nonzero(self.builder, array); },
          "array"_a)
      .def("transpose", method(transpose), "array"_a, "axes"_a)
      .def("broadcast_to", method(broadcast_to), "array"_a, "shape"_a)
      .def(
          "broadcast_shapes",
          [](Arrays& self, const std::vector<Shape>& shapes) {
            return broadcast_shapes(self.builder, shapes);
          },
          "shapes"_a)
      .def(
          "reshape",
          [](Arrays& self, const View& array, const Shape& shape, Text order) {
            return reshape(self.builder, array, shape, to_order(order));
          },
          "array"_a, "shape"_a, "order"_a = "C")
      .def(
          "ravel",
          [](Arrays& self, const View& array, Text order) {
            return ravel(self.builder, array, to_order(order));
          },
          "array"_a, "order"_a = "C")
      .def(
          "reshapes_in_place",
          [](Arrays& self, const View& array, const Shape& shape, Text order) {
            return reshapes_in_place(self.builder, array, shape, to_order(order));
          },
          "array"_a, "shape"_a, "order"_a)
      .def(
          "ravels_in_place",
          [](Arrays& self, const View& array, Text order) {
            return ravels_in_place(self.builder, array, to_order(order));
          },
          "array"_a, "order"_a)
      .def(
          "reinterpret",
          [](Arrays& self, const View& array, Text dtype) {
            return reinterpret(self.builder, array, to_dtype(dtype));
          },
          "array"_a, "dtype"_a)
      .def("diagonal", method(diagonal), "array"_a, "offset"_a, "first"_a, "second"_a)
      .def("windows", method(windows), "array"_a, "axis"_a, "size"_a)
      .def("iteration_order", method(broadcast_result_order), "operands"_a, "rank"_a)
      .def("complex_part", method(complex_part), "array"_a, "imaginary"_a)
      .def(
          "is_contiguous",
          [](Arrays& self, const View& array, Text order) {
            return is_contiguous(self.builder, array, to_order(order));
          },
          "array"_a, "order"_a)
      .def(
          "axis_order",
          [](Arrays& self, const View& array) { return axis_order(self.builder, array); },
          "array"_a);
}

}  // namespace

void bind_array(nb::module_& module) {
  bind_types(module);
  nb::class_<Arrays> arrays(module, "Arrays", nb::is_final());
  arrays.def(nb::init<Builder&>(), "builder"_a, nb::keep_alive<1, 2>());
  bind_arithmetic(arrays);
  bind_creation(arrays);
  bind_views(arrays);
}

}  // namespace levada::python
