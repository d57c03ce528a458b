#include "symbolic/polyhedral.hpp"

#include <gtest/gtest.h>

#include "symbolic/samples.hpp"

namespace levada::sym {
namespace {

const Expr x = nth(0), y = nth(1), z = nth(2);

Answer solve(const std::vector<Expr>& nonnegative, const std::vector<Expr>& zero = {}) {
  return has_solution(nonnegative, zero);
}

TEST(Polyhedral, ConstantRows) {
  EXPECT_EQ(solve({}), Answer::Yes);
  EXPECT_EQ(solve({3}, {0}), Answer::Yes);
  EXPECT_EQ(solve({x, -1}), Answer::No);
  EXPECT_EQ(solve({}, {2}), Answer::No);
}

TEST(Polyhedral, SolutionsAreIntegers) {
  EXPECT_EQ(solve({}, {2 * x - 2 * y - 1}), Answer::No);
  EXPECT_EQ(solve({}, {x - 2 * y, mod(x, 2) - 1}), Answer::No);
  EXPECT_EQ(solve({}, {2 * x - 3 * y - 1}), Answer::Yes);
}

TEST(Polyhedral, KeepsAllSixtyFourBits) {
  const std::int64_t big = std::int64_t{1} << 40;
  EXPECT_EQ(solve({x - big, big - x}), Answer::Yes);
  EXPECT_EQ(solve({x - big, 5 - x}), Answer::No);
}

TEST(Polyhedral, NonAffinePartsAreFreeButConsistent) {
  EXPECT_EQ(solve({x * y - z, z - 1 - x * y}), Answer::No);
  EXPECT_EQ(solve({-1 - x * x}), Answer::Unknown);
  EXPECT_EQ(solve({mod(x, y)}), Answer::Unknown);
}

TEST(Polyhedral, GivesUpOnTooManyCasesAndRecovers) {
  // An odd number of terms, each one or minus one, never sums to zero.
  Expr total = 0;
  for (int number = 0; number < 31; ++number) total = total + select(nth(number), 1, -1);
  EXPECT_EQ(solve({}, {total}), Answer::Unknown);
  EXPECT_EQ(solve({x - y, y - x - 1}), Answer::No);
}

TEST(Polyhedral, GivesUpWhenIslsQuotaIsSpentAndRecovers) {
  // Each entry beyond 32 bits costs an operation, so the quota ends while the matrix is filled.
  const std::int64_t big = std::int64_t{1} << 40;
  Expr sum = 0;
  for (int number = 0; number < 400; ++number) sum = sum + Expr(nth(number)) * big;
  std::vector<Expr> rows = {sum};
  EXPECT_EQ(solve(rows), Answer::Yes);
  for (int offset = 1; offset < 600; ++offset) rows.push_back(sum + offset);
  EXPECT_EQ(solve(rows), Answer::Unknown);
  EXPECT_EQ(solve({x - y, y - x - 1}), Answer::No);
  EXPECT_EQ(solve({x - y, y - x}), Answer::Yes);
}

TEST(PolyhedralProperty, AgreesWithBruteForce) {
  for (Shape shape : {Shape::QuasiAffine, Shape::Any}) {
    Sampler sampler(8, shape);
    for (int round = 0; round < 300; ++round) {
      std::vector<Expr> nonnegative = {sampler.expr(3), sampler.expr(2) - 2, sampler.expr(2) - 1};
      const Expr zero = sampler.expr(2);
      const bool exists = std::ranges::any_of(box(), [&](const Point& point) {
        return value_at(zero, point) == 0 && std::ranges::all_of(nonnegative, [&](Expr row) {
                 return value_at(row, point) >= 0;
               });
      });
      for (int number = 0; number < kSymbols; ++number) {
        nonnegative.push_back(Expr(nth(number)) - kBoxLow);
        nonnegative.push_back(kBoxHigh - Expr(nth(number)));
      }
      const Answer answer = solve(nonnegative, {zero});
      if (shape == Shape::Any && answer == Answer::Unknown) continue;
      ASSERT_EQ(answer, exists ? Answer::Yes : Answer::No) << testing::PrintToString(nonnegative);
    }
  }
}

}  // namespace
}  // namespace levada::sym
