#include "symbolic/facts.hpp"

#include <gmock/gmock.h>

#include "symbolic/samples.hpp"

namespace levada::sym {
namespace {

using testing::Contains;
using testing::IsEmpty;
using testing::Optional;
using testing::UnorderedElementsAre;

constexpr std::int64_t kInt32Max = (std::int64_t{1} << 31) - 1;
// The numbers run against the order of declaration, which is the one that counts.
const Expr n = nth(90), m = nth(80), b = nth(70), l = nth(60);
const Expr i = nth(9), j = nth(8), k = nth(7), x = nth(6);

class FactsTest : public testing::Test {
 protected:
  FactsTest() {
    declare(n, {5, kInt32Max});
    declare(m, {5, kInt32Max});
  }

  void declare(Expr symbol, Interval range = {}) { facts.declare(*symbol.as_symbol(), range); }
  void loop(Expr index, Expr begin, Expr end) {
    facts.declare_index(*index.as_symbol(), begin, end);
  }
  bool in_range(Expr value, Expr end) const {
    return facts.proves_nonnegative(value) && facts.proves_less(value, end);
  }
  Facts assuming(Expr condition) const {
    Facts copy = facts;
    copy.assume_nonnegative(condition);
    return copy;
  }
  /// Over the symbols that are not loop indices.
  std::optional<std::vector<Expr>> conditions(
      Expr goal, std::function<bool(Expr)> is_likely = [](Expr) { return true; }) const {
    const auto found = facts.sufficient_conditions(
        goal, {[](Symbol symbol) { return symbol >= nth(10); }, is_likely});
    if (found) {
      Facts guarded = facts;
      for (const Expr& condition : *found) guarded.assume_nonnegative(condition);
      EXPECT_TRUE(guarded.proves_nonnegative(goal)) << "under its own guard: " << to_string(goal);
    }
    return found;
  }

