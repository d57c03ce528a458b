#include "ir/reasoning.hpp"

#include <gtest/gtest.h>

#include <limits>
#include <random>

#include "ir/text.hpp"
#include "ir/walk.hpp"

namespace levada::ir {
namespace {

using enum DType;
const Expr n = Symbol{0};
const Expr m = Symbol{1};

TEST(Reasoning, ConsequencesFollowTheLogic) {
  using Exprs = std::vector<Expr>;
  EXPECT_TRUE(consequences(less(n, m) && less_equal(0, n), true) == (Exprs{m - n - 1, n}));
  EXPECT_TRUE(consequences(less(n, 0) || !less(n, m), false) == (Exprs{n, m - n - 1}));
  EXPECT_TRUE(consequences(equal(n, m), true) == (Exprs{n - m, m - n}));
  EXPECT_TRUE(consequences(less(n, 0) || less(m, 0), true).empty());
}

TEST(Reasoning, InequalityTightensABound) {
  sym::Facts facts;
  assume(facts, !equal(n, 0) && less_equal(0, n));
  EXPECT_EQ(decide(less(0, n), facts), true);
  EXPECT_EQ(decide(less(1, n), facts), std::nullopt);
}

TEST(Reasoning, SeesThroughACastOnlyIfItIsLossless) {
  const Value small = apply(Op::Less, {cast(index(n), Int8), integer(5, Int8)});
  for (const std::int64_t high : {127, 128}) {
    sym::Facts facts;
    facts.declare(Symbol{0}, {0, high});
    assume(facts, small);
    EXPECT_EQ(facts.proves_less(n, 5), high == 127);
  }
}

TEST(Reasoning, OverflowTestsNeedBounds) {
  const Value wraps = apply(Op::MultiplyOverflows, {index(n), index(n)});
  sym::Facts facts;
  EXPECT_EQ(decide(wraps, facts), std::nullopt);
  facts.declare(Symbol{0}, {-1000, 1000});
  EXPECT_EQ(decide(wraps, facts), false);
}

TEST(Reasoning, HugeCoefficientsAreMerelyUnknown) {
  const std::int64_t largest = std::numeric_limits<std::int64_t>::max();
  const Value condition = less(n * -largest, n * largest);
  sym::Facts facts;
  assume(facts, condition);
  EXPECT_EQ(decide(condition, facts), std::nullopt);
}

TEST(Reasoning, ALetKeepsItsRange) {
  sym::Facts facts;
  const Value masked = apply(Op::And, {load({{5, Int32}, {}}), integer(15, Int32)});
  learn_from(facts, *make_node({}, {}, Block{Let{Symbol{6}, masked}}));
  EXPECT_EQ(decide(apply(Op::Less, {cast(use(Symbol{6}, Int32), Int64), index(16)}), facts), true);
}

TEST(Reasoning, IntervalsAndDecisionsHoldForRandomGraphs) {
  const Op ops[] = {Op::Add,         Op::Subtract,  Op::Multiply, Op::Negate,    Op::Abs,
                    Op::FloorDivide, Op::Remainder, Op::Fmod,     Op::Minimum,   Op::Maximum,
                    Op::And,         Op::Or,        Op::Xor,      Op::ShiftLeft, Op::ShiftRight};
  const DType dtypes[] = {Int8, UInt8, Int32, Int64, UInt64};
  std::mt19937 random(1);
  const auto between = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  const std::function<Value(DType, int)> graph = [&](DType dtype, int depth) {
    if (depth == 0)
      return cast(index(between(0, 2) == 0 ? Expr(between(-9, 70)) : between(0, 1) ? n : m), dtype);
    if (between(0, 5) == 0) return cast(graph(dtypes[between(0, 4)], depth - 1), dtype);
    const Op op = ops[between(0, std::size(ops) - 1)];
    std::vector<Value> operands;
    while (std::ssize(operands) < info(op).arity)
      operands.push_back(graph(dtype, between(0, depth - 1)));
    return ir::apply(op, operands);
  };
  int decided = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    sym::Facts facts;
    sym::Substitution point;
    for (const Symbol symbol : {Symbol{0}, Symbol{1}}) {
      const int actual = between(-12, 20);
      facts.declare(symbol, {actual - between(0, 9), actual + between(0, 9)});
      point[symbol] = actual;
    }
    const DType dtype = dtypes[between(0, 4)];
    const Value value = graph(dtype, 3);
    const sym::Interval range = interval(value, facts);
    std::int64_t actual = *as_expr(cast(substitute(value, point), Int64))->as_constant();
    if (dtype == UInt64 && actual < 0) actual = sym::Interval{}.high;
    ASSERT_TRUE(range.low <= actual && actual <= range.high) << to_string(value);
    const Op comparisons[] = {Op::Equal, Op::NotEqual, Op::Less, Op::LessEqual};
    const Value condition = apply(comparisons[trial % 4], {value, graph(dtype, 1)});
    if (const auto answer = decide(condition, facts)) {
      ++decided;
      ASSERT_EQ(answer, as_boolean(substitute(condition, point))) << to_string(condition);
    }
  }
  EXPECT_GT(decided, 500);
}

}  // namespace
}  // namespace levada::ir
