#include "python/bind_builder.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "ir/builder.hpp"
#include "ir/reasoning.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace levada::python {
namespace {

using ir::Builder;
using ir::Expr;
using ir::Value;
using ir::View;
using Class = nb::class_<Builder>;
using Exprs = std::vector<Expr>;
using Values = std::vector<Value>;
using Objects = std::vector<nb::object>;

std::uint32_t number(ir::Draft draft) { return static_cast<std::uint32_t>(draft); }
std::uint32_t number(ir::NodeId id) { return static_cast<std::uint32_t>(id); }
auto body_and_id(const Builder::Opened& opened) {
  return std::pair(number(opened.body), number(opened.id));
}

ir::Layout layout_from(Exprs shape, Exprs strides) {
  if (shape.size() != strides.size()) throw nb::value_error("each extent needs one stride");
  return {std::move(shape), std::move(strides)};
}

std::vector<ir::Operand> operands_from(const Objects& objects) {
  std::vector<ir::Operand> operands;
  for (const nb::object& object : objects) {
    if (nb::isinstance<Value>(object)) {
      operands.emplace_back(nb::cast<Value>(object));
    } else if (nb::isinstance<View>(object)) {
      operands.emplace_back(nb::cast<const View&>(object).origin);
    } else {
      throw nb::type_error("each operand must be a Value or a View");
    }
  }
  return operands;
}

void bind_parameters(Class& type) {
  type.def(
      "scalar_parameter",
      [](Builder& self, std::string name, std::string_view dtype, std::optional<double> sample) {
        return self.scalar_parameter(std::move(name), dtype_from(dtype), sample);
      },
      "name"_a, "dtype"_a, "sample"_a = nb::none());
  type.def(
      "index_parameter",
      [](Builder& self, std::string name, std::int64_t low, std::int64_t high,
         std::optional<std::int64_t> sample) {
        return self.index_parameter(std::move(name), {low, high}, sample);
      },
      "name"_a, "low"_a, "high"_a, "sample"_a.none());
  type.def(
      "array_parameter",
      [](Builder& self, std::string name, std::string_view dtype, Exprs shape, Exprs strides,
         std::size_t before_last) {
        return self.array_parameter(std::move(name), dtype_from(dtype),
                                    layout_from(std::move(shape), std::move(strides)), before_last);
      },
      "name"_a, "dtype"_a, "shape"_a, "strides"_a, "before_last"_a);
  type.def(
      "may_overlap",
      [](Builder& self, const View& first, const View& second) {
        self.may_overlap(first.origin.container, second.origin.container);
      },
      "first"_a, "second"_a);
  type.def("require", &Builder::require, "precondition"_a);
}

void bind_questions(Class& type) {
  type.def("set_betting", &Builder::set_betting, "allowed"_a);
  type.def("holds", &Builder::holds, "condition"_a);
  type.def(
      "decide",
      [](const Builder& self, const Value& condition) {
        return ir::decide(condition, self.facts());
      },
      "condition"_a);
  type.def("pin", &Builder::pin, "expr"_a);
  type.def(
      "fits", [](const Builder& self, Expr expr) { return self.facts().fits(expr); }, "expr"_a);
  type.def(
      "simplify", [](const Builder& self, Expr expr) { return self.facts().simplify(expr); },
      "expr"_a);
  type.def(
      "interval",
      [](const Builder& self, const Value& value) {
        const sym::Interval range = ir::interval(value, self.facts());
        return std::pair(range.low, range.high);
      },
      "value"_a);
  type.def(
      "strides",
      [](const Builder& self, const View& view) {
        return view.strides(self.layout(view.origin.container));
      },
      "view"_a);
}

void bind_blocks(Class& type) {
  type.def("let", &Builder::let, "value"_a);
  type.def("let_index", &Builder::let_index, "value"_a);
  type.def("name_index", &Builder::name_index, "expr"_a);
  type.def(
      "store",
      [](Builder& self, const View& target, const Value& value) {
        self.store(target.origin, value);
      },
      "target"_a, "value"_a);
  type.def(
      "variable",
      [](Builder& self, std::string_view dtype) {
        return View{self.variable(dtype_from(dtype)), {}};
      },
      "dtype"_a);
  type.def(
      "point",
      [](Builder& self, const View& reference, const View& target) {
        self.emit(ir::Block{ir::Point{reference.origin, target.origin}});
      },
      "reference"_a, "target"_a);
  type.def(
      "allocate",
      [](Builder& self, std::string_view dtype, sym::Expr length) {
        return self.allocate(dtype_from(dtype), layout_from({length}, {1}));
      },
      "dtype"_a, "length"_a);
  type.def(
      "open",
      [](Builder& self, std::string_view dtype, Exprs shape, Exprs strides, const View& reference) {
        return self.open(dtype_from(dtype), layout_from(std::move(shape), std::move(strides)),
                         reference.origin);
      },
      "dtype"_a, "shape"_a, "strides"_a, "reference"_a);
  type.def(
      "call",
      [](Builder& self, std::uint32_t function, const Objects& arguments,
         const std::vector<View>& results) {
        ir::Call call{function, operands_from(arguments), {}};
        for (const View& result : results) call.results.push_back(result.origin.container);
        self.emit(ir::Block{std::move(call)});
      },
      "function"_a, "arguments"_a, "results"_a);
  type.def(
      "routine",
      [](Builder& self, std::string name, const Value& address, const Objects& arguments,
         std::vector<std::uint32_t> written, const std::optional<View>& result,
         bool is_observable) {
        const auto container = result ? std::optional(result->origin.container) : std::nullopt;
        self.emit(ir::Block{ir::Routine{std::move(name), address, operands_from(arguments),
                                        std::move(written), container, is_observable}});
      },
      "name"_a, "address"_a, "arguments"_a, "written"_a, "result"_a.none(), "is_observable"_a);
  type.def("assume", &Builder::assume, "condition"_a);
}

void bind_exits(Class& type) {
  type.def(
      "check",
      [](Builder& self, const Value& condition, std::string kind, std::string message,
         Values values) {
        self.check(condition, {std::move(kind), std::move(message), std::move(values)});
      },
      "condition"_a, "kind"_a, "message"_a, "values"_a = nb::tuple());
  type.def(
      "emit_raise",
      [](Builder& self, std::string kind, std::string message, Values values) {
        self.emit(ir::Raise{{std::move(kind), std::move(message), std::move(values)}});
      },
      "kind"_a, "message"_a, "values"_a = nb::tuple());
  type.def(
      "emit_return",
      [](Builder& self, std::uint32_t form, const Objects& operands) {
        self.emit(ir::Return{form, operands_from(operands)});
      },
      "form"_a, "operands"_a);
  type.def(
      "emit_break",
      [](Builder& self, std::uint32_t target) { self.emit(ir::Break{ir::NodeId{target}}); },
      "target"_a);
}

void bind_drafts(Class& type) {
  type.def("current", [](const Builder& self) { return number(self.current()); });
  type.def(
      "resume", [](Builder& self, std::uint32_t draft) { self.resume(ir::Draft{draft}); },
      "draft"_a);
  type.def("hole", [](Builder& self) { return number(self.hole()); });
  type.def(
      "clear", [](Builder& self, std::uint32_t draft) { self.clear(ir::Draft{draft}); }, "draft"_a);
  type.def(
      "open_if",
      [](Builder& self, const Value& condition) {
        const auto [then, otherwise] = self.open_if(condition);
        return std::pair(number(then), number(otherwise));
      },
      "condition"_a);
  type.def(
      "open_for",
      [](Builder& self, Expr begin, Expr end) {
        const Builder::Opened loop = self.open_for(begin, end);
        return std::tuple(number(loop.body), number(loop.id), loop.index);
      },
      "begin"_a, "end"_a);
  type.def("open_while", [](Builder& self) { return body_and_id(self.open_while()); });
  type.def("open_label", [](Builder& self) { return body_and_id(self.open_label()); });
}

}  // namespace

ir::DType dtype_from(std::string_view name) {
  const auto dtype = ir::dtype_named(name);
  if (!dtype) throw std::invalid_argument("there is no dtype named " + std::string(name));
  return *dtype;
}

void bind_builder(nb::module_& module) {
  Class type(module, "Builder", nb::is_final());
  type.def(nb::init<ir::Program&, std::string>(), "program"_a, "name"_a, nb::keep_alive<1, 2>());
  type.def_prop_ro("function_index", &Builder::function_index);
  type.def("set_location", &Builder::set_location, "file"_a, "line"_a);
  type.def("finish", &Builder::finish);
  bind_parameters(type);
  bind_questions(type);
  bind_blocks(type);
  bind_exits(type);
  bind_drafts(type);
}

}  // namespace levada::python
