#include "analysis/reach.hpp"

#include "analysis/sample_function.hpp"

namespace levada::test {
namespace {

class Reaches : public SampleFunction {
 protected:
  void limit(const Array& array, Reach reach) {
    for (Parameter& parameter : function().parameters) {
      auto* found = std::get_if<ArrayParameter>(&parameter.kind);
      if (found && found->container == array.container) found->reach = reach;
    }
  }
  Reach of(const Array& array) { return analysis::Reaches(function()).of(array.container); }
};

TEST_F(Reaches, OtherNamesHaveTheLeastOfTheirOrigins) {
  const Array part = builder.alias(DType::Float64, dense_layout({n}), a(0));
  const Array fresh = temporary({n});
  const Memlet reference = reference_to(a);
  builder.if_else(is_positive(read(a(0))), [&] { point(reference, b); });
  const Array either = open(reference);
  finish();
  limit(a, Reach::Readable);
  limit(b, Reach::AsWritten);
  EXPECT_EQ(of(part), Reach::Readable);
  EXPECT_EQ(of(either), Reach::AsWritten);
  EXPECT_EQ(of(fresh), Reach::Whole);
  EXPECT_EQ(of(m), Reach::Whole);
}

}  // namespace
}  // namespace levada::test
