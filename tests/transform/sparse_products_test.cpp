#include "transform/sparse_products.hpp"

#include "analysis/sample_function.hpp"

namespace levada::test {
namespace {

using testing::HasSubstr;

class SparseProducts : public SampleFunction {
 protected:
  /// Of `m`, by a CSR matrix with `n` entries.
  SparseProduct product(bool transposes) {
    return {View::whole(temporary({n, n}).container, {n, n}),
            View::whole(starts.container, {n + 1}),
            View::whole(columns.container, {n}),
            View::whole(values.container, {n, 1, 1}),
            View::whole(m.container, {n, n}),
            n,
            transposes};
  }
  void multiply(bool transposes) { builder.emit(Block{product(transposes)}); }
  std::string fault_of(const SparseProduct& wrong) {
    builder.emit(Block{wrong});
    builder.emit(Return{});
    builder.finish();
    return find_fault(program).value_or("none");
  }

  const Array starts = parameter({n + 1}, DType::Int32);
  const Array columns = parameter({n}, DType::Int32);
  const Array values = parameter({n, 1, 1});
  // Under a test that the arrays are long enough, which the checks in the loop make too late.
  const std::string examination = "if(reduce() reduce())";
  const std::string scatter = "check map(map()) for(for(map()))";
};

TEST_F(SparseProducts, OneThatAKernelServesStays) {
  multiply(false);
  run(transform::expand_sparse_products);
  EXPECT_EQ(count<SparseProduct>(), 1);
}

TEST_F(SparseProducts, OneWithGapsIsExpanded) {
  SparseProduct reversed = product(false);
  reversed.columns = {columns(n - 1), {{n, {-1}}}};
  builder.emit(Block{reversed});
  run(transform::expand_sparse_products);
  EXPECT_EQ(outline(), "check map(map() check for(check map()))");
}

TEST_F(SparseProducts, OneExaminationServesAllLoopsAfterIt) {
  in_order([&](Expr) { in_order([&](Expr) { multiply(true); }); });
  multiply(true);
  run(transform::expand_sparse_products);
  EXPECT_EQ(outline(), examination + " for(for(" + scatter + ")) " + scatter);
}

TEST_F(SparseProducts, TheExaminationStaysInALoopThatChangesThePattern) {
  in_order([&](Expr i) {
    store(columns(i), integer(0, DType::Int32));
    in_order([&](Expr) { multiply(true); });
  });
  run(transform::expand_sparse_products);
  EXPECT_EQ(outline(), "for(" + examination + " for(" + scatter + "))");
}

TEST_F(SparseProducts, AChangedPatternIsExaminedAgain) {
  in_order([&](Expr) { multiply(true); });
  store(starts(0), integer(1, DType::Int32));
  in_order([&](Expr) { multiply(true); });
  run(transform::expand_sparse_products);
  EXPECT_EQ(count<Reduce>(), 4);
}

TEST_F(SparseProducts, TheVerifierWantsIntegersForAPattern) {
  SparseProduct wrong = product(false);
  wrong.columns = View::whole(a.container, {n});
  EXPECT_THAT(fault_of(wrong), HasSubstr("all int32 or all int64"));
}

TEST_F(SparseProducts, TheVerifierWantsBlocksOfRankThree) {
  SparseProduct wrong = product(false);
  wrong.blocks = View::whole(a.container, {n});
  EXPECT_THAT(fault_of(wrong), HasSubstr("blocks of rank 3"));
}

}  // namespace
}  // namespace levada::test
