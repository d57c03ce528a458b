#include "ir/builder.hpp"

#include <gtest/gtest.h>

#include "ir/text.hpp"
#include "ir/verify.hpp"

namespace levada::ir {
namespace {

const Failure kFailure{"IndexError", "out", {}};

class Building : public testing::Test {
 protected:
  Expr size(std::optional<std::int64_t> sample = std::nullopt) {
    return builder.index_parameter("n", {0, 1 << 30}, sample);
  }

  /// The text of the finished body.
  std::string finish() {
    builder.emit(Return{});
    builder.finish();
    EXPECT_EQ(find_fault(program), std::nullopt);
    return to_string(program.functions[0].body);
  }
  const std::vector<Value>& preconditions() { return program.functions[0].preconditions; }

  Program program;
  Builder builder{program, "f"};
};

TEST_F(Building, NestsFollowTheOrderAndSkipUnitExtents) {
  const Expr n = size();
  const View array = builder.allocate(DType::Int64, dense_layout({n, 1, 4}));
  builder.map_nest(array.shape(), {2, 1, 0}, [&](const std::vector<Expr>& at) {
    builder.check(less(at[0], n) && less_equal(0, at[2]), kFailure);
    builder.store(array.at(at), index(7));
  });
  EXPECT_EQ(finish(), R"(allocate c1: int64[s0, 1, 4] strides [4, 4, 1]
map s2 in [0, 4):
  map s3 in [0, s0):
    c1[s3, 0, s2] = 7
return form 0 ()
)");
}

TEST_F(Building, ChecksOnlyWhatIsOpenAndOnlyOnce) {
  const Expr n = size();
  for (int round = 0; round < 2; ++round) builder.check(less_equal(0, n) && less(n, 9), kFailure);
  builder.if_else(less(n, 3), [&] { builder.check(less(5, n), kFailure); });
  EXPECT_TRUE(builder.holds(less_equal(3, n)));
  EXPECT_EQ(finish(), R"(check s0 < 9 else IndexError("out")
if s0 < 3:
  raise IndexError("out")
return form 0 ()
)");
}

TEST_F(Building, AFailureInALoopDoesNotEndItsBranch) {
  const Expr n = size();
  builder.if_else(less(n, 3), [&] {
    builder.resume(builder.open_for(0, n).body);
    builder.fail(kFailure);
  });
  EXPECT_FALSE(builder.holds(less_equal(3, n)));
}

TEST_F(Building, HolesAndUnusedLabelsAreSpliced) {
  const Draft outer = builder.current();
  const Draft hole = builder.hole();
  const auto unused = builder.open_label();
  const auto used = builder.open_label();
  builder.resume(hole);
  const Memlet variable = builder.variable(DType::Int64);
  builder.resume(unused.body);
  builder.store(variable, index(1));
  builder.resume(used.body);
  builder.emit(Break{used.id});
  builder.resume(outer);
  EXPECT_EQ(finish(), "register c0: int64\nc0 = 1\nsequence #3:\n  break #3\nreturn form 0 ()\n");
}

TEST_F(Building, LateParametersAreKnownEverywhereAndSurviveClearing) {
  const Draft outer = builder.current();
  const auto loop = builder.open_for(0, 10);
  const Expr n = size();
  builder.resume(loop.body);
  builder.check(less(loop.index, n), kFailure);
  EXPECT_TRUE(builder.holds(less(0, n)));
  builder.clear(loop.body);
  EXPECT_FALSE(builder.holds(less(0, n)));
  EXPECT_TRUE(builder.holds(less_equal(0, n + loop.index)));
  builder.resume(outer);
  EXPECT_EQ(finish(), "for s0 in [0, 10):\n  pass\nreturn form 0 ()\n");
}

TEST_F(Building, BetsOnlyOnWhatTheSamplesMeet) {
  const Expr n = size(10);
  const Expr m = size(20);
  EXPECT_FALSE(builder.holds(less_equal(n, m)));
  builder.set_betting(true);
  EXPECT_FALSE(builder.holds(less(3, n) && less(m, n)));
  for (int round = 0; round < 2; ++round) {
    builder.for_loop(0, n, [&](Expr i) { EXPECT_TRUE(builder.holds(less(i, m))); });
  }
  finish();
  ASSERT_EQ(preconditions().size(), 5);
  EXPECT_TRUE(preconditions().back() == less_equal(0, m - n));
}

TEST_F(Building, EqualitiesAndPinsAreOnePreconditionEach) {
  const Expr n = size(10);
  const Expr m = size(10);
  builder.set_betting(true);
  EXPECT_TRUE(builder.holds(equal(n, m) || equal(n, 1)));
  builder.set_betting(false);
  EXPECT_EQ(builder.pin(m + 1), 11);
  EXPECT_EQ(builder.pin(n), 10);
  EXPECT_EQ(builder.pin(builder.index_parameter("k", {}, std::nullopt)), std::nullopt);
  finish();
  ASSERT_EQ(preconditions().size(), 6);
  EXPECT_NE(as_tasklet(preconditions()[4], Op::Equal), nullptr);
}

TEST_F(Building, NoPreconditionCanOverflowOnEntry) {
  const Expr k = builder.index_parameter("k", {}, 3);
  builder.set_betting(true);
  builder.if_else(less(0, k) && less(k, 100), [&] {
    EXPECT_FALSE(builder.holds(equal(k * k * k, 27)));
    EXPECT_EQ(builder.pin(k * k), 9);
  });
  finish();
  ASSERT_EQ(preconditions().size(), 1);
  EXPECT_EQ(to_string(preconditions()[0]), "s0 == 3");
}

TEST_F(Building, AnExceptionReturnsToTheOuterDraft) {
  const Draft outer = builder.current();
  EXPECT_THROW(builder.map_loop(0, 4, [](Expr) { throw std::runtime_error("stop"); }),
               std::runtime_error);
  EXPECT_EQ(builder.current(), outer);
}

}  // namespace
}  // namespace levada::ir
