#include "array/reshape.hpp"

#include "array/broadcast.hpp"
#include "array/creation.hpp"
#include "array/fixture.hpp"

namespace levada::array {
namespace {

using Reshape = ArrayTest;

TEST_F(Reshape, UnitAxesKeepTheContainer) {
  const Expr n = extent(9, 5);
  const View array = input({n});
  const View column = reshape(builder, array, {-1, 1});
  EXPECT_EQ(column.origin, array.origin);
  EXPECT_EQ(column.shape(), (Shape{n, 1}));
}

TEST_F(Reshape, SplitsAndMergesWithoutACopy) {
  const Expr n = extent(9, 5);
  const Expr m = extent(7, 5);
  const View gapped = sliced(input({8, n, m}), 0, 0, 4, 2);
  EXPECT_EQ(strides(reshape(builder, gapped, {2, 2, -1})), (Shape{4 * n * m, 2 * n * m, 1}));
  EXPECT_EQ(outline(), "");
}

TEST_F(Reshape, CopiesATransposedMatrix) {
  const View array = input({extent(9, 5), extent(7, 5)}, DType::Float64, Order::F);
  EXPECT_EQ(strides(reshape(builder, array, {-1}, Order::F)), Shape{1});
  EXPECT_EQ(strides(reshape(builder, array, {-1})), Shape{1});
  EXPECT_EQ(outline(), "MMS");
}

TEST_F(Reshape, DecidesAtRunTimeWhereItMust) {
  reshape(builder, sliced(input({6, 8}), 1, 0, sym::min(extent(), 8)), {-1});
  EXPECT_EQ(outline(), "IMMSO");
}

TEST_F(Reshape, RavelLeavesNoGaps) {
  EXPECT_EQ(strides(ravel(builder, sliced(input({8}), 0, 0, 4, 2))), Shape{1});
  EXPECT_EQ(outline(), "MS");
}

TEST_F(Reshape, SizesMustAgree) {
  const View array = input({7});
  EXPECT_EQ(raised([&] { reshape(builder, array, {2, -1}); }), "ValueError");
}

TEST_F(Reshape, DiagonalAndComplexPartsAreViews) {
  const View array = input({3, 5}, DType::Complex64);
  const View below = diagonal(builder, array, -1, 0, 1);
  EXPECT_EQ(below.origin.subscripts, (Indices{1, 0}));
  EXPECT_EQ(below.shape(), Shape{2});
  EXPECT_EQ(strides(complex_part(builder, below, true)), Shape{12});
  EXPECT_EQ(outline(), "");
}

TEST_F(Reshape, CopiesMakeRepeatedAxesFastest) {
  const View rows = broadcast_to(builder, input({2}), {3, 2});
  EXPECT_EQ(strides(copy(builder, rows, DType::Float64)), (Shape{1, 3}));
}

TEST_F(Reshape, ConcatenationKeepsASharedOrder) {
  const View fortran = input({3, 4}, DType::Float64, Order::F);
  EXPECT_EQ(strides(concatenate(builder, {fortran, fortran}, 0)), (Shape{1, 6}));
  EXPECT_EQ(strides(concatenate(builder, {fortran, input({3, 4})}, -1)), (Shape{8, 1}));
}

}  // namespace
}  // namespace levada::array
