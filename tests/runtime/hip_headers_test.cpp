// As vendor_headers_test.cpp. HIP's headers cannot share a file with CUDA's.
#include <gtest/gtest.h>

#include "runtime/device/vendor_api.hpp"
#include "runtime/signatures.hpp"

#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#if __has_include(<hip/hiprtc.h>)
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#endif
#if __has_include(<rocblas/rocblas.h>)
#include <rocblas/rocblas.h>
#endif

namespace levada::runtime::device {
namespace {

#define CHECK_HIP(name, cuda, hip, parameters) CHECK_OWN(hip, int, parameters)

TEST(VendorHeaders, Hip) {
#if __has_include(<hip/hiprtc.h>)
  LEVADA_DRIVER_FUNCTIONS(CHECK_HIP)
  LEVADA_COMPILER_FUNCTIONS(CHECK_HIP)
  LEVADA_HIP_ONLY_FUNCTIONS(CHECK_OWN)
  EXPECT_EQ(kHipConstants.multiprocessors, hipDeviceAttributeMultiprocessorCount);
  EXPECT_EQ(kHipConstants.major, hipDeviceAttributeComputeCapabilityMajor);
  EXPECT_EQ(kHipConstants.minor, hipDeviceAttributeComputeCapabilityMinor);
  EXPECT_EQ(kOutOfMemory, hipErrorOutOfMemory);
  EXPECT_EQ(kNotInitialized, hipErrorNotInitialized);
  EXPECT_EQ(HIP_VERSION / kHipConstants.release_weight, HIP_VERSION_MAJOR);
  EXPECT_EQ(kHomeAttribute, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  EXPECT_EQ(kNonBlocking, hipStreamNonBlocking);
#else
  GTEST_SKIP() << "HIP's headers are not installed";
#endif
}

TEST(VendorHeaders, RocBlas) {
#if __has_include(<rocblas/rocblas.h>)
  LEVADA_BLAS_FUNCTIONS(CHECK_HIP)
  EXPECT_EQ(kHipConstants.plain, rocblas_operation_none);
  EXPECT_EQ(kHipConstants.transposed, rocblas_operation_transpose);
  EXPECT_EQ(kNoAtomics, rocblas_atomics_not_allowed);
#else
  GTEST_SKIP() << "rocBLAS's headers are not installed";
#endif
}

}  // namespace
}  // namespace levada::runtime::device
