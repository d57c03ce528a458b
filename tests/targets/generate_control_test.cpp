#include <complex>

#include "targets/generate_harness.hpp"

namespace levada::cpu::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Failure index_error(Expr value) { return {"IndexError", "bad */ index {}", {index(value)}}; }

TEST(Control, JumpsFindTheEnclosingCopyOfTheirTarget) {
  Sketch s;
  const Expr n = s.size();
  const Container sum = s.container(DType::Int64);
  const NodeId id = s.program.names.node();
  const NodePtr loop = make_node(id, {}, For{s.loop(0, n, [&](Expr i) -> Nodes {
                                   return {s.when(equal(i, 2), {s.node(Continue{id})}),
                                           s.when(equal(i, 5), {s.node(Break{id})}),
                                           s.store({sum, {}}, index(i), Op::Add)};
                                 })});
  s.finish({s.variable(sum), s.store({sum, {}}, index(0)), loop, loop}, {load({sum, {}})});
  Compiled run(s);
  ASSERT_EQ(run(100), 0);
  EXPECT_EQ(run.result<long>(), 2 * (1 + 3 + 4));
}

TEST(Control, AFailureReportsItsValuesAndReleasesBuffers) {
  Sketch s;
  const Expr n = s.size();
  s.function().preconditions = {less_equal(0, n)};
  s.finish({s.block(Allocate{s.container(DType::Float64), dense_layout({n, n})}),
            s.node(Check{less(n, 5), index_error(n + 1)})});
  Compiled run(s);
  EXPECT_EQ(run(4), 0);
  EXPECT_EQ(run(-1), LEVADA_DECLINED);
  EXPECT_EQ(run(1L << 32), LEVADA_OUT_OF_MEMORY);
  EXPECT_EQ(run(9), LEVADA_FIRST_FAILURE);
  EXPECT_EQ(run.result<long>(), 10);
  ASSERT_EQ(run.source.failures.size(), 1);
  EXPECT_EQ(run.source.failures[0].file, "kernel.py");
  EXPECT_EQ(run.source.failures[0].line, 7);
  EXPECT_THAT(run.source.failures[0].values, ElementsAre(DType::Int64));
  EXPECT_THAT(run.source.text, Not(HasSubstr("bad */")));
}

TEST(Control, AnEndlessLoopCanBeInterrupted) {
  Sketch s;
  s.function().body = s.sequence({s.node(While{s.sequence({})})});
  Compiled run(s);
  run.signalled = 1;
  EXPECT_EQ(run(), LEVADA_INTERRUPTED);
}

TEST(Control, RecursionReturnsValuesUntilTheStackIsLow) {
  Sketch s;
  const Expr n = s.size();
  const Container below = s.container(DType::Int64);
  s.finish({s.when(equal(n, 0), {s.node(Return{0, {index(0)}})}), s.variable(below),
            s.block(Call{0, {index(n - 1)}, {below}})},
           {op(Op::Xor, {load({below, {}}), index(n)})});
  Compiled run(s);
  ASSERT_EQ(run(6), 0);
  EXPECT_EQ(run.result<long>(), 7);
  EXPECT_EQ(run(-1), LEVADA_TOO_DEEP);
}

TEST(Memory, AReferenceKeepsTheLastBufferOfALoop) {
  Sketch s;
  const Expr n = s.size();
  const Container reference = s.container(DType::Reference);
  const Container fresh = s.container(DType::Int64);
  const Container old = s.container(DType::Int64);
  const Container last = s.container(DType::Int64);
  const auto step = [&](Expr i) -> Nodes {
    const Value doubled = op(Op::Multiply, {load({old, {0}}), index(2)});
    return {s.block(Open{old, dense_layout({1}), {reference, {}}}),
            s.block(Allocate{fresh, dense_layout({2})}),
            s.store({fresh, {1}}, index(1)),
            s.when(less(0, i), {s.store({fresh, {1}}, doubled)}),
            s.block(Point{{reference, {}}, {fresh, {1}}}),
            s.block(Release{fresh})};
  };
  s.finish({s.variable(reference), s.node(For{s.loop(0, n, step)}),
            s.block(Open{last, dense_layout({1}), {reference, {}}})},
           {Memlet{last, {0}}});
  Compiled run(s);
  ASSERT_EQ(run(11), 0);
  EXPECT_EQ(*static_cast<long*>(run.results[0].reference.address), 1024);
  runtime::release(run.results[0].reference.owner);
}

