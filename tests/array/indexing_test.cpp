#include "array/indexing.hpp"

#include "array/fixture.hpp"

namespace levada::array {
namespace {

using Indexing = ArrayTest;

TEST_F(Indexing, ConstantSlicesMatchPython) {
  const View array = input({5});
  const auto start_and_length = [&](const Slice& slice) {
    const View cut = subscript(builder, masks, array, {slice});
    return Shape{cut.origin.subscripts[0], cut.shape()[0]};
  };
  EXPECT_EQ(start_and_length({1, -1, {}}), (Shape{1, 3}));
  EXPECT_EQ(start_and_length({-9, 9, 2}), (Shape{0, 3}));
  EXPECT_EQ(start_and_length({{}, {}, -2}), (Shape{4, 3}));
  EXPECT_EQ(start_and_length({9, -9, -1}), (Shape{4, 5}));
  EXPECT_EQ(start_and_length({3, 1, {}}), (Shape{3, 0}));
  EXPECT_EQ(start_and_length({INT64_MIN, INT64_MAX, INT64_MAX}), (Shape{0, 1}));
}

TEST_F(Indexing, RunTimeSlicesAgreeWithConstantOnes) {
  const Shape names = {extent(), any_integer(), any_integer(), any_integer()};
  const View general =
      subscript(builder, masks, input({names[0]}), {Slice{names[1], names[2], names[3]}});
  const View four = input({4});
  std::vector<std::pair<Shape, View>> cases;
  for (const int start : {-6, -4, -1, 0, 2, 4, 6}) {
    for (const int stop : {-6, -5, -2, 0, 3, 4, 6}) {
      for (const int step : {-3, -1, 1, 2}) {
        cases.push_back(
            {{4, start, stop, step}, subscript(builder, masks, four, {Slice{start, stop, step}})});
      }
    }
  }
  EXPECT_EQ(outline(), "C");
  for (const auto& [numbers, expected] : cases) {
    sym::Substitution values;
    for (std::size_t i = 0; i < names.size(); ++i) values[*names[i].as_symbol()] = numbers[i];
    for_each_node(program.functions.front().body, [&](const ir::NodePtr& node) {
      const auto* let = node->as<ir::Let>();
      if (let != nullptr) values[let->symbol] = sym::substitute(*as_expr(let->value), values);
    });
    EXPECT_EQ(sym::substitute(general.shape()[0], values), expected.shape()[0]);
    EXPECT_EQ(sym::substitute(general.origin.subscripts[0], values), expected.origin.subscripts[0]);
  }
}

TEST_F(Indexing, BetsKeepSubscriptsAffine) {
  const Expr n = extent(10);
  const Expr i = builder.index_parameter("i", {-(1 << 30), 1 << 30}, 3);
  const View cut = subscript(builder, masks, input({n, n}), {i, Slice{i, -1, {}}});
  EXPECT_EQ(cut.origin.subscripts, (Indices{i, i}));
  EXPECT_EQ(cut.shape(), Shape{n - 1 - i});
  EXPECT_EQ(outline(), "");
}

TEST_F(Indexing, UnknownIndexIsCheckedAndWrapped) {
  const Expr n = extent();
  const Expr i = any_integer();
  EXPECT_EQ(subscript(builder, masks, input({n}), {i}).origin.subscripts[0],
            sym::select(i, i, i + n));
  EXPECT_EQ(outline(), "C");
}

TEST_F(Indexing, IndexPastTheEndFails) {
  const View array = input({3});
  EXPECT_EQ(raised([&] { subscript(builder, masks, array, {Expr(3)}); }), "IndexError");
}

TEST_F(Indexing, PicksStayInPlaceUnlessParted) {
  const View array = input({3, 4, 5});
  const View picks = input({2}, DType::Int32);
  const View middle = subscript(builder, masks, array, {Slice{}, picks});
  EXPECT_EQ(middle.shape(), (Shape{3, 2, 5}));
  EXPECT_EQ(strides(middle), (Shape{5, 15, 1}));
  EXPECT_EQ(subscript(builder, masks, array, {Expr(0), Slice{}, picks}).shape(), (Shape{2, 4}));
  EXPECT_EQ(subscript(builder, masks, array, {Slice{}, picks, Ellipsis{}, picks}).shape(),
            (Shape{2, 3}));
}

TEST_F(Indexing, ScatterCopiesThenChecksThenWritesInOrder) {
  const Expr n = extent();
  assign_subscript(builder, masks, input({extent()}), {input({n}, DType::Int64)}, input({n}));
  EXPECT_EQ(outline(), "MSMSMCFS");
}

TEST_F(Indexing, MaskCountsThenFindsThenGathers) {
  const Expr n = extent();
  subscript(builder, masks, input({n}), {input({n}, DType::Bool)});
  EXPECT_EQ(outline(), "SR+SFISSMS");
}

TEST_F(Indexing, ScalarThroughAMaskIsAMap) {
  const Expr n = extent();
  assign_subscript(builder, masks, input({n}), {input({n}, DType::Bool)}, Weak{ir::index(0)});
  EXPECT_EQ(outline(), "MSMS");
}

}  // namespace
}  // namespace levada::array
