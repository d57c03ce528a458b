#pragma once

#include <cstddef>
#include <cstdint>

// The functions of OpenCL 1.2 that Levada calls: the name, the result and the parameters.
// tests/runtime/vendor_headers_test.cpp checks these and the constants against the header.
// clang-format off
#define LEVADA_OPENCL_FUNCTIONS(X)                                                                 \
  X(clGetPlatformIDs, int, (unsigned, void**, unsigned*))                                          \
  X(clGetDeviceIDs, int, (void*, std::uint64_t, unsigned, void**, unsigned*))                      \
  X(clGetDeviceInfo, int, (void*, unsigned, std::size_t, void*, std::size_t*))                     \
  X(clCreateContext, void*, (const void*, unsigned, void* const*, void*, void*, int*))             \
  X(clCreateCommandQueue, void*, (void*, void*, std::uint64_t, int*))                              \
  X(clCreateBuffer, std::uintptr_t, (void*, std::uint64_t, std::size_t, void*, int*))              \
  X(clReleaseMemObject, int, (std::uintptr_t))                                                     \
  X(clEnqueueMigrateMemObjects, int,                                                               \
    (void*, unsigned, const std::uintptr_t*, std::uint64_t, unsigned, const void*, void*))         \
  X(clEnqueueWriteBuffer, int,                                                                     \
    (void*, std::uintptr_t, unsigned, std::size_t, std::size_t, const void*, unsigned, const void*, void*)) \
  X(clEnqueueReadBuffer, int,                                                                      \
    (void*, std::uintptr_t, unsigned, std::size_t, std::size_t, void*, unsigned, const void*, void*)) \
  X(clEnqueueFillBuffer, int,                                                                      \
    (void*, std::uintptr_t, const void*, std::size_t, std::size_t, std::size_t, unsigned, const void*, void*)) \
  X(clCreateProgramWithSource, void*, (void*, unsigned, const char**, const std::size_t*, int*))   \
  X(clCreateProgramWithBinary, void*,                                                              \
    (void*, unsigned, void* const*, const std::size_t*, const char**, int*, int*))                 \
  X(clBuildProgram, int, (void*, unsigned, void* const*, const char*, void*, void*))               \
  X(clGetProgramBuildInfo, int, (void*, void*, unsigned, std::size_t, void*, std::size_t*))        \
  X(clGetProgramInfo, int, (void*, unsigned, std::size_t, void*, std::size_t*))                    \
  X(clReleaseProgram, int, (void*))                                                                \
  X(clCreateKernel, void*, (void*, const char*, int*))                                             \
  X(clSetKernelArg, int, (void*, unsigned, std::size_t, const void*))                              \
  X(clEnqueueNDRangeKernel, int,                                                                   \
    (void*, void*, unsigned, const std::size_t*, const std::size_t*, const std::size_t*, unsigned, const void*, void*)) \
  X(clEnqueueMarkerWithWaitList, int, (void*, unsigned, const void*, void**))                      \
  X(clWaitForEvents, int, (unsigned, void* const*))                                                \
  X(clGetEventProfilingInfo, int, (void*, unsigned, std::size_t, void*, std::size_t*))             \
  X(clReleaseKernel, int, (void*))                                                                 \
  X(clReleaseEvent, int, (void*))                                                                  \
  X(clFinish, int, (void*))

// Our name, the header's and the value.
#define LEVADA_OPENCL_CONSTANTS(X)                                                                 \
  X(kAllDevices, CL_DEVICE_TYPE_ALL, 0xFFFFFFFF)                                                   \
  X(kGpu, CL_DEVICE_TYPE_GPU, 1 << 2)                                                              \
  X(kType, CL_DEVICE_TYPE, 0x1000)                                                                 \
  X(kComputeUnits, CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)                                            \
  X(kLargestGroup, CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)                                          \
  X(kLargestBuffer, CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)                                          \
  X(kSingleConfig, CL_DEVICE_SINGLE_FP_CONFIG, 0x101B)                                             \
  X(kGlobalBytes, CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F)                                               \
  X(kLocalBytes, CL_DEVICE_LOCAL_MEM_SIZE, 0x1023)                                                 \
  X(kName, CL_DEVICE_NAME, 0x102B)                                                                 \
  X(kDriverVersion, CL_DRIVER_VERSION, 0x102D)                                                     \
  X(kExtensions, CL_DEVICE_EXTENSIONS, 0x1030)                                                     \
  X(kKeepsSubnormals, CL_FP_DENORM, 1 << 0)                                                        \
  X(kRoundsDivision, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7)                                  \
  X(kKeepsTimes, CL_QUEUE_PROFILING_ENABLE, 1 << 1)                                                \
  X(kEndTime, CL_PROFILING_COMMAND_END, 0x1283)                                                    \
  X(kReadWrite, CL_MEM_READ_WRITE, 1)                                                              \
  X(kNoContents, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 1 << 1)                                  \
  X(kBinarySizes, CL_PROGRAM_BINARY_SIZES, 0x1165)                                                 \
  X(kBinaries, CL_PROGRAM_BINARIES, 0x1166)                                                        \
  X(kBuildLog, CL_PROGRAM_BUILD_LOG, 0x1183)                                                       \
  X(kAllocationFailure, CL_MEM_OBJECT_ALLOCATION_FAILURE, -4)                                      \
  X(kOutOfResources, CL_OUT_OF_RESOURCES, -5)                                                      \
  X(kOutOfHostMemory, CL_OUT_OF_HOST_MEMORY, -6)
// clang-format on

namespace levada::runtime::device::opencl {

#define LEVADA_DEFINE(name, theirs, value) inline constexpr std::int64_t name = value;
LEVADA_OPENCL_CONSTANTS(LEVADA_DEFINE)
#undef LEVADA_DEFINE

}  // namespace levada::runtime::device::opencl
