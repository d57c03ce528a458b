#pragma once

#include <gmock/gmock.h>

#include "ir/builder.hpp"
#include "ir/text.hpp"
#include "ir/verify.hpp"
#include "ir/walk.hpp"

namespace levada::test {

using namespace ir;

inline const Failure kFailure{"IndexError", "out", {}};

inline Value plus(const Value& left, const Value& right) { return apply(Op::Add, {left, right}); }
inline Value minus(const Value& left, const Value& right) {
  return apply(Op::Subtract, {left, right});
}
inline Value times(const Value& left, const Value& right) {
  return apply(Op::Multiply, {left, right});
}
inline Value is_positive(const Value& value) { return apply(Op::Less, {real(0), value}); }

/// A container, to subscript.
struct Array {
  Array(const View& whole) : container(whole.origin.container) {}  // NOLINT
  template <class... Subscripts>
  Memlet operator()(Subscripts... subscripts) const {
    return {container, {Expr(subscripts)...}};
  }
  Container container;
};

/// A function of a size `n`, two vectors and a square matrix, for a test to give a body.
class SampleFunction : public testing::Test {
 protected:
  Array parameter(std::vector<Expr> shape, DType dtype = DType::Float64) {
    return builder.array_parameter("array", dtype, dense_layout(std::move(shape)), 0);
  }
  Array temporary(std::vector<Expr> shape, DType dtype = DType::Float64) {
    return builder.allocate(dtype, dense_layout(std::move(shape)));
  }
  Memlet variable(const Value& initial) {
    const Memlet made = builder.variable(initial.dtype());
    builder.store(made, initial);
    return made;
  }
  Memlet reference_to(const Array& vector) {
    const Memlet made = builder.variable(DType::Reference);
    point(made, vector);
    return made;
  }
  void point(const Memlet& reference, const Array& vector) {
    builder.emit(Block{Point{reference, vector(0)}});
  }
  Array open(const Memlet& reference, DType dtype = DType::Float64) {
    return builder.open(dtype, dense_layout({n}), reference);
  }
  /// Passes `argument` to a function whose body does not matter.
  void call(const Memlet& argument) {
    Builder callee(program, "callee");
    callee.array_parameter("array", argument.container.dtype, {}, 0);
    callee.emit(Return{});
    callee.finish();
    builder.emit(Block{Call{callee.function_index(), {argument}, {}}});
  }

  Value read(const Memlet& element) { return builder.let(load(element)); }
  void store(const Memlet& element, const Value& value) { builder.store(element, value); }
  void check(const Value& condition) { builder.check(condition, kFailure); }
  void each(const Builder::LoopBody& body) { builder.map_loop(0, n, body); }
  void in_order(const Builder::LoopBody& body) { builder.for_loop(0, n, body); }
  /// A new vector with `element(i)` at each `i`.
  Array computed(const std::function<Value(Expr)>& element) {
    const Array made = temporary({n});
    each([&](Expr i) { store(made(i), element(i)); });
    return made;
  }

  Function& finish(std::vector<Operand> results = {}) {
    builder.emit(Return{0, std::move(results)});
    builder.finish();
    EXPECT_EQ(find_fault(program), std::nullopt);
    return function();
  }
  Function& function() { return program.functions.front(); }

  template <class Pass>
  void run(const Pass& pass) {
    if (!function().body) finish();
    if constexpr (std::is_invocable_v<Pass, Function&, Names&>) {
      function().body = pass(function(), program.names);
    } else {
      function().body = pass(function(), program.names, /*settings=*/{});
    }
    EXPECT_EQ(find_fault(program), std::nullopt) << text();
  }

  std::string text() { return to_string(function().body); }
  /// The control structure alone, such as "for(map()) if()".
  std::string outline() { return outline(function().body); }
  template <class Kind>
  int count() {
    int found = 0;
    for_each_node(function().body, [&](const NodePtr& node) { found += node->as<Kind>() ? 1 : 0; });
    return found;
  }
  int count(Placement placement) {
    int found = 0;
    for_each_node(function().body, [&](const NodePtr& node) {
      found += node->as<Allocate>() && node->as<Allocate>()->placement == placement ? 1 : 0;
    });
    return found;
  }

  Program program;
  Builder builder{program, "f"};
  const Expr n = builder.index_parameter("n", {8, 1 << 30}, std::nullopt);
  const Array a = parameter({n});
  const Array b = parameter({n});
  const Array m = parameter({n, n});

 private:
  static std::string outline(const NodePtr& node) {
    std::string inside;
    for_each_child(*node, [&](const NodePtr& child) {
      const std::string part = outline(child);
      const bool is_else = node->as<IfElse>() && child == node->as<IfElse>()->otherwise;
      if (!part.empty()) inside += (inside.empty() ? "" : " ") + (is_else ? "else " + part : part);
    });
    if (node->as<Check>()) return "check";
    if (node->as<Raise>()) return "raise";
    if (node->as<Break>()) return "break";
    if (node->as<Continue>()) return "continue";
    const char* name = node->as<For>()      ? "for"
                       : node->as<Map>()    ? "map"
                       : node->as<Reduce>() ? "reduce"
                       : node->as<While>()  ? "while"
                       : node->as<IfElse>() ? "if"
                                            : nullptr;
    return name != nullptr ? name + ("(" + inside + ")") : inside;
  }
};

}  // namespace levada::test
