#pragma once

#include <gtest/gtest.h>

#include "array/layout.hpp"
#include "array/masks.hpp"
#include "array/shape.hpp"
#include "ir/verify.hpp"
#include "ir/walk.hpp"

namespace levada::sym {
inline void PrintTo(Expr expr, std::ostream* out) { *out << to_string(expr); }
}  // namespace levada::sym

namespace levada::array {

/// A function being written, which must verify once it is looked at.
class ArrayTest : public testing::Test {
 protected:
  ArrayTest() { builder.set_betting(true); }

  /// An extent that nothing can be bet on, unless it has a sample.
  Expr extent(std::optional<std::int64_t> sample = std::nullopt, std::int64_t low = 0) {
    return builder.index_parameter("n", {low, 1 << 20}, sample);
  }
  Expr any_integer() { return builder.index_parameter("i", {}, std::nullopt); }
  View input(const Shape& shape, DType dtype = DType::Float64, Order order = Order::C) {
    const Axes axes = plain_order(static_cast<int>(shape.size()), order);
    return builder.array_parameter("a", dtype, ir::dense_layout(shape, axes), 0);
  }
  Shape strides(const View& array) { return strides_of(builder, array); }
  Shape strides(const Result& result) { return strides(std::get<View>(result)); }

  /// A letter for each node in the order written: `M`ap, `F`or, `R`educe, `I`f, `C`heck, `S`tore,
  /// `+` for a combining store, `P`roduct and `O`pen.
  std::string outline() {
    builder.emit(ir::Return{});
    std::string letters;
    for_each_node(finished(), [&](const ir::NodePtr& node) {
      if (node->as<ir::Map>()) letters += 'M';
      if (node->as<ir::For>()) letters += 'F';
      if (node->as<ir::Reduce>()) letters += 'R';
      if (node->as<ir::IfElse>()) letters += 'I';
      if (node->as<ir::Check>()) letters += 'C';
      if (node->as<ir::Product>()) letters += 'P';
      if (node->as<ir::Open>()) letters += 'O';
      if (const auto* store = node->as<ir::Store>()) letters += store->combine ? '+' : 'S';
    });
    return letters;
  }

  /// The exception that `action` is certain to raise.
  std::string raised(const std::function<void()>& action) {
    const ir::Draft outer = builder.current();
    builder.resume(builder.open_if(builder.scalar_parameter("taken", DType::Bool)).first);
    EXPECT_THROW(action(), ir::PathEnded);
    builder.resume(outer);
    builder.emit(ir::Return{});
    std::string kind;
    for_each_node(finished(), [&](const ir::NodePtr& node) {
      if (const auto* raise = node->as<ir::Raise>()) kind = raise->failure.kind;
    });
    return kind;
  }

  ir::Program program;
  Builder builder{program, "f"};
  Masks masks;

 private:
  ir::NodePtr finished() {
    builder.finish();
    EXPECT_EQ(find_fault(program), std::nullopt);
    return program.functions.front().body;
  }
};

}  // namespace levada::array
