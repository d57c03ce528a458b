#include "symbolic/expr.hpp"

#include <gtest/gtest.h>

#include "symbolic/samples.hpp"

namespace levada::sym {
namespace {

constexpr std::int64_t kMin = Interval{}.low;
constexpr std::int64_t kMax = Interval{}.high;
const Expr x = nth(0), y = nth(1), z = nth(2);

TEST(Expr, EqualPolynomialsAreOneObject) {
  EXPECT_EQ((x + y) * (x - y), x * x - y * y);
  EXPECT_EQ(x + 1 - x, Expr(1));
  EXPECT_EQ(min(x, y), min(y, x));
  EXPECT_EQ((2 * x - x).as_symbol(), nth(0));
  EXPECT_EQ((x + 1).as_symbol(), std::nullopt);
}

TEST(Expr, PrintsInStructuralOrder) {
  EXPECT_EQ(to_string(y * x * 3 - 2 + max(z, 0) - x), "-s0 + max(0, s2) + 3*s0*s1 - 2");
  EXPECT_EQ(to_string(0), "0");
  EXPECT_EQ(to_string(kMin), "-9223372036854775808");
}

TEST(Expr, DivisionRoundsDownAndIsTotal) {
  EXPECT_EQ(floor_div(-7, 2), Expr(-4));
  EXPECT_EQ(mod(7, -2), Expr(-1));
  EXPECT_EQ(floor_div(x, 0), Expr(0));
  EXPECT_EQ(mod(kMin, -1), Expr(0));
}

TEST(Expr, DivisionTakesOutMultiples) {
  EXPECT_EQ(floor_div(4 * x + y + 8, 4), x + floor_div(y, 4) + 2);
  EXPECT_EQ(mod(4 * x + 7, 4), Expr(3));
  EXPECT_EQ(floor_div(2 * x + 1, 6), floor_div(x, 3));
  EXPECT_EQ(floor_div(floor_div(x, 2), 3), floor_div(x, 6));
  EXPECT_EQ(mod(x * y, y), Expr(0));
  EXPECT_EQ(floor_div(x * y * y, y), x * y);
  EXPECT_NE(floor_div(x * y, y), x);
}

TEST(Expr, ChoicesWithEvidentOutcomesFold) {
  EXPECT_EQ(min(x + 1, x), x);
  EXPECT_EQ(max(max(x, y), x - 1), max(x, y));
  EXPECT_EQ(min(min(x + 1, y), x), min(x, y));
  EXPECT_EQ(min(max(x, y) + 1, x), x);
  EXPECT_EQ(max(kMin, kMax), Expr(kMax));
  EXPECT_EQ(select(-1, x, y), y);
  EXPECT_EQ(select(z, x, x), x);
}

TEST(Expr, OverflowThrows) {
  EXPECT_THROW(Expr(kMax) + 1, Overflow);
  EXPECT_THROW(x * kMax * 2, Overflow);
  EXPECT_THROW(floor_div(kMin, -1), Overflow);
  EXPECT_THROW(value_at(x * x, {kMax}), Overflow);
}

TEST(Expr, SplitsAsLinear) {
  const auto linear = as_linear(x * y + 2 * x + z, nth(0));
  ASSERT_TRUE(linear);
  EXPECT_EQ(linear->slope, y + 2);
  EXPECT_EQ(linear->rest, z);
  EXPECT_FALSE(as_linear(x * x, nth(0)));
  EXPECT_FALSE(as_linear(x + min(x, y), nth(0)));
}

TEST(Expr, WalksFollowTheGraphNotTheWrittenForm) {
  Expr shared = x;
  for (int level = 0; level < 100; ++level) shared = select(shared - y, shared, z);
  EXPECT_EQ(shared.size(), std::numeric_limits<std::size_t>::max());
  EXPECT_EQ(value_at(substitute(shared, {{nth(0), x + 1}}), {4, 0, 9}), 5);
  int atoms = 0;
  for_each_atom(shared, [&](const Atom&) { ++atoms; });
  EXPECT_EQ(atoms, 103);
}

TEST(Expr, CeilingDivisionRoundsUp) {
  EXPECT_EQ(ceil_div(7, 2), Expr(4));
  EXPECT_EQ(ceil_div(-7, 2), Expr(-3));
  EXPECT_EQ(ceil_div(4 * x, 4), x);
  for (std::int64_t value = -9; value <= 9; ++value) {
    const std::int64_t quotient = value_at(ceil_div(x, y), {value, 4});
    EXPECT_TRUE(4 * quotient - 4 < value && value <= 4 * quotient) << value;
  }
}

TEST(Expr, OnlyAConstantIsASlope) {
  EXPECT_EQ(slope_of(y - 3 * x, nth(0)), -3);
  EXPECT_EQ(slope_of(y, nth(0)), 0);
  EXPECT_EQ(slope_of(x * y, nth(0)), std::nullopt);
  EXPECT_EQ(slope_of(min(x, y), nth(0)), std::nullopt);
}

TEST(ExprProperty, ConstructionAndSubstitutionKeepTheValue) {
  Sampler sampler(1);
  for (int round = 0; round < 3000; ++round) {
    const Formula formula = sampler.formula(4);
    const Formula first = sampler.formula(2);
    const Formula second = sampler.formula(1);
    const Expr expr = formula.build();
    const Expr replaced = substitute(expr, {{nth(0), first.build()}, {nth(1), second.build()}});
    for (int sample = 0; sample < 4; ++sample) {
      const Point point = sampler.point();
      ASSERT_EQ(value_at(expr, point), formula.at(point)) << to_string(expr);
      ASSERT_EQ(value_at(replaced, point),
                formula.at({first.at(point), second.at(point), point[2], point[3]}))
          << to_string(replaced);
    }
  }
}

TEST(ExprProperty, RebuildingFromTermsChangesNothing) {
  Sampler sampler(2);
  for (int round = 0; round < 5000; ++round) {
    const Expr expr = sampler.expr(4);
    Expr rebuilt = expr.constant_term();
    for (const Term& term : expr.terms()) rebuilt = rebuilt + to_expr(term);
    ASSERT_EQ(rebuilt, expr);
  }
}

/// As generated code computes it.
std::int64_t wrapping_value(Expr expr, const Point& point) {
  auto total = static_cast<std::uint64_t>(expr.constant_term());
  for (const Term& term : expr.terms()) {
    auto value = static_cast<std::uint64_t>(term.coefficient);
    for (const Atom& atom : term.factors) {
      std::vector<Wide> operands;
      for (const Expr& operand : atom.operands) operands.push_back(wrapping_value(operand, point));
      value *= static_cast<std::uint64_t>(atom.kind == AtomKind::Symbol
                                              ? point[static_cast<int>(atom.symbol)]
                                              : meaning(atom.kind, operands));
    }
    total += value;
  }
  return static_cast<std::int64_t>(total);
}

TEST(ExprProperty, NoRuleMakesAnOperandOverflow) {
  constexpr std::array<std::int64_t, 8> kValues = {kMin,     kMin + 1, kMin / 2, -1,
                                                   kMax / 2, 2,        kMax - 1, kMax};
  Sampler sampler(3);
  int checked = 0;
  for (int round = 0; round < 5000; ++round) {
    const Formula formula = sampler.formula(3);
    const Expr expr = formula.build();
    const Expr simplified = Facts().simplify(expr);
    for (int sample = 0; sample < 8; ++sample) {
      Point point;
      for (std::int64_t& value : point) value = kValues[sampler.between(0, 7)];
      try {
        const std::int64_t expected = formula.at(point);
        ASSERT_EQ(wrapping_value(expr, point), expected) << to_string(expr);
        ASSERT_EQ(wrapping_value(simplified, point), expected) << to_string(simplified);
        ++checked;
      } catch (const Overflow&) {
        // The formula itself overflows here, so nothing is promised.
      }
    }
  }
  EXPECT_GT(checked, 10000);
}

}  // namespace
}  // namespace levada::sym
