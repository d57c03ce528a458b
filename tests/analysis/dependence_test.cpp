#include "analysis/dependence.hpp"

#include "analysis/cost.hpp"
#include "analysis/sample_function.hpp"
#include "ir/reasoning.hpp"

namespace levada::test {
namespace {

class Dependence : public SampleFunction {
 protected:
  /// For each loop at the top of the function, in order.
  std::vector<bool> carried() {
    const analysis::Aliasing aliasing(finish());
    std::vector<bool> answers;
    for (const NodePtr& node : nodes_of(function().body)) {
      if (!node->as_loop()) continue;
      answers.push_back(carries_dependence(*node->as_loop(), aliasing, entry_facts(function())));
    }
    return answers;
  }
};

using Answers = std::vector<bool>;

TEST_F(Dependence, ShiftsInEitherDirectionAreCarried) {
  in_order([&](Expr i) { store(a(i), plus(load(a(i)), load(b(0)))); });
  builder.for_loop(1, n, [&](Expr i) { store(a(i), load(a(i - 1))); });
  builder.for_loop(1, n, [&](Expr i) { store(a(i - 1), load(a(i))); });
  in_order([&](Expr i) { store(a(0), load(b(i))); });
  EXPECT_EQ(carried(), Answers({false, true, true, true}));
}

TEST_F(Dependence, StridesAndRangesKeepElementsApart) {
  const Expr half = sym::floor_div(n, 2);
  builder.for_loop(0, half, [&](Expr i) { store(a(2 * i), load(a(2 * i + 1))); });
  builder.for_loop(0, half, [&](Expr i) { store(a(i), load(a(n - 1 - i))); });
  in_order([&](Expr i) { store(a(i), load(a(n - 1 - i))); });
  in_order([&](Expr i) { store(a(sym::floor_div(i, 2)), load(b(i))); });
  EXPECT_EQ(carried(), Answers({false, false, true, true}));
}

TEST_F(Dependence, InnerLoopsAndConditionsCount) {
  in_order([&](Expr i) { builder.for_loop(0, i, [&](Expr j) { store(m(i, j), load(m(j, i))); }); });
  in_order([&](Expr i) { in_order([&](Expr j) { store(m(i, j), load(m(j, i))); }); });
  in_order([&](Expr i) { builder.if_else(less(0, i), [&] { store(a(i), load(a(0))); }); });
  in_order([&](Expr i) { builder.for_loop(0, n - i, [&](Expr j) { store(a(i + j), real(1)); }); });
  EXPECT_EQ(carried(), Answers({false, true, false, true}));
}

TEST_F(Dependence, ALoadedSubscriptMayBeAnything) {
  const Array places = parameter({n}, DType::Int64);
  in_order([&](Expr i) { store(a(i), load(b(builder.let_index(load(places(i)))))); });
  in_order([&](Expr i) { store(a(i + builder.let_index(load(places(i)))), real(1)); });
  in_order([&](Expr i) { store(m(i, builder.let_index(load(places(i)))), real(1)); });
  EXPECT_EQ(carried(), Answers({false, true, false}));
}

TEST_F(Dependence, AStepThatMayBeZeroIsCarried) {
  const Expr step = builder.index_parameter("step", {0, 1}, std::nullopt);
  in_order([&](Expr i) { store(a(i * step), load(b(i))); });
  EXPECT_EQ(carried(), Answers({true}));
}

TEST_F(Dependence, OtherNamesForTheSameMemoryConflict) {
  builder.may_overlap(a.container, b.container);
  in_order([&](Expr i) { store(a(i), load(b(i))); });
  builder.for_loop(1, n, [&](Expr i) {
    const Array moving = builder.alias(DType::Float64, dense_layout({i + 1}), m(0, n - 1 - i));
    store(moving(i), real(1));
  });
  EXPECT_EQ(carried(), Answers({true, true}));
}

TEST_F(Dependence, MemoryOfOneIterationIsPrivate) {
  const Memlet outer = variable(real(0));
  in_order([&](Expr i) {
    const Array own = temporary({n});
    const Array view = builder.alias(DType::Float64, dense_layout({n}), own(0));
    store(view(0), load(variable(load(b(i)))));
    store(a(i), load(own(0)));
  });
  in_order([&](Expr i) { store(outer, load(b(i))); });
  EXPECT_EQ(carried(), Answers({false, true}));
}

TEST_F(Dependence, ACallMayTouchWhatItsListHolds) {
  const Array list = temporary({1}, DType::Reference);
  point(list(0), a);
  in_order([&](Expr) {
    const Array own = temporary({1}, DType::Reference);
    point(own(0), a);
    call(own(0));
  });
  EXPECT_EQ(carried(), Answers({true}));
}

TEST_F(Dependence, WorkCountsATriangleAsHalfASquare) {
  builder.for_loop(0, 8, [&](Expr i) {
    builder.for_loop(0, i, [&](Expr j) { store(m(i, j), plus(load(a(j)), real(1))); });
  });
  EXPECT_EQ(analysis::work_of(nodes_of(finish().body).front()), real(8 * 4 * 3));
}

}  // namespace
}  // namespace levada::test
