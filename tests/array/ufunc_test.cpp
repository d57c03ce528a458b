#include "array/ufunc.hpp"

#include "array/creation.hpp"
#include "array/fixture.hpp"
#include "array/promotion.hpp"

namespace levada::array {
namespace {

using enum ir::DType;
using Ufuncs = ArrayTest;

Operand typed(DType dtype) { return constant(1, dtype); }
Operand weak(DType dtype) { return Weak{constant(1, dtype)}; }
std::optional<DType> result_of(std::string_view name, const std::vector<Operand>& operands) {
  const auto loop = ufunc_loop(ufunc_named(name), operands);
  return loop ? std::optional(loop->result) : std::nullopt;
}

TEST(Promotion, FollowsNep50) {
  EXPECT_EQ(result_type({typed(Int8), typed(UInt8)}), Int16);
  EXPECT_EQ(result_type({typed(Int64), typed(UInt64)}), Float64);
  EXPECT_EQ(result_type({typed(Int32), typed(Complex64)}), Complex128);
  EXPECT_EQ(result_type({typed(UInt8), weak(Int64)}), UInt8);
  EXPECT_EQ(result_type({typed(Bool), weak(Int64)}), Int64);
  EXPECT_EQ(result_type({typed(Int8), weak(Float64)}), Float64);
  EXPECT_EQ(result_type({typed(Float16), weak(Complex128)}), Complex64);
}

TEST(Promotion, PicksNumPysLoop) {
  EXPECT_EQ(result_of("divide", {typed(Int8), typed(Int8)}), Float64);
  EXPECT_EQ(result_of("arctan2", {typed(Int8), typed(UInt8)}), Float16);
  EXPECT_EQ(result_of("sqrt", {typed(Int16)}), Float32);
  EXPECT_EQ(result_of("absolute", {typed(Complex64)}), Float32);
  EXPECT_EQ(result_of("floor_divide", {typed(Bool), typed(Bool)}), Int8);
  EXPECT_EQ(result_of("clip", {weak(Int64), typed(Int8), typed(Int8)}), Int64);
  EXPECT_EQ(result_of("subtract", {typed(Bool), typed(Bool)}), std::nullopt);
  EXPECT_EQ(result_of("bitwise_and", {typed(Int64), typed(UInt64)}), std::nullopt);
}

TEST_F(Ufuncs, EveryLoopIsOneWellTypedStore) {
  std::string expected;
  for (const DType dtype : kDTypes) {
    const View array = input({8}, dtype);
    for (const Ufunc& entry : ufuncs()) {
      const std::vector<Operand> operands(entry.arity, array);
      const auto loop = ufunc_loop(entry, operands);
      if (!loop || (entry.has(kStepsByUlp) && loop->result == Float16)) continue;
      EXPECT_EQ(std::get<View>(ufunc(builder, entry.name, operands)).dtype(), loop->result);
      expected += entry.name == "power" && is_signed(dtype) ? "MCMS" : "MS";
    }
  }
  EXPECT_EQ(outline(), expected);
}

TEST_F(Ufuncs, ComparesIntegersExactly) {
  const auto less = [&](const Operand& x, const Operand& y) {
    return as_boolean(std::get<Value>(ufunc(builder, "less", {x, y})));
  };
  EXPECT_EQ(less(typed(Int8), Weak{ir::index(257)}), true);
  EXPECT_EQ(less(ir::index(-1), typed(UInt64)), true);
  EXPECT_EQ(less(typed(UInt64), Weak{ir::index(-1)}), false);
}

TEST_F(Ufuncs, PythonIntMustFit) {
  const View bytes = input({4}, UInt8);
  EXPECT_EQ(raised([&] { ufunc(builder, "add", {bytes, Weak{ir::index(-1)}}); }), "OverflowError");
}

TEST_F(Ufuncs, OutputMustBeOfTheSameKind) {
  const View counts = input({4}, Int64);
  EXPECT_EQ(raised([&] {
              ufunc(builder, "add", {counts, weak(Float64)}, {.out = counts});
            }),
            "TypeError");
}

TEST_F(Ufuncs, OnlyTheOperatorSquares) {
  const std::vector<Operand> operands = {input({4}, Bool), Weak{ir::index(2)}};
  EXPECT_EQ(std::get<View>(ufunc(builder, "**", operands)).dtype(), Int8);
  EXPECT_EQ(std::get<View>(ufunc(builder, "power", operands)).dtype(), Int64);
}

TEST_F(Ufuncs, ResultKeepsAnOrderThatAllOperandsShare) {
  const Shape shape = {extent(), extent()};
  const View fortran = input(shape, Float64, Order::F);
  EXPECT_EQ(strides(ufunc(builder, "add", {fortran, input({shape[1]})})), (Shape{1, shape[0]}));
  EXPECT_EQ(strides(ufunc(builder, "add", {fortran, input(shape)})), (Shape{shape[1], 1}));
}

TEST_F(Ufuncs, BetsThatExtentsAreEqual) {
  ufunc(builder, "add", {input({extent(9)}), input({extent(9)})});
  EXPECT_EQ(outline(), "MS");
}

TEST_F(Ufuncs, BroadcastsAtRunTimeWhereItMust) {
  const Expr n = extent();
  const Expr m = extent();
  const View sum = std::get<View>(ufunc(builder, "add", {input({n}), input({m})}));
  const sym::Substitution sizes = {{*n.as_symbol(), 1}, {*m.as_symbol(), 7}};
  EXPECT_EQ(sym::substitute(sum.shape()[0], sizes), Expr(7));
  EXPECT_EQ(outline(), "CMS");
}

TEST_F(Ufuncs, WritesGoThroughATemporary) {
  const View array = input({extent()});
  ufunc(builder, "add", {array, array}, {.out = array});
  assign(builder, array, array);
  assign(builder, array, input(array.shape()));
  EXPECT_EQ(outline(), "MSMSMSMS");
}

}  // namespace
}  // namespace levada::array
