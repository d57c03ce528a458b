// Levada declares the drivers' functions itself, so that it builds without their headers. This
// holds each declaration against the header, where that is installed.
#include <gtest/gtest.h>

#include <string>
#include <type_traits>

#include "runtime/device/opencl_api.hpp"
#include "runtime/device/vendor_api.hpp"

#if __has_include(<CL/cl.h>)
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#endif
#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>
#endif

#include "runtime/signatures.hpp"

namespace levada::runtime::device {
namespace {

TEST(Signatures, TellApartWhatTheMachineDoes) {
  EXPECT_EQ(signature<int(void*, unsigned)>(), signature<unsigned(std::uintptr_t, int)>());
  EXPECT_NE(signature<int(int)>(), signature<int(std::size_t)>());
  EXPECT_NE(signature<int(int*)>(), signature<int(std::size_t*)>());
  EXPECT_NE(signature<int(long)>(), signature<int(double)>());
}

TEST(VendorHeaders, OpenCl) {
#if __has_include(<CL/cl.h>)
#define CHECK_CONSTANT(ours, theirs, value) EXPECT_EQ(opencl::ours, theirs) << #theirs;
  LEVADA_OPENCL_FUNCTIONS(CHECK_OWN)
  LEVADA_OPENCL_CONSTANTS(CHECK_CONSTANT)
#else
  GTEST_SKIP() << "CL/cl.h is not installed";
#endif
}

TEST(VendorHeaders, Cuda) {
#if __has_include(<cublas_v2.h>)
#define CHECK_CUDA(name, cuda, hip, parameters) CHECK_OWN(cuda, int, parameters)
  LEVADA_DRIVER_FUNCTIONS(CHECK_CUDA)
  LEVADA_COMPILER_FUNCTIONS(CHECK_CUDA)
  LEVADA_BLAS_FUNCTIONS(CHECK_CUDA)
  LEVADA_CUDA_ONLY_FUNCTIONS(CHECK_OWN)
  LEVADA_NVRTC_ONLY_FUNCTIONS(CHECK_OWN)
  EXPECT_EQ(kCudaConstants.multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_EQ(kCudaConstants.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_EQ(kCudaConstants.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_EQ(kCudaConstants.plain, CUBLAS_OP_N);
  EXPECT_EQ(kCudaConstants.transposed, CUBLAS_OP_T);
  EXPECT_EQ(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(kNotInitialized, CUDA_ERROR_NOT_INITIALIZED);
  EXPECT_EQ(kNoAtomics, CUBLAS_ATOMICS_NOT_ALLOWED);
  EXPECT_EQ(CUDA_VERSION / kCudaConstants.release_weight, CUBLAS_VER_MAJOR);
  EXPECT_EQ(kHomeAttribute, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  EXPECT_EQ(kNonBlocking, CU_STREAM_NON_BLOCKING);
#else
  GTEST_SKIP() << "the CUDA toolkit is not installed";
#endif
}

}  // namespace
}  // namespace levada::runtime::device
