#include <cmath>
#include <complex>
#include <limits>

#include "targets/generate_harness.hpp"

// The expected values are NumPy's.
namespace levada::cpu::test {
namespace {

using Complex = std::complex<double>;
using testing::ElementsAre;
using Formula = std::function<Value(const Value&, const Value&)>;
constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr long kMin = std::numeric_limits<long>::min();

/// Applies `formula` to each pair, in both the vector part of a loop and its scalar remainder.
template <class Result, class T>
std::vector<Result> evaluate(DType dtype, const Formula& formula,
                             const std::vector<std::pair<T, T>>& pairs) {
  Sketch s;
  const Expr n = s.size();
  const Container left = s.array(dtype, {n});
  const Container right = s.array(dtype, {n});
  const Symbol i = s.symbol();
  const Value value = formula(load({left, {i}}), load({right, {i}}));
  const Container out = s.array(value.dtype(), {n});
  s.finish({s.node(Map{{i, 0, n, s.sequence({s.store({out, {i}}, value)})}, {true, {}}})});
  Compiled run(s);
  std::vector<Result> results;
  for (const auto& [x, y] : pairs) {
    std::vector<T> xs(65, x);
    std::vector<T> ys(65, y);
    std::vector<Result> outs(65);
    EXPECT_EQ(run(65, xs, ys, outs), 0);
    EXPECT_EQ(testing::PrintToString(outs.front()), testing::PrintToString(outs.back()));
    results.push_back(outs.front());
  }
  return results;
}

template <class T, class Result = T>
std::vector<Result> binary(Op operation, DType dtype, const std::vector<std::pair<T, T>>& pairs) {
  return evaluate<Result>(
      dtype,
      [&](const Value& x, const Value& y) {
        return op(operation, {x, y});
      },
      pairs);
}

template <class Result, class T>
std::vector<Result> convert(DType from, DType to, const std::vector<T>& values) {
  std::vector<std::pair<T, T>> pairs;
  for (const T& value : values) pairs.emplace_back(value, value);
  return evaluate<Result>(
      from, [&](const Value& x, const Value&) { return cast(x, to); }, pairs);
}

/// Tells zeros apart by sign, and takes all NaNs as one.
MATCHER_P(Is, expected, "") {
  if (std::isnan(expected)) return std::isnan(arg);
  return arg == expected && std::signbit(arg) == std::signbit(expected);
}

TEST(Operations, IntegerDivisionIsTotalAndRoundsDown) {
  const std::vector<std::pair<long, long>> pairs = {{-7, 2}, {7, -2}, {5, 0}, {kMin, -1}, {6, -1}};
  EXPECT_THAT(binary(Op::FloorDivide, DType::Int64, pairs), ElementsAre(-4, -4, 0, kMin, -6));
  EXPECT_THAT(binary(Op::Remainder, DType::Int64, pairs), ElementsAre(1, -1, 0, 0, 0));
  EXPECT_THAT(binary(Op::Fmod, DType::Int64, pairs), ElementsAre(-1, 1, 0, 0, 0));
  EXPECT_THAT(binary<std::uint8_t>(Op::FloorDivide, DType::UInt8, {{255, 255}, {9, 0}}),
              ElementsAre(1, 0));
}

TEST(Operations, LiteralDivisorsRoundDown) {
  const auto by = [](Op operation, int divisor) {
    const auto formula = [&](const Value& x, const Value&) {
      return op(operation, {x, integer(divisor, DType::Int8)});
    };
    return evaluate<std::int8_t, std::int8_t>(DType::Int8, formula, {{-128, 0}, {-1, 0}, {127, 0}});
  };
  EXPECT_THAT(by(Op::FloorDivide, 7), ElementsAre(-19, -1, 18));
  EXPECT_THAT(by(Op::Remainder, 7), ElementsAre(5, 6, 1));
  EXPECT_THAT(by(Op::FloorDivide, 4), ElementsAre(-32, -1, 31));
  EXPECT_THAT(by(Op::Remainder, 4), ElementsAre(0, 3, 3));
}

TEST(Operations, NarrowIntegersWrapAfterEachStep) {
  const auto mean = [](const Value& x, const Value& y) {
    return op(Op::FloorDivide, {op(Op::Add, {x, y}), integer(2, DType::UInt8)});
  };
  EXPECT_THAT((evaluate<std::uint8_t, std::uint8_t>(DType::UInt8, mean, {{200, 100}})),
              ElementsAre(22));
  EXPECT_THAT(binary<short>(Op::Power, DType::Int16, {{7, 7}, {0, 0}, {2, -1}}),
              ElementsAre(-28425, 1, 0));
}

TEST(Operations, LongShiftsLoseEveryBit) {
  const std::vector<std::pair<int, int>> pairs = {{-5, 1}, {-5, 32}, {5, -1}, {1, 31}};
  EXPECT_THAT(binary(Op::ShiftLeft, DType::Int32, pairs), ElementsAre(-10, 0, 0, INT32_MIN));
  EXPECT_THAT(binary(Op::ShiftRight, DType::Int32, pairs), ElementsAre(-3, -1, 0, 0));
}

TEST(Operations, FloatDivisionIsPythons) {
  const std::vector<std::pair<double, double>> pairs = {{1, 0}, {-1, kInf}, {0, -2}, {1, 0.1}};
  EXPECT_THAT(binary(Op::FloorDivide, DType::Float64, pairs),
              ElementsAre(Is(kInf), Is(-1.0), Is(-0.0), Is(9.0)));
  EXPECT_THAT(binary(Op::Remainder, DType::Float64, pairs),
              ElementsAre(Is(kNan), Is(kInf), Is(-0.0), Is(0.09999999999999995)));
}

TEST(Operations, MinimumPropagatesNan) {
  EXPECT_THAT(binary<double>(Op::Minimum, DType::Float64, {{kNan, 1}, {1, kNan}, {0.0, -0.0}}),
              ElementsAre(Is(kNan), Is(kNan), Is(-0.0)));
}

TEST(Operations, FloatsOutOfRangeCastAsOnX86) {
  const std::vector<double> values = {kNan, -1.5, 300.7, 1e19, kInf};
  EXPECT_THAT(convert<std::uint8_t>(DType::Float64, DType::UInt8, values),
              ElementsAre(0, 255, 44, 0, 0));
  EXPECT_THAT(convert<long>(DType::Float64, DType::Int64, values),
              ElementsAre(kMin, -1, 300, kMin, kMin));
  EXPECT_THAT(convert<unsigned long>(DType::Float64, DType::UInt64, values),
              ElementsAre(1UL << 63, ~0UL, 300, 10'000'000'000'000'000'000UL, 0));
}

TEST(Operations, HalvesRoundOnceToEven) {
  EXPECT_THAT((convert<std::uint16_t, double>(
                  DType::Float64, DType::Float16,
                  {1 + 0x1p-11, 1 + 0x1p-11 + 0x1p-40, 65519.9, 65520, 0x1p-25, -0x1.1p-25})),
              ElementsAre(0x3c00, 0x3c01, 0x7bff, 0x7c00, 0, 0x8001));
  EXPECT_THAT((convert<double, std::uint16_t>(DType::Float16, DType::Float64,
                                              {0x3c01, 0x8001, 0xfc00, 0x7e00})),
              ElementsAre(Is(1 + 0x1p-10), Is(-0x1p-24), Is(-kInf), Is(kNan)));
}

TEST(Operations, AnyNonzeroByteIsTrue) {
  EXPECT_THAT((convert<float, std::uint8_t>(DType::Bool, DType::Float32, {0, 1, 2})),
              ElementsAre(0, 1, 1));
}

TEST(Operations, ComplexProductsAreNotContracted) {
  const double x = 1 + 0x1p-30;
  EXPECT_THAT(binary<Complex>(Op::Multiply, DType::Complex128, {{{x, x}, {x, x}}}),
              ElementsAre(Complex(0, 2 + 0x1p-28)));
}

TEST(Operations, ComplexNumbersAvoidOverflow) {
  const std::vector<std::pair<Complex, Complex>> pairs = {{{0x3p1000, 0x4p1000}, {0, 0x1p1000}},
                                                          {{0x3p-1070, 0x4p-1070}, {-0.0, 0}}};
  EXPECT_THAT(binary(Op::Divide, DType::Complex128, pairs),
              ElementsAre(Complex(4, -3), Complex(kInf, kInf)));
  const auto size = [](const Value& x, const Value&) { return op(Op::Abs, {x}); };
  EXPECT_THAT(evaluate<double>(DType::Complex128, size, pairs), ElementsAre(0x5p1000, 0x5p-1070));
}

TEST(Operations, SmallComplexPowersAreExact) {
  EXPECT_THAT(binary<Complex>(Op::Power, DType::Complex128,
                              {{{1, 1}, 8}, {{1, 1}, -2}, {kNan, 0}, {0, {2, 1}}}),
              ElementsAre(Complex(16, 0), Complex(0, -0.5), Complex(1, 0), Complex(0, 0)));
}

TEST(Operations, IndexAtomsAgreeWithTheAlgebra) {
  Sketch s;
  const Expr a = s.size();
  const Expr b = s.size();
  const std::vector<Expr> exprs = {floor_div(a, b),      mod(a, b),        floor_div(a - 1, 3),
                                   -mod(a * b, 8),       floor_div(a, -3), min(a, b) * max(a, 2),
                                   select(a - b, a, -b), mod(a + 1, 5) * 3};
  std::vector<Operand> operands;
  for (const Expr& expr : exprs) operands.push_back(index(expr));
  s.finish({}, operands);
  Compiled run(s);
  for (long x = -9; x <= 9; ++x) {
    for (long y = -4; y <= 4; ++y) {
      ASSERT_EQ(run(x, y), 0);
      for (std::size_t n = 0; n < exprs.size(); ++n) {
        EXPECT_EQ(run.result<long>(n),
                  sym::evaluate(exprs[n], [&](Symbol name) { return Expr(name) == a ? x : y; }));
      }
    }
  }
}

class EveryCompiler : public testing::TestWithParam<const char*> {};

TEST_P(EveryCompiler, BuildsEveryOperationOnEveryType) {
  if (!find_program(GetParam())) GTEST_SKIP() << GetParam() << " is not installed";
  Sketch s;
  Nodes nodes;
  const auto each_type = [](const std::function<void(DType)>& visit) {
    for (int n = 0; n < static_cast<int>(DType::Reference); ++n) visit(static_cast<DType>(n));
  };
  std::map<DType, Container> arrays;
  each_type([&](DType dtype) { arrays[dtype] = s.array(dtype, {4096}); });
  const auto keep = [&](const Value& value) {
    nodes.push_back(s.store({arrays[value.dtype()], {std::ssize(nodes) + 3}}, value));
  };
  each_type([&](DType dtype) {
    each_type([&](DType to) { keep(cast(load({arrays[dtype], {0}}), to)); });
    for (int n = 0; n <= static_cast<int>(Op::NextAfter); ++n) {
      const auto operation = static_cast<Op>(n);
      std::vector<DType> types(info(operation).arity, dtype);
      if (operation == Op::Select) types[0] = DType::Bool;
      if (!result_type(operation, types)) continue;
      std::vector<Value> operands;
      for (const DType type : types)
        operands.push_back(load({arrays[type], {std::ssize(operands)}}));
      keep(op(operation, operands));
    }
  });
  s.finish(nodes);
  EXPECT_NO_THROW(Compiled(s, GetParam()));
}

INSTANTIATE_TEST_SUITE_P(Operations, EveryCompiler, testing::Values("gcc", "clang"));

}  // namespace
}  // namespace levada::cpu::test
