#include <cmath>
#include <complex>
#include <numeric>

#include "runtime/threads.hpp"
#include "targets/generate_harness.hpp"

namespace levada::cpu::test {
namespace {

constexpr long kLarge = 100'003;

/// `reduce(formula(data[i]) for i in range(1, n))`, starting from `data[0]`.
Sketch reduction(DType dtype, Op combiner, bool use_threads,
                 const std::function<Value(const Value&)>& formula = std::identity()) {
  Sketch s;
  const Expr n = s.size();
  const Container data = s.array(dtype, {n});
  const Container total = s.container(dtype);
  const Loop loop = s.loop(1, n, [&](Expr i) -> Nodes {
    return {s.store({total, {}}, formula(load({data, {i}})), combiner)};
  });
  const Schedule schedule = use_threads ? threaded(n, true) : Schedule{true, {}};
  s.finish({s.variable(total), s.store({total, {}}, load({data, {0}})),
            s.node(Reduce{loop, {{total, combiner}}, schedule})},
           {load({total, {}})});
  return s;
}

/// Stands for a pool of `threads`.
template <long threads>
int run_as_if_on(const levada_runtime* table, levada_body* body, void* captured, long begin,
                 long end, long chunks, levada_cell* failure) {
  return runtime::parallel_for(table, body, captured, begin, end, chunks == 0 ? threads : chunks,
                               failure);
}

class Reductions : public testing::TestWithParam<bool> {};

TEST_P(Reductions, CountEachElementOnceAtEveryLength) {
  const auto square = [](const Value& x) { return op(Op::Multiply, {x, x}); };
  Compiled run(reduction(DType::Float64, Op::Add, GetParam(), square));
  std::vector<double> data(kLarge);
  std::iota(data.begin(), data.end(), 1);
  std::vector<long> lengths(140);
  std::iota(lengths.begin(), lengths.end(), 1);
  lengths.push_back(kLarge);
  for (const long n : lengths) {
    ASSERT_EQ(run(n, data), 0);
    EXPECT_EQ(run.result<double>(), n * (n + 1) * (2 * n + 1) / 6) << n;
  }
}

TEST_P(Reductions, MaximumFindsANanInAnyLane) {
  Compiled run(reduction(DType::Float32, Op::Maximum, GetParam()));
  for (std::size_t place = 0; place < 100; ++place) {
    std::vector<float> data(100, -3);
    data[place] = -2;
    run(100, data);
    EXPECT_EQ(run.result<float>(), -2);
    data[place] = NAN;
    run(100, data);
    EXPECT_TRUE(std::isnan(run.result<float>())) << place;
  }
}

TEST_P(Reductions, TakeComplexNumbersAndTruthValues) {
  Compiled product(reduction(DType::Complex128, Op::Multiply, GetParam()));
  std::vector<std::complex<double>> turns(kLarge, {0, 1});
  product(kLarge, turns);
  EXPECT_EQ(product.result<std::complex<double>>(), std::complex<double>(0, -1));

  Compiled all(reduction(DType::Bool, Op::And, GetParam()));
  std::vector<char> truths(kLarge, 1);
  all(kLarge, truths);
  EXPECT_TRUE(all.result<bool>());
  truths[kLarge / 2] = 0;
  all(kLarge, truths);
  EXPECT_FALSE(all.result<bool>());
}

INSTANTIATE_TEST_SUITE_P(Loops, Reductions, testing::Bool());

TEST(Loops, ResultsDoNotDependOnTheThreadCount) {
  Sketch s;
  const Expr n = s.size();
  const Container in = s.array(DType::Float64, {2 * n});
  const Container out = s.array(DType::Float64, {n});
  const auto wave = [&](Expr i) -> Nodes {
    const Value x = load({in, {2 * i}});
    return {s.store({out, {i}}, op(Op::Add, {op(Op::Sin, {x}), op(Op::Cos, {x})}))};
  };
  s.finish({s.node(Map{s.loop(3, n, wave), threaded(n, true)})});
  Compiled run(s);
  std::vector<double> data(2 * kLarge);
  std::iota(data.begin(), data.end(), 0);
  std::vector<double> few(kLarge + 1);
  std::vector<double> many(kLarge + 1);
  run.table.parallel_for = run_as_if_on<2>;
  ASSERT_EQ(run(kLarge, data, few), 0);
  run.table.parallel_for = run_as_if_on<61>;
  ASSERT_EQ(run(kLarge, data, many), 0);
  EXPECT_TRUE(few == many);
  for (long i = 0; i <= kLarge; ++i) {
    ASSERT_NEAR(few[i], i < 3 || i == kLarge ? 0 : std::sin(2 * i) + std::cos(2 * i), 1e-14);
  }
}

TEST(Loops, OnlyLargeLoopsWakeTheThreads) {
  Compiled run(reduction(DType::Int32, Op::Add, true));
  run.table.parallel_for = [](const levada_runtime*, levada_body*, void*, long, long, long,
                              levada_cell*) -> int { return LEVADA_HOST_ERROR; };
  std::vector<int> data(kLarge);
  EXPECT_EQ(run(1000, data), 0);
  EXPECT_EQ(run(kLarge, data), LEVADA_HOST_ERROR);
}

TEST(Loops, NestedThreadedBodiesAllocateAndReportTheFirstFailure) {
  Sketch s;
  const Expr rows = s.size();
  const Expr limit = s.size();
  const Container out = s.array(DType::Int64, {rows, 50});
  const Container scale = s.container(DType::Int64);
  const Container scratch = s.container(DType::Int64);
  const auto row = [&](Expr i) -> Nodes {
    const auto column = [&](Expr j) -> Nodes {
      return {s.store({out, {i, j}}, op(Op::Multiply, {load({scratch, {0}}), load({scale, {}})}))};
    };
    return {s.block(Allocate{scratch, dense_layout({i + 1})}), s.store({scratch, {0}}, index(i)),
            s.node(Check{less(i, limit), {"IndexError", "{}", {index(i)}}}),
            s.node(Map{s.loop(0, 50, column), threaded(kLarge)})};
  };
  Schedule uneven = threaded(kLarge);
  uneven.uniform = false;
  s.finish({s.variable(scale), s.store({scale, {}}, index(3)),
            s.node(Map{s.loop(0, rows, row), uneven})});
  Compiled run(s);
  std::vector<long> data(40 * 50);
  ASSERT_EQ(run(40, 40, data), 0);
  for (long n = 0; n < 40 * 50; ++n) ASSERT_EQ(data[n], n / 50 * 3);
  EXPECT_EQ(run(40, 17, data), LEVADA_FIRST_FAILURE);
  EXPECT_EQ(run.result<long>(), 17);
  EXPECT_EQ(run(-5, 0, data), 0);
}

TEST(Loops, AThreadedBodyMayNotWriteAnOuterRegister) {
  Sketch s;
  const Container outer = s.container(DType::Int64);
  const auto body = [&](Expr i) -> Nodes { return {s.store({outer, {}}, index(i))}; };
  s.finish({s.variable(outer), s.node(Map{s.loop(0, 9, body), threaded(9)})});
  EXPECT_THROW(generate(s.program), InternalError);
}

}  // namespace
}  // namespace levada::cpu::test
