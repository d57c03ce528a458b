#include "library/product.hpp"

#include "analysis/sample_function.hpp"

namespace levada::test {
namespace {

class Expansion : public SampleFunction {
 protected:
  void expand(DType dtype, std::int64_t depth = 5) {
    const auto matrix = [&](std::vector<Expr> shape) {
      return View::whole(parameter(shape, dtype).container, shape);
    };
    const View left = matrix({2, depth});
    const View right = matrix({depth, n});
    builder.emit(Block{Product{matrix({2, n}), left, right}});
    run([](const Function& sample, Names& names) {
      return map_children(sample.body, [&](const NodePtr& node) {
        return node->as<Product>() ? library::expand_product(*node, names) : node;
      });
    });
  }
};

TEST_F(Expansion, EachRowIsClearedAndThenGathersMultiplesOfRows) {
  expand(DType::Float64);
  EXPECT_EQ(text(), R"(map s7 in [0, 2):
  map s8 in [0, s0):
    c6[s7, s8] = 0.0
  for s9 in [0, 5):
    map s8 in [0, s0):
      c6[s7, s8] += c4[s7, s9] * c5[s9, s8]
return form 0 ()
)");
}

TEST_F(Expansion, AFewTermsAreWrittenOut) {
  expand(DType::Float64, 2);
  EXPECT_THAT(
      text(),
      testing::HasSubstr("c6[s7, s8] = (0.0 + (c4[s7, 0] * c5[0, s8])) + (c4[s7, 1] * c5[1, s8])"));
}

TEST_F(Expansion, TruthValuesUseLogic) {
  expand(DType::Bool);
  EXPECT_THAT(text(), testing::HasSubstr("c6[s7, s8] |= c4[s7, s9] & c5[s9, s8]"));
}

}  // namespace
}  // namespace levada::test