TEST(Memory, AListHoldsTheArraysThatCallsReturn) {
  Sketch s;
  const Container list = s.container(DType::Reference);
  const Container returned = s.container(DType::Reference);
  const Container item = s.container(DType::Int64);
  const auto append = [&](Expr i) -> Nodes {
    return {s.variable(returned), s.block(Call{1, {index(i * i)}, {returned}}),
            s.block(Open{item, {}, {returned, {}}}), s.block(Point{{list, {i}}, {item, {}}})};
  };
  s.finish({s.block(Allocate{list, dense_layout({5})}), s.node(For{s.loop(0, 5, append)}),
            s.block(Open{item, {}, {list, {3}}})},
           {load({item, {}})});
  s.program.functions.emplace_back();
  const Expr value = s.size();
  const Container box = s.container(DType::Int64);
  s.finish({s.block(Allocate{box, {}}), s.store({box, {}}, index(value))}, {Memlet{box, {}}});
  Compiled run(s);
  ASSERT_EQ(run(), 0);
  EXPECT_EQ(run.result<long>(), 9);
}

TEST(Memory, AnAliasSeesTheSameBytesAsAnotherType) {
  Sketch s;
  const Container numbers = s.container(DType::Complex128);
  const Container parts = s.container(DType::Float64);
  s.finish({s.block(Allocate{numbers, dense_layout({2, 2}), Placement::Stack}),
            s.block(Alias{parts, dense_layout({2}), {numbers, {1, 1}}}),
            s.store({numbers, {1, 1}}, floating({1, 2}, DType::Complex128)),
            s.store({parts, {1}}, floating(0.1, DType::Float64))},
           {load({numbers, {1, 1}})});
  Compiled run(s);
  ASSERT_EQ(run(), 0);
  EXPECT_EQ(run.result<std::complex<double>>(), std::complex<double>(1, 0.1));
}

TEST(Memory, OverlappingParametersSeeEachOthersWrites) {
  Sketch s;
  const Container a = s.array(DType::Int64, {1});
  const Container b = s.array(DType::Int64, {1});
  s.function().overlaps = {{a, b}};
  s.finish({s.store({a, {0}}, index(1)), s.store({b, {0}}, index(2))}, {load({a, {0}})});
  Compiled run(s);
  std::vector<long> data(1);
  ASSERT_EQ(run(data, data), 0);
  EXPECT_EQ(run.result<long>(), 2);
}

TEST(Library, AProductPassesItsViewsToTheRuntime) {
  Sketch s;
  const Container a = s.array(DType::Complex64, {9, 10});
  const Container c = s.array(DType::Complex64, {2, 3});
  const View left{{a, {1, 2}}, {{2, {0, 1}}, {4, {2, 0}}}};
  const View right{{a, {8, 0}}, {{4, {-1, 0}}, {3, {0, 1}}}};
  s.finish({s.block(Product{View::whole(c, {2, 3}), left, right, ProductImplementation::Blas})});
  Compiled run(s);
  static std::vector<std::complex<float>> data(90);
  run.table.product = [](const levada_runtime*, int type, long m, long n, long k,
                         const levada_matrix* z, const levada_matrix* x,
                         const levada_matrix* y) -> int {
    EXPECT_EQ(type, LEVADA_COMPLEX64);
    EXPECT_EQ(x->data, &data[12]);
    EXPECT_THAT(
        (std::vector{m, n, k, z->row_stride, x->row_stride, x->column_stride, y->row_stride}),
        ElementsAre(2, 3, 4, 3, 1, 20, -10));
    return LEVADA_HOST_ERROR;
  };
  std::vector<std::complex<float>> result(6);
  EXPECT_EQ(run(data, result), LEVADA_HOST_ERROR);
}

}  // namespace
}  // namespace levada::cpu::test
