#include "array/reduction.hpp"

#include "array/fixture.hpp"
#include "array/product.hpp"
#include "array/promotion.hpp"

namespace levada::array {
namespace {

using Reductions = ArrayTest;
using Products = ArrayTest;

TEST_F(Reductions, FastestAxisGoesIntoARegister) {
  reduce(builder, "add", input({extent(), extent()}), Axes{1});
  EXPECT_EQ(outline(), "MSR+S");
}

TEST_F(Reductions, SlowerAxisUpdatesTheResult) {
  reduce(builder, "add", input({extent(), extent(), extent()}), Axes{1});
  EXPECT_EQ(outline(), "MMSMFM+");
}

TEST_F(Reductions, SumsWidenSmallIntegers) {
  const View bytes = input({4}, DType::UInt8);
  EXPECT_EQ(std::get<Value>(reduce(builder, "add", bytes, {})).dtype(), DType::UInt64);
  EXPECT_EQ(std::get<Value>(reduce(builder, "maximum", bytes, {})).dtype(), DType::UInt8);
  EXPECT_EQ(accumulate(builder, "add", input({4}, DType::Bool), 0).dtype(), DType::Int64);
}

TEST_F(Reductions, SubtractionKeepsItsOrder) {
  reduce(builder, "subtract", input({extent()}), Axes{0});
  EXPECT_EQ(outline(), "CSFS");
}

TEST_F(Reductions, NothingHasNoMaximum) {
  const View array = input({0, 3});
  EXPECT_EQ(raised([&] { reduce(builder, "maximum", array, Axes{0}); }), "ValueError");
}

TEST_F(Reductions, OnlyArgExtremesLoseFortranOrder) {
  const View array = input({3, 4, 5}, DType::Float64, Order::F);
  EXPECT_EQ(strides(reduce(builder, "add", array, Axes{1})), (Shape{1, 3}));
  EXPECT_EQ(strides(accumulate(builder, "add", array, 1)), (Shape{1, 3, 12}));
  EXPECT_EQ(strides(arg_extreme(builder, true, array, 1)), (Shape{5, 1}));
}

TEST_F(Reductions, EveryDTypeIsWellTyped) {
  for (const DType dtype : kDTypes) {
    const View array = input({3, 4}, dtype);
    for (const int axis : {0, 1}) {
      for (const char* name : {"add", "multiply", "minimum", "fmax", "logical_or", "divide"}) {
        reduce(builder, name, array, Axes{axis});
        accumulate(builder, name, array, axis);
      }
      arg_extreme(builder, false, array, axis);
    }
    EXPECT_EQ(std::get<View>(matmul(builder, array, input({4, 2}, dtype))).dtype(), dtype);
    EXPECT_EQ(std::get<View>(matmul(builder, array, input({4}, dtype))).dtype(), dtype);
  }
  EXPECT_EQ(outline().find('C'), std::string::npos);
}

TEST_F(Products, VectorsRunAlongTheMatrix) {
  const Expr n = extent();
  const View matrix = input({n, n});
  const View vector = input({n});
  matmul(builder, matrix, vector);
  matmul(builder, vector, matrix);
  matmul(builder, with_axes(matrix, {1, 0}), vector);
  EXPECT_TRUE(std::holds_alternative<Value>(dot(builder, vector, vector)));
  EXPECT_EQ(outline(),
            "MSR+S"
            "MSFM+"
            "MSFM+"
            "SR+");
}

TEST_F(Products, StackWithOneRightMatrixIsOneProduct) {
  const Shape shape = {extent(), extent(), extent()};
  matmul(builder, input(shape), input({shape[2], extent()}));
  EXPECT_EQ(outline(), "P");
}

TEST_F(Products, StacksBroadcast) {
  const Result result = matmul(builder, input({2, 1, 3, 4}), input({5, 4, 6}));
  EXPECT_EQ(std::get<View>(result).shape(), (Shape{2, 5, 3, 6}));
  EXPECT_EQ(outline(), "MMP");
}

TEST_F(Products, DotPairsEveryRowWithEveryMatrix) {
  const Result result = dot(builder, input({2, 3, 4}), input({5, 4, 6}));
  EXPECT_EQ(std::get<View>(result).shape(), (Shape{2, 3, 5, 6}));
  EXPECT_EQ(strides(result), (Shape{90, 30, 6, 1}));
}

TEST_F(Products, InnerExtentsDoNotBroadcast) {
  const View left = input({3, 4});
  const View right = input({1, 3});
  EXPECT_EQ(raised([&] { matmul(builder, left, right); }), "ValueError");
}

}  // namespace
}  // namespace levada::array
