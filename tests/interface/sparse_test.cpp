#include "levada/sparse.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <stdexcept>

namespace levada::sparse {
namespace {

using testing::ElementsAre;

// 0 0 1 2
// 3 4 0 0, in blocks of 1 x 2.
constexpr std::array<std::int64_t, 3> kStarts{0, 1, 2};
constexpr std::array<std::int64_t, 2> kColumns{1, 0};

template <class Value>
Matrix<Value, std::int64_t> example(const std::array<Value, 4>& values) {
  return {2, 2, 1, 2, 2, kStarts.data(), kColumns.data(), values.data()};
}

TEST(SparsePlan, MultipliesAColumnMajorXIntoARowMajorY) {
  const SparsePlan<double> plan(example<double>({1, 2, 3, 4}));
  const std::array<double, 8> x{1, 10, 100, 1000, 1, 1, 1, 1};
  std::array<double, 4> y{NAN, NAN, NAN, NAN};
  plan.apply(2, {x.data(), 1, 4}, {y.data(), 2, 1});
  EXPECT_THAT(y, ElementsAre(2100, 3, 43, 7));
  plan.apply(2, {x.data(), 1, 4}, {y.data(), 2, 1}, 2, -1);
  EXPECT_THAT(y, ElementsAre(2100, 3, 43, 7));
}

TEST(SparsePlan, UpdatesItsConjugateTransposeToo) {
  using Pair = std::complex<float>;
  SparsePlan<Pair> plan(example<Pair>({1, 2, 3, 4}));
  const std::array<Pair, 2> x{1, 10};
  std::array<Pair, 4> y{};
  plan.apply(1, {x.data(), 1, 1}, {y.data(), 1, 1}, 1, 0, Mode::H);
  EXPECT_THAT(y, ElementsAre(Pair(30), Pair(40), Pair(1), Pair(2)));
  plan.update(std::array{Pair(0, 1), Pair(2), Pair(3), Pair(0, -4)}.data());
  plan.apply(1, {x.data(), 1, 1}, {y.data(), 1, 1}, 1, 0, Mode::H);
  EXPECT_THAT(y, ElementsAre(Pair(30), Pair(0, 40), Pair(0, -1), Pair(2)));
}

TEST(SparsePlan, SumsHalvesInFloats) {
  constexpr Half kLargest{0x7bff};  // 65504
  const SparsePlan<Half> plan(example<Half>({kLargest, kLargest, {0x0001}, {0}}));
  const std::array<Half, 4> x{{{0xbc00}, {0}, {0x4000}, {0x4000}}};  // -1, 0, 2, 2
  std::array<float, 2> y{};
  plan.apply(1, {x.data(), 1, 1}, {y.data(), 1, 1});
  EXPECT_THAT(y, ElementsAre(4 * 65504, -0x1p-24F));
}

TEST(SparsePlan, RefusesAnIndexOutOfRange) {
  const std::array<double, 4> values{};
  Matrix<double, std::int64_t> matrix = example(values);
  matrix.block_columns = 1;
  EXPECT_THAT([&] { SparsePlan<double>{matrix}; },
              testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("indices[0] is 1")));
}

}  // namespace
}  // namespace levada::sparse
