#include <gtest/gtest.h>

#include "symbolic/samples.hpp"

namespace levada::sym {
namespace {

/// Random facts, and the points of a small box that satisfy them.
struct World {
  explicit World(Sampler& sampler) {
    for (int number = 0; number < kSymbols; ++number) declare(sampler, number);
    for (int count = sampler.between(0, 3); count > 0; --count) {
      const Expr fact = sampler.expr(sampler.between(1, 2)) - sampler.expr(1);
      const bool is_zero = sampler.between(0, 3) == 0;
      is_zero ? facts.assume_zero(fact) : facts.assume_nonnegative(fact);
      keep(fact);
      if (is_zero) keep(-fact);
    }
    if (sampler.between(0, 4) == 0) forget(sampler.between(0, kSymbols - 1));
  }

  void declare(Sampler& sampler, int number) {
    const Symbol symbol = nth(number);
    const int choice = sampler.between(0, 4);
    if (choice == 0) return;
    if (choice == 1) return facts.declare(symbol);
    if (choice == 2 || number == 0) {
      const int low = sampler.between(kBoxLow, 1);
      facts.declare(symbol, {low, kBoxHigh});
      return keep(Expr(symbol) - low);
    }
    const Expr begin = sampler.expr(1, number) - 1;
    const Expr end = sampler.expr(2, number) + 2;
    facts.declare_index(symbol, begin, end);
    keep(symbol - begin);
    keep(end - symbol - 1);
  }

  void keep(Expr fact) {
    story += to_string(fact) + " >= 0; ";
    std::erase_if(points, [&](const Point& point) { return value_at(fact, point) < 0; });
  }

  void forget(int number) {
    story += "forget " + to_string(nth(number));
    facts.declare(nth(number));
    for (std::size_t place = 0; place < points.size(); ++place) {
      points[place][number] = static_cast<int>(place % 11) - 5;
    }
  }

  std::int64_t least(Expr expr) const {
    std::int64_t least = Interval{}.high;
    for (const Point& point : points) least = std::min(least, value_at(expr, point));
    return least;
  }

  Facts facts;
  std::vector<Point> points = box();
  std::string story;
};

constexpr int kWorlds = 300;

template <class Check>
void for_each_world(unsigned seed, Check check) {
  Sampler sampler(seed);
  for (int round = 0; round < kWorlds && !testing::Test::HasFailure(); ++round) {
    const World world(sampler);
    SCOPED_TRACE(world.story);
    for (int query = 0; query < 8 && !world.points.empty(); ++query) {
      check(world, sampler.expr(sampler.between(1, 3)));
    }
  }
}

TEST(FactsProperty, WhatIsProvedIsTrue) {
  int tight_proofs = 0;
  for_each_world(4, [&](const World& world, Expr expr) {
    const std::int64_t least = world.least(expr);
    EXPECT_FALSE(world.facts.proves_less(least, expr)) << to_string(expr);
    EXPECT_LE(world.facts.interval(expr).low, least) << to_string(expr);
    EXPECT_GE(world.facts.interval(expr).high, -world.least(-expr)) << to_string(expr);
    tight_proofs += world.facts.proves_less_equal(least, expr);
  });
  EXPECT_GT(tight_proofs, kWorlds);
}

TEST(FactsProperty, SimplifyingKeepsTheValueAndSettles) {
  int changed = 0;
  for_each_world(5, [&](const World& world, Expr expr) {
    const Expr simplified = world.facts.simplify(expr);
    EXPECT_EQ(world.facts.simplify(simplified), simplified);
    if (simplified == expr) return;
    ++changed;
    for (const Point& point : world.points) {
      ASSERT_EQ(value_at(simplified, point), value_at(expr, point))
          << to_string(expr) << " became " << to_string(simplified);
    }
  });
  EXPECT_GT(changed, kWorlds / 2);
}

TEST(FactsProperty, ConditionsImplyTheGoal) {
  const Wager wager{[](Symbol symbol) { return symbol < nth(2); },
                    [](Expr condition) { return condition.hash() % 8 != 0; }};
  int bets = 0;
  for_each_world(6, [&](const World& world, Expr goal) {
    const auto conditions = world.facts.sufficient_conditions(goal, wager);
    if (!conditions) return;
    World guarded = world;
    for (const Expr& condition : *conditions) {
      EXPECT_TRUE(std::ranges::all_of(condition.symbols(), wager.is_known));
      EXPECT_TRUE(world.facts.fits(condition) && wager.is_likely(condition));
      guarded.keep(condition);
      ++bets;
    }
    EXPECT_GE(guarded.least(goal), 0) << to_string(goal) << " given " << guarded.story;
  });
  EXPECT_GT(bets, kWorlds / 2);
}

TEST(FactsProperty, ConstraintsAreTrue) {
  for_each_world(7, [&](const World& world, Expr expr) {
    for (const Expr& constraint : world.facts.constraints_on(expr.symbols())) {
      EXPECT_GE(world.least(constraint), 0) << to_string(constraint);
    }
  });
}

}  // namespace
}  // namespace levada::sym
