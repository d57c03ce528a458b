#pragma once

#include <cstddef>
#include <cstdint>

// The functions of CUDA and HIP that Levada calls, each of which returns a status. A row has our
// name, CUDA's, HIP's and the parameters. tests/runtime/vendor_headers_test.cpp checks the rows and
// the constants against the vendors' headers.
// clang-format off
#define LEVADA_DRIVER_FUNCTIONS(X)                                                                 \
  X(initialize, cuInit, hipInit, (unsigned))                                                       \
  X(get_version, cuDriverGetVersion, hipRuntimeGetVersion, (int*))                                 \
  X(count_devices, cuDeviceGetCount, hipGetDeviceCount, (int*))                                    \
  X(get_device, cuDeviceGet, hipDeviceGet, (int*, int))                                            \
  X(get_name, cuDeviceGetName, hipDeviceGetName, (char*, int, int))                                \
  X(get_attribute, cuDeviceGetAttribute, hipDeviceGetAttribute, (int*, int, int))                  \
  X(get_memory, cuDeviceTotalMem_v2, hipDeviceTotalMem, (std::size_t*, int))                       \
  X(create_stream, cuStreamCreate, hipStreamCreateWithFlags, (void**, unsigned))                   \
  X(finish_stream, cuStreamSynchronize, hipStreamSynchronize, (void*))                             \
  X(finish_device, cuCtxSynchronize, hipDeviceSynchronize, ())                                     \
  X(create_event, cuEventCreate, hipEventCreateWithFlags, (void**, unsigned))                      \
  X(record_event, cuEventRecord, hipEventRecord, (void*, void*))                                   \
  X(finish_event, cuEventSynchronize, hipEventSynchronize, (void*))                                \
  X(time_events, cuEventElapsedTime, hipEventElapsedTime, (float*, void*, void*))                  \
  X(destroy_event, cuEventDestroy_v2, hipEventDestroy, (void*))                                    \
  X(allocate, cuMemAlloc_v2, hipMalloc, (std::uintptr_t*, std::size_t))                            \
  X(free, cuMemFree_v2, hipFree, (std::uintptr_t))                                                 \
  X(upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, (std::uintptr_t, const void*, std::size_t, void*)) \
  X(download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, (void*, std::uintptr_t, std::size_t, void*)) \
  X(fill, cuMemsetD8Async, hipMemsetD8Async, (std::uintptr_t, unsigned char, std::size_t, void*))  \
  X(describe_pointer, cuPointerGetAttribute, hipPointerGetAttribute, (void*, int, std::uintptr_t)) \
  X(load_module, cuModuleLoadData, hipModuleLoadData, (void**, const void*))                       \
  X(unload_module, cuModuleUnload, hipModuleUnload, (void*))                                       \
  X(get_function, cuModuleGetFunction, hipModuleGetFunction, (void**, void*, const char*))         \
  X(launch, cuLaunchKernel, hipModuleLaunchKernel,                                                 \
    (void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**))

#define LEVADA_COMPILER_FUNCTIONS(X)                                                               \
  X(get_version, nvrtcVersion, hiprtcVersion, (int*, int*))                                        \
  X(create, nvrtcCreateProgram, hiprtcCreateProgram,                                               \
    (void**, const char*, const char*, int, const char**, const char**))                           \
  X(compile, nvrtcCompileProgram, hiprtcCompileProgram, (void*, int, const char**))                \
  X(get_log_size, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, (void*, std::size_t*))          \
  X(get_log, nvrtcGetProgramLog, hiprtcGetProgramLog, (void*, char*))                              \
  X(get_binary_size, nvrtcGetCUBINSize, hiprtcGetCodeSize, (void*, std::size_t*))                  \
  X(get_binary, nvrtcGetCUBIN, hiprtcGetCode, (void*, char*))                                      \
  X(destroy, nvrtcDestroyProgram, hiprtcDestroyProgram, (void**))

#define LEVADA_GEMM_PARAMETERS                                                                     \
  (void*, int, int, int, int, int, const void*, std::uintptr_t, int, long long, std::uintptr_t,    \
   int, long long, const void*, std::uintptr_t, int, long long, int)

#define LEVADA_BLAS_FUNCTIONS(X)                                                                   \
  X(create, cublasCreate_v2, rocblas_create_handle, (void**))                                      \
  X(set_stream, cublasSetStream_v2, rocblas_set_stream, (void*, void*))                            \
  X(set_atomics, cublasSetAtomicsMode, rocblas_set_atomics_mode, (void*, int))                     \
  X(dot, cublasDdot_v2, rocblas_ddot, (void*, int, std::uintptr_t, int, std::uintptr_t, int, double*)) \
  X(sgemm, cublasSgemmStridedBatched, rocblas_sgemm_strided_batched, LEVADA_GEMM_PARAMETERS)       \
  X(dgemm, cublasDgemmStridedBatched, rocblas_dgemm_strided_batched, LEVADA_GEMM_PARAMETERS)       \
  X(cgemm, cublasCgemmStridedBatched, rocblas_cgemm_strided_batched, LEVADA_GEMM_PARAMETERS)       \
  X(zgemm, cublasZgemmStridedBatched, rocblas_zgemm_strided_batched, LEVADA_GEMM_PARAMETERS)

// What only one of them has. A row has the vendor's name, the result and the parameters.
#define LEVADA_CUDA_ONLY_FUNCTIONS(X)                                                              \
  X(cuDevicePrimaryCtxRetain, int, (void**, int))                                                  \
  X(cuCtxPushCurrent_v2, int, (void*))                                                             \
  X(cuCtxPopCurrent_v2, int, (void**))                                                             \
  X(cuGetErrorString, int, (int, const char**))

#define LEVADA_NVRTC_ONLY_FUNCTIONS(X)                                                             \
  X(nvrtcGetNumSupportedArchs, int, (int*))                                                        \
  X(nvrtcGetSupportedArchs, int, (int*))                                                           \
  X(nvrtcGetPTXSize, int, (void*, std::size_t*))                                                   \
  X(nvrtcGetPTX, int, (void*, char*))

#define LEVADA_HIP_ONLY_FUNCTIONS(X)                                                               \
  X(hipGetDevice, int, (int*))                                                                     \
  X(hipSetDevice, int, (int))                                                                      \
  X(hipGetLastError, int, ())                                                                      \
  X(hipGetErrorString, const char*, (int))
// clang-format on

namespace levada::runtime::device {

struct VendorConstants {
  int multiprocessors, major, minor;  ///< Attributes of a device.
  int plain, transposed;              ///< BLAS's operations.
  int release_weight;                 ///< Of the major release, in the driver's version.
  int oldest_release, newest_release;
};
inline constexpr VendorConstants kCudaConstants{16, 75, 76, 0, 1, 1000, 12, 13};
inline constexpr VendorConstants kHipConstants{63, 23, 61, 111, 112, 10'000'000, 5, 7};

// The same for both.
inline constexpr int kOutOfMemory = 2;
inline constexpr int kNotInitialized = 3;
inline constexpr int kNoAtomics = 0;
inline constexpr int kHomeAttribute = 9;
inline constexpr unsigned kNonBlocking = 1;

}  // namespace levada::runtime::device
