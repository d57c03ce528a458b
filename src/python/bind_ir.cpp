#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "ir/text.hpp"
#include "ir/walk.hpp"
#include "python/bind_builder.hpp"
#include "python/bindings.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace levada::python {
namespace {

using ir::DType;
using ir::Expr;
using ir::Value;
using ir::View;

nb::object as_int(nb::handle number) {
  nb::object whole = nb::steal(PyNumber_Index(number.ptr()));
  if (!whole.is_valid()) throw nb::python_error();
  return whole;
}

std::optional<std::int64_t> as_int64(nb::handle number) {
  int overflow = 0;
  const std::int64_t result = PyLong_AsLongLongAndOverflow(as_int(number).ptr(), &overflow);
  return overflow == 0 ? std::optional(result) : std::nullopt;
}

/// Unlike the implicit conversion, this raises OverflowError for an int that is too large.
Expr to_expr(nb::handle operand) {
  if (nb::isinstance<Expr>(operand)) return nb::cast<Expr>(operand);
  const auto constant = as_int64(operand);
  if (!constant) throw sym::Overflow();
  return *constant;
}

bool is_index(nb::handle operand) {
  return nb::isinstance<Expr>(operand) || PyIndex_Check(operand.ptr());
}

using Arithmetic = Expr (*)(const Expr&, const Expr&);

auto operator_of(Arithmetic operation) {
  return [operation](Expr self, nb::handle other) -> nb::object {
    if (!is_index(other)) return nb::borrow(Py_NotImplemented);
    return nb::cast(operation(self, to_expr(other)));
  };
}

std::int64_t newest_name(Expr expr) {
  return expr.symbols().empty() ? -1 : static_cast<std::int64_t>(expr.symbols().back());
}

std::int64_t newest_name(const std::vector<Expr>& exprs, std::int64_t newest) {
  for (const Expr& expr : exprs) newest = std::max(newest, newest_name(expr));
  return newest;
}

std::int64_t newest_name(const ir::Memlet& memlet) {
  return newest_name(memlet.subscripts, memlet.container.id);
}

std::int64_t newest_name(const Value& root) {
  std::int64_t newest = -1;
  ir::for_each_value(root, [&](const Value& value) {
    if (const auto expr = ir::as_expr(value)) newest = std::max(newest, newest_name(*expr));
    if (const auto* used = value.as<ir::Use>())
      newest = std::max(newest, newest_name(used->symbol));
    if (const auto* loaded = value.as<ir::Load>())
      newest = std::max(newest, newest_name(loaded->source));
  });
  return newest;
}

std::int64_t newest_name(const View& view) {
  std::int64_t newest = newest_name(view.shape(), newest_name(view.origin));
  for (const View::Axis& axis : view.axes) newest = newest_name(axis.step, newest);
  return newest;
}

nb::object literal_of(const Value& value) {
  if (const auto expr = ir::as_expr(value)) return nb::cast(expr->as_constant());
  const auto* constant = value.as<ir::Constant>();
  if (constant == nullptr) return nb::none();
  if (value.dtype() == DType::Bool) return nb::cast(constant->bits != 0);
  if (ir::is_signed(value.dtype())) return nb::cast(constant->bits);
  if (ir::is_unsigned(value.dtype())) return nb::cast(static_cast<std::uint64_t>(constant->bits));
  return ir::is_float(value.dtype()) ? nb::cast(constant->number.real())
                                     : nb::cast(constant->number);
}

/// A Python number in a type that holds it exactly.
Value exact_literal(nb::handle number) {
  if (!PyIndex_Check(number.ptr())) {
    const Py_complex parts = PyComplex_AsCComplex(number.ptr());
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    return ir::floating({parts.real, parts.imag}, DType::Complex128);
  }
  if (const auto whole = as_int64(number)) return ir::index(*whole);
  const std::uint64_t large = PyLong_AsUnsignedLongLong(as_int(number).ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return ir::integer(static_cast<std::int64_t>(large), DType::UInt64);
}

Value literal(nb::handle number, std::string_view dtype_name) {
  const DType dtype = dtype_from(dtype_name);
  const Value exact = exact_literal(number);
  // A float out of range stays a cast, which should be one from a real number.
  const bool to_integer = ir::is_complex(exact.dtype()) && ir::is_integer(dtype);
  return ir::cast(to_integer ? ir::apply(ir::Op::Real, {exact}) : exact, dtype);
}

Value apply(std::string_view op_name, const nb::args& arguments) {
  const auto op = ir::op_named(op_name);
  if (!op) throw std::invalid_argument("there is no operation named " + std::string(op_name));
  std::vector<Value> operands;
  for (nb::handle argument : arguments) {
    if (!nb::isinstance<Value>(argument)) throw nb::type_error("each operand must be a Value");
    operands.push_back(nb::cast<Value>(argument));
  }
  return ir::apply(*op, std::move(operands));
}

View fix_leading_axes(const View& view, std::vector<Expr> indices) {
  const auto fixed = std::ssize(indices);
  if (indices.size() > view.rank()) throw nb::value_error("more indices than the view has axes");
  indices.resize(view.rank());
  return {view.at(indices), {view.axes.begin() + fixed, view.axes.end()}};
}

template <class T>
bool equals(const T& self, nb::handle other) {
  return nb::isinstance<T>(other) && self == nb::cast<const T&>(other);
}

void bind_expr(nb::module_& module) {
  nb::class_<Expr> type(module, "Expr", nb::is_final());
  type.def(
          "__init__", [](Expr* self, nb::handle constant) { new (self) Expr(to_expr(constant)); },
          "constant"_a)
      .def_prop_ro("constant", &Expr::as_constant)
      .def_prop_ro("size", &Expr::size)
      .def_prop_ro("newest_name", [](Expr self) { return newest_name(self); })
      .def("__neg__", [](Expr self) { return -self; })
      .def(
          "__eq__",
          [](Expr self, nb::handle other) {
            if (!PyLong_Check(other.ptr())) return equals(self, other);
            return self.as_constant() && self.as_constant() == as_int64(other);
          },
          nb::arg().none())
      .def("__hash__",
           [](Expr self) {
             const auto constant = self.as_constant();
             return constant ? nb::hash(nb::int_(*constant)) : static_cast<Py_hash_t>(self.hash());
           })
      .def("__repr__", [](Expr self) { return sym::to_string(self); })
      .def(
          "min", [](Expr self, nb::handle other) { return sym::min(self, to_expr(other)); },
          "other"_a)
      .def(
          "max", [](Expr self, nb::handle other) { return sym::max(self, to_expr(other)); },
          "other"_a);
  const std::pair<const char*, Arithmetic> operators[] = {
      {"__add__", sym::operator+ },
       {"__radd__", sym::operator+ },
        {"__sub__", sym::operator- },
         {"__rsub__", [](const Expr& self, const Expr& other) { return other - self; }},
         {"__mul__", sym::operator* },
          {"__rmul__", sym::operator* }, {"__floordiv__", sym::floor_div}, {"__mod__", sym::mod}};
  for (const auto& [name, operation] : operators) type.def(name, operator_of(operation));
  nb::implicitly_convertible<std::int64_t, Expr>();
}

void bind_value(nb::module_& module) {
  nb::class_<Value>(module, "Value", nb::is_final())
      .def_prop_ro("dtype", [](const Value& self) { return ir::name(self.dtype()); })
      .def_prop_ro("expr", &ir::as_expr)
      .def_prop_ro("literal", &literal_of)
      .def_prop_ro("newest_name", [](const Value& self) { return newest_name(self); })
      .def(
          "cast",
          [](const Value& self, std::string_view dtype) {
            return ir::cast(self, dtype_from(dtype));
          },
          "dtype"_a)
      .def(
          "bitcast",
          [](const Value& self, std::string_view dtype) {
            return ir::bitcast(self, dtype_from(dtype));
          },
          "dtype"_a)
      .def(
          "__and__", [](const Value& self, const Value& other) { return self && other; },
          nb::is_operator())
      .def(
          "__or__", [](const Value& self, const Value& other) { return self || other; },
          nb::is_operator())
      .def("__invert__", [](const Value& self) { return !self; })
      .def("__eq__", &equals<Value>, nb::arg().none())
      .def("__hash__", [](const Value& self) { return static_cast<Py_hash_t>(self->hash); })
      .def("__repr__", [](const Value& self) { return ir::to_string(self); });
  module.def("literal", &literal, "number"_a, "dtype"_a);
  module.def(
      "index", [](nb::handle expr) { return ir::index(to_expr(expr)); }, "expr"_a);
  module.def("apply", &apply, "op"_a, "operands"_a);
}

void bind_view(nb::module_& module) {
  nb::class_<View>(module, "View", nb::is_final())
      .def_prop_ro("dtype", [](const View& self) { return ir::name(self.dtype()); })
      .def_prop_ro("shape", &View::shape)
      .def_prop_ro("container", [](const View& self) { return self.origin.container.id; })
      .def_prop_ro("newest_name", [](const View& self) { return newest_name(self); })
      .def("at", &fix_leading_axes, "indices"_a)
      .def("load",
           [](const View& self) {
             if (self.rank() != 0) throw nb::value_error("only a view of rank 0 can be loaded");
             return ir::load(self.origin);
           })
      .def("__eq__", &equals<View>, nb::arg().none())
      .def("__hash__", [](const View& self) { return self.origin.container.id; })
      .def("__repr__", [](const View& self) { return ir::to_string(self); });
}

}  // namespace

void bind_ir(nb::module_& module) {
  bind_expr(module);
  bind_value(module);
  bind_view(module);
  bind_builder(module);
}

}  // namespace levada::python
