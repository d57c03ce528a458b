#include "machine/cpu.hpp"

#include <gmock/gmock.h>

namespace levada::machine {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Cpu, IdentityLeavesOutWhatVariesBetweenRuns) {
  EXPECT_FALSE(cpu_identity().empty());
  EXPECT_THAT(cpu_identity(), Not(HasSubstr("MHz")));
  EXPECT_THAT(cpu_identity(), Not(HasSubstr("processor\t")));
}

#if defined(__x86_64__)
TEST(Cpu, FeaturesAgreeWithTheKernel) {
  const auto listed = [](const char* flag) {
    return cpu_identity().find(flag) != std::string::npos;
  };
  EXPECT_EQ(vector_bytes(), listed(" avx512f") ? 64 : listed(" avx2") ? 32 : 16);
  EXPECT_EQ(has_fma(), listed(" fma "));
}
#endif

}  // namespace
}  // namespace levada::machine
