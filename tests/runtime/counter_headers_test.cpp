// Holds Levada's own declarations of CUPTI and PAPI against their headers, where those are
// installed.
#include <gtest/gtest.h>

#include <type_traits>

#include "runtime/counters/cupti_api.hpp"
#include "runtime/counters/papi_api.hpp"

#if __has_include(<cupti_range_profiler.h>)
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#endif
#if __has_include(<papi.h>)
#include <papi.h>
#endif

#include "runtime/signatures.hpp"

namespace levada::runtime::counters {
namespace {

using device::signature;
using device::signature_of;

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression)
TEST(CounterHeaders, Cupti) {
#if __has_include(<cupti_range_profiler.h>) && CUDA_VERSION >= 13000
#define CHECK_FIELD(type, name)                                     \
  EXPECT_EQ(offsetof(Ours, name), offsetof(Theirs, name)) << #name; \
  EXPECT_EQ(sizeof(type), sizeof(Theirs::name)) << #name;
#define CHECK_CALL(ours, function, theirs, ...)                                \
  {                                                                            \
    using Ours = cupti::ours;                                                  \
    using Theirs = theirs;                                                     \
    SCOPED_TRACE(#theirs);                                                     \
    EXPECT_TRUE((std::is_same_v<decltype(function), CUptiResult(Theirs*)>));   \
    EXPECT_LE(Ours{}.structSize, theirs##_STRUCT_SIZE);                        \
    EXPECT_TRUE(is_later || Ours{}.structSize == theirs##_STRUCT_SIZE);        \
    EXPECT_GE(sizeof(Ours), sizeof(Theirs));                                   \
    CHECK_FIELD(std::size_t, structSize) CHECK_FIELD(void*, pPriv) __VA_ARGS__ \
  }
#define CHECK_CUPTI_CONSTANT(ours, theirs, value) EXPECT_EQ(cupti::ours, theirs) << #theirs;
  const bool is_later = CUDA_VERSION > 13000;  // and has added fields
  EXPECT_EQ(sizeof(CUptiResult), sizeof(int));
  LEVADA_CUPTI_CALLS(CHECK_CALL, CHECK_FIELD)
  LEVADA_CUPTI_CONSTANTS(CHECK_CUPTI_CONSTANT)
  LEVADA_CUPTI_DRIVER_FUNCTIONS(CHECK_OWN)
#else
  GTEST_SKIP() << "CUDA 13's cupti_range_profiler.h is not installed";
#endif
}
// NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression)

TEST(CounterHeaders, Papi) {
#if __has_include(<papi.h>)
#define CHECK_PAPI_CONSTANT(ours, theirs, value) EXPECT_EQ(papi::ours, theirs) << #theirs;
  LEVADA_PAPI_FUNCTIONS(CHECK_OWN)
  LEVADA_PAPI_CONSTANTS(CHECK_PAPI_CONSTANT)
  EXPECT_EQ(papi::version(PAPI_VERSION_MAJOR(PAPI_VERSION), PAPI_VERSION_MINOR(PAPI_VERSION)),
            PAPI_VER_CURRENT);
#else
  GTEST_SKIP() << "papi.h is not installed";
#endif
}

}  // namespace
}  // namespace levada::runtime::counters