  Facts facts;
};

TEST_F(FactsTest, Stencil) {
  loop(i, 1, n - 1);
  EXPECT_TRUE(in_range(i - 1, n));
  EXPECT_TRUE(in_range(i + 1, n));
  EXPECT_EQ(facts.is_nonnegative(i - 2), Answer::Unknown);
  EXPECT_EQ(facts.is_nonnegative(i - n), Answer::No);
}

TEST_F(FactsTest, Band) {
  declare(b);
  loop(i, 1, n + 1);
  loop(j, max(1, i - b), min(m, i + b) + 1);
  EXPECT_TRUE(in_range(j - 1, m));
  EXPECT_TRUE(in_range(j - i + b, 2 * b + 1));
  EXPECT_TRUE(facts.proves_nonnegative(b));
}

TEST_F(FactsTest, ReversedLoop) {
  loop(k, 0, n);
  const Expr index = n - 1 - k;
  EXPECT_TRUE(in_range(index, n));
  EXPECT_TRUE(assuming(index - 1).proves_nonnegative(index - 1));
  EXPECT_TRUE(assuming(n - 2 - index).proves_less(index + 1, n));
  EXPECT_FALSE(facts.proves_nonnegative(index - 1));
}

TEST_F(FactsTest, StridedLoops) {
  loop(i, 0, floor_div(n, 2));
  EXPECT_TRUE(facts.proves_less_equal(2 * i + 2, n));
  EXPECT_FALSE(facts.proves_less_equal(2 * i + 3, n));
  loop(k, 0, floor_div(n - 1 + 2, 3));
  EXPECT_TRUE(facts.proves_less(1 + 3 * k, n));
  declare(b, {1, kInt32Max});
  loop(j, 0, floor_div(n + b - 1, b));
  EXPECT_TRUE(in_range(j * b, n));
}

TEST_F(FactsTest, FlatIndices) {
  loop(i, 0, n);
  loop(j, 0, m);
  EXPECT_TRUE(in_range(i * m + j, n * m));
  EXPECT_TRUE(facts.proves_less(i * i, n * n));
  EXPECT_EQ(facts.simplify(floor_div(i * m + j, m)), i);
  EXPECT_EQ(facts.simplify(mod(i * m + j, m)), j);
}

TEST_F(FactsTest, UnflattenedIndices) {
  declare(b, {0, kInt32Max});
  declare(l, {0, kInt32Max});
  loop(x, 0, b * l);
  EXPECT_TRUE(in_range(floor_div(x, l), b));
  EXPECT_TRUE(in_range(mod(x, l), l));
}

TEST_F(FactsTest, Remainders) {
  declare(x);
  EXPECT_TRUE(in_range(mod(x, n), n));
  EXPECT_TRUE(in_range(-mod(x, -n), n));
  EXPECT_EQ(facts.simplify(mod(-1, n)), n - 1);
}

TEST_F(FactsTest, ALaterSymbolBoundsEarlierOnes) {
  declare(b);
  loop(i, 0, b);
  EXPECT_TRUE(facts.proves_less(0, b));
  loop(j, 0, i);
  EXPECT_TRUE(facts.proves_less(0, i));
  EXPECT_TRUE(facts.proves_less(1, b));
  loop(k, j + 1, i);
  EXPECT_TRUE(facts.proves_nonnegative(i - j - 2));
}

TEST_F(FactsTest, ALoopOverASliceShowsThatItIsNotEmpty) {
  declare(b, {0, kInt32Max});
  loop(i, 0, max(0, b - 2));
  EXPECT_TRUE(in_range(i + 2, b));
  EXPECT_EQ(facts.simplify(min(1, b)), Expr(1));
}

TEST_F(FactsTest, AChoiceThatClampsIsAnExtreme) {
  EXPECT_EQ(facts.simplify(select(x, min(x, n - 1), 0)), max(min(x, n - 1), 0));
  EXPECT_EQ(facts.simplify(select(x - n, n - 1, max(x, 0))), min(max(x, 0), n - 1));
  // The ends may cross, or the test may lie elsewhere.
  for (const Expr& other : {select(x, min(x, n - m), 0), select(x + 1, min(x, n - 1), 0)})
    EXPECT_EQ(facts.simplify(other), other);
}

TEST_F(FactsTest, SimplifiesWhatIsDecided) {
  loop(i, 0, n);
  loop(j, 0, i);
  EXPECT_EQ(facts.simplify(max(0, min(j, n))), j);
  EXPECT_EQ(facts.simplify(select(i, i, i + n)), i);
  EXPECT_EQ(facts.simplify(floor_div(n * m, m)), n);
  EXPECT_EQ(facts.simplify(mod(i, n)), i);
  EXPECT_EQ(facts.simplify(floor_div(n - 1, 2) + 1), floor_div(n + 1, 2));
  EXPECT_EQ(facts.simplify(min(i, m)), min(i, m));
}

TEST_F(FactsTest, ChoicesThatHoldByTurns) {
  declare(x);
  EXPECT_TRUE(facts.proves_nonnegative(max(x, -x)));
  EXPECT_TRUE(facts.proves_equal(max(x, n) + min(x, n), x + n));
  EXPECT_TRUE(facts.proves_equal(floor_div(max(n, 0), m), floor_div(n, m)));
}

TEST_F(FactsTest, WrappedIndex) {
  loop(i, -n, n);
  EXPECT_TRUE(in_range(select(i, i, i + n), n));
  declare(x);
  const Expr wrapped = select(x, x, x + n);
  EXPECT_FALSE(facts.proves_less(wrapped, n));
  EXPECT_TRUE(assuming(n - 1 - wrapped).proves_less_equal(wrapped, n));
}

TEST_F(FactsTest, AnEntrySymbolGetsFactsLate) {
  declare(b);
  loop(i, 0, b);
  loop(j, 0, i);
  EXPECT_FALSE(facts.fits(j));
  facts.assume_nonnegative(100 - b);
  EXPECT_EQ(facts.interval(j).high, 98);
  EXPECT_TRUE(assuming(n - b).proves_less(j, n));
}

TEST_F(FactsTest, FitsLooksAtOperandsAndAtFacts) {
  declare(x);
  EXPECT_TRUE(facts.fits(n * m));
  EXPECT_FALSE(facts.fits(mod(x + 1, n)));
  declare(b, {1, kInt32Max});
  loop(i, 0, n);
  EXPECT_FALSE(facts.fits(i * m * b));
  EXPECT_TRUE(assuming((std::int64_t{1} << 60) - n * m * b).fits(i * m * b));
}

TEST_F(FactsTest, EqualitiesReplaceTheLaterSymbol) {
  Facts halves = assuming(m - n - 4);
  halves.assume_nonnegative(n + 4 - m);
  EXPECT_EQ(halves.simplify(m), n + 4);
  facts.assume_zero(m - n - 4);
  EXPECT_EQ(facts.simplify(m * 2), 2 * n + 8);
  declare(b);
  facts.assume_zero(b - min(m, 9) * n);
  EXPECT_EQ(facts.simplify(b), 9 * n);
  facts.assume_zero(n - 7);
  EXPECT_EQ(facts.simplify(m), Expr(11));
}

TEST_F(FactsTest, NonlinearEqualities) {
  declare(k, {0, kInt32Max});
  declare(l, {0, kInt32Max});
  facts.assume_zero(n * m - k * l);
  EXPECT_TRUE(facts.proves_equal(n * m, k * l));
  loop(i, 0, k);
  loop(j, 0, l);
  EXPECT_TRUE(in_range(i * l + j, n * m));
  facts.assume_zero(k - n - 1);
  EXPECT_TRUE(facts.proves_equal(n * m, k * l));
}

TEST_F(FactsTest, DeclaringAgainForgets) {
  loop(i, 0, n);
  loop(j, 0, i);
  declare(k);
  facts.assume_zero(k - i);
  loop(i, 0, m);
  EXPECT_FALSE(facts.proves_less(i, n));
  EXPECT_FALSE(facts.proves_less(j, i));
  EXPECT_EQ(facts.simplify(k), k);
}

TEST_F(FactsTest, EverythingHoldsWhereNothingRuns) {
  loop(i, n, n);
  EXPECT_TRUE(facts.proves_less(m, i));
}

TEST_F(FactsTest, ExtremeConstantsDoNotThrow) {
  const Interval ends;
  declare(x);
  loop(i, ends.low, ends.high);
  facts.assume_zero(x * ends.low + n);
  facts = Facts();
  EXPECT_TRUE(facts.proves_less(-2, ends.high));
  EXPECT_FALSE(facts.proves_less(x * ends.low, x * ends.high));
  EXPECT_FALSE(facts.fits(x + ends.high));
}

TEST_F(FactsTest, ConstraintsFollowTheBounds) {
  loop(i, 0, n);
  loop(j, i + 1, m);
  const std::vector<Expr> constraints = facts.constraints_on(j.symbols());
  for (const Expr& expected : {j - i - 1, m - 1 - j, n - 1 - i, i, n - 5}) {
    EXPECT_THAT(constraints, Contains(expected));
  }
}

TEST_F(FactsTest, BetsOnTheSymbolicBound) {
  loop(i, 0, n);
  EXPECT_THAT(conditions(n - 1 - i), Optional(IsEmpty()));
  EXPECT_THAT(conditions(m - 1 - i), Optional(UnorderedElementsAre(m - n)));
  EXPECT_EQ(conditions(m - 1 - i, [](Expr condition) { return condition != m - n; }), std::nullopt);
  EXPECT_EQ(conditions(i - 1), std::nullopt);
}

TEST_F(FactsTest, HoistsDataDependentBounds) {
  declare(b, {-kInt32Max - 1, kInt32Max});
  declare(l, {-kInt32Max - 1, kInt32Max});
  loop(k, b, l);
  EXPECT_THAT(conditions(k), Optional(UnorderedElementsAre(b)));
  EXPECT_THAT(conditions(n - 1 - k), Optional(UnorderedElementsAre(n - l)));
  EXPECT_THAT(conditions(select(k, k, k + n)), Optional(UnorderedElementsAre(b + n)));
  EXPECT_THAT(conditions(n - 1 - select(k, k, k + n)), Optional(UnorderedElementsAre(n - l)));
}

TEST_F(FactsTest, ConditionsKeepAtomsOverKnownSymbols) {
  declare(b, {0, kInt32Max});
  loop(i, 0, min(n, b));
  EXPECT_THAT(conditions(m - 1 - i), Optional(UnorderedElementsAre(m - min(n, b))));
  loop(j, 0, floor_div(b, 2));
  EXPECT_THAT(conditions(n - 1 - j), Optional(UnorderedElementsAre(n - floor_div(b, 2))));
}

TEST_F(FactsTest, BetsOnTheSignOfAStride) {
  declare(b, {-kInt32Max, kInt32Max});
  loop(i, 0, n);
  EXPECT_TRUE(conditions(i * b));
  EXPECT_THAT(conditions(m - 1 - i * b), Optional(UnorderedElementsAre(m - 1 - (n - 1) * b)));
}

TEST_F(FactsTest, NeverBetsOnTheLimitOfAType) {
  declare(b, {0, std::int64_t{1} << 48});
  declare(x, {0, kInt32Max});
  EXPECT_EQ(conditions(b - 1 - x), std::nullopt);
  declare(x, {0, 255});
  EXPECT_THAT(conditions(b - 1 - x), Optional(UnorderedElementsAre(b - 256)));
}

TEST_F(FactsTest, NeverBetsOnWhatCouldOverflow) {
  declare(b);
  loop(i, 0, b);
  EXPECT_EQ(conditions(n - 1 - i), std::nullopt);
}

}  // namespace
}  // namespace levada::sym
