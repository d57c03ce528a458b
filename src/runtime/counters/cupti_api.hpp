#pragma once

#include <cstddef>
#include <cstdint>

// The calls of CUPTI that Levada makes. Each takes one structure and returns a status. A row has
// our name for the structure, the function, CUPTI's name for the structure, and the fields that
// follow its size and a null pointer. tests/runtime/counter_headers_test.cpp checks all of it.
// clang-format off
#define LEVADA_CUPTI_CALLS(X, F)                                                                   \
  X(ListChips, cuptiProfilerHostGetSupportedChips, CUpti_Profiler_Host_GetSupportedChips_Params,   \
    F(std::size_t, numChips) F(const char* const*, ppChipNames))                                   \
  X(OpenHost, cuptiProfilerHostInitialize, CUpti_Profiler_Host_Initialize_Params,                  \
    F(int, profilerType) F(const char*, pChipName)                                                 \
    F(const std::uint8_t*, pCounterAvailabilityImage) F(void*, pHostObject))                       \
  X(CloseHost, cuptiProfilerHostDeinitialize, CUpti_Profiler_Host_Deinitialize_Params,             \
    F(void*, pHostObject))                                                                         \
  X(ListBases, cuptiProfilerHostGetBaseMetrics, CUpti_Profiler_Host_GetBaseMetrics_Params,         \
    F(void*, pHostObject) F(int, metricType) F(const char**, ppMetricNames)                        \
    F(std::size_t, numMetrics))                                                                    \
  X(ListSuffixes, cuptiProfilerHostGetSubMetrics, CUpti_Profiler_Host_GetSubMetrics_Params,        \
    F(void*, pHostObject) F(int, metricType) F(const char*, pMetricName)                           \
    F(std::size_t, numOfSubmetrics) F(const char**, ppSubMetrics))                                 \
  X(Describe, cuptiProfilerHostGetMetricProperties, CUpti_Profiler_Host_GetMetricProperties_Params,\
    F(void*, pHostObject) F(const char*, pMetricName) F(const char*, pDescription)                 \
    F(const char*, pHwUnit) F(const char*, pDimUnit) F(int, metricType))                           \
  X(AddMetrics, cuptiProfilerHostConfigAddMetrics, CUpti_Profiler_Host_ConfigAddMetrics_Params,    \
    F(void*, pHostObject) F(const char**, ppMetricNames) F(std::size_t, numMetrics))               \
  X(SizeConfig, cuptiProfilerHostGetConfigImageSize, CUpti_Profiler_Host_GetConfigImageSize_Params,\
    F(void*, pHostObject) F(std::size_t, configImageSize))                                         \
  X(GetConfig, cuptiProfilerHostGetConfigImage, CUpti_Profiler_Host_GetConfigImage_Params,         \
    F(void*, pHostObject) F(std::size_t, configImageSize) F(std::uint8_t*, pConfigImage))          \
  X(CountPasses, cuptiProfilerHostGetNumOfPasses, CUpti_Profiler_Host_GetNumOfPasses_Params,       \
    F(std::size_t, configImageSize) F(std::uint8_t*, pConfigImage) F(std::size_t, numOfPasses))    \
  X(Evaluate, cuptiProfilerHostEvaluateToGpuValues, CUpti_Profiler_Host_EvaluateToGpuValues_Params,\
    F(void*, pHostObject) F(const std::uint8_t*, pCounterDataImage)                                \
    F(std::size_t, counterDataImageSize) F(std::size_t, rangeIndex) F(const char**, ppMetricNames) \
    F(std::size_t, numMetrics) F(double*, pMetricValues))                                          \
  X(Initialize, cuptiProfilerInitialize, CUpti_Profiler_Initialize_Params, )                       \
  X(NameChip, cuptiDeviceGetChipName, CUpti_Device_GetChipName_Params,                             \
    F(std::size_t, deviceIndex) F(const char*, pChipName))                                         \
  X(GetAvailability, cuptiProfilerGetCounterAvailability,                                          \
    CUpti_Profiler_GetCounterAvailability_Params, F(void*, ctx)                                    \
    F(std::size_t, counterAvailabilityImageSize) F(std::uint8_t*, pCounterAvailabilityImage))      \
  X(Enable, cuptiRangeProfilerEnable, CUpti_RangeProfiler_Enable_Params,                           \
    F(void*, ctx) F(void*, pRangeProfilerObject))                                                  \
  X(Disable, cuptiRangeProfilerDisable, CUpti_RangeProfiler_Disable_Params,                        \
    F(void*, pRangeProfilerObject))                                                                \
  X(SizeData, cuptiRangeProfilerGetCounterDataSize, CUpti_RangeProfiler_GetCounterDataSize_Params, \
    F(void*, pRangeProfilerObject) F(const char**, pMetricNames) F(std::size_t, numMetrics)        \
    F(std::size_t, maxNumOfRanges) F(std::uint32_t, maxNumRangeTreeNodes)                          \
    F(std::size_t, counterDataSize))                                                               \
  X(ClearData, cuptiRangeProfilerCounterDataImageInitialize,                                       \
    CUpti_RangeProfiler_CounterDataImage_Initialize_Params,                                        \
    F(void*, pRangeProfilerObject) F(std::size_t, counterDataSize) F(std::uint8_t*, pCounterData)) \
  X(Configure, cuptiRangeProfilerSetConfig, CUpti_RangeProfiler_SetConfig_Params,                  \
    F(void*, pRangeProfilerObject) F(std::size_t, configSize) F(const std::uint8_t*, pConfig)      \
    F(std::size_t, counterDataImageSize) F(std::uint8_t*, pCounterDataImage) F(int, range)         \
    F(int, replayMode) F(std::size_t, maxRangesPerPass) F(std::uint16_t, numNestingLevels)         \
    F(std::uint16_t, minNestingLevel) F(std::size_t, passIndex)                                    \
    F(std::uint16_t, targetNestingLevel))                                                          \
  X(Start, cuptiRangeProfilerStart, CUpti_RangeProfiler_Start_Params,                              \
    F(void*, pRangeProfilerObject))                                                                \
  X(Stop, cuptiRangeProfilerStop, CUpti_RangeProfiler_Stop_Params,                                 \
    F(void*, pRangeProfilerObject) F(std::size_t, passIndex) F(std::size_t, targetNestingLevel)    \
    F(std::uint8_t, isAllPassSubmitted))                                                           \
  X(Decode, cuptiRangeProfilerDecodeData, CUpti_RangeProfiler_DecodeData_Params,                   \
    F(void*, pRangeProfilerObject) F(std::size_t, numOfRangeDropped))                              \
  X(CountRanges, cuptiRangeProfilerGetCounterDataInfo,                                             \
    CUpti_RangeProfiler_GetCounterDataInfo_Params, F(const std::uint8_t*, pCounterDataImage)       \
    F(std::size_t, counterDataImageSize) F(std::size_t, numTotalRanges))

#define LEVADA_CUPTI_CONSTANTS(X)                                                                  \
  X(kRangeProfiler, CUPTI_PROFILER_TYPE_RANGE_PROFILER, 0)                                         \
  X(kCounter, CUPTI_METRIC_TYPE_COUNTER, 0)                                                        \
  X(kRatio, CUPTI_METRIC_TYPE_RATIO, 1)                                                            \
  X(kThroughput, CUPTI_METRIC_TYPE_THROUGHPUT, 2)                                                  \
  X(kRangePerKernel, CUPTI_AutoRange, 1)                                                           \
  X(kReplayKernels, CUPTI_KernelReplay, 2)                                                         \
  X(kOutOfMemory, CUPTI_ERROR_OUT_OF_MEMORY, 8)                                                    \
  X(kBusy, CUPTI_ERROR_HARDWARE_BUSY, 26)                                                          \
  X(kNotSupported, CUPTI_ERROR_NOT_SUPPORTED, 27)                                                  \
  X(kVirtual, CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED, 33)                                    \
  X(kNoPermission, CUPTI_ERROR_INSUFFICIENT_PRIVILEGES, 35)                                        \
  X(kOldToolAttached, CUPTI_ERROR_OLD_PROFILER_API_INITIALIZED, 36)                                \
  X(kToolAttached, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, 39)                             \
  X(kVirtualWithoutPermission, CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES, 40)         \
  X(kConfidential, CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED, 41)                           \
  X(kMiningCard, CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED, 42)                                         \
  X(kMig, CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED, 43)                                                \
  X(kSli, CUPTI_ERROR_SLI_DEVICE_NOT_SUPPORTED, 44)                                                \
  X(kWsl, CUPTI_ERROR_WSL_DEVICE_NOT_SUPPORTED, 45)                                                \
  X(kUnknownChip, CUPTI_ERROR_INVALID_CHIP_NAME, 46)

// CUDA's driver. A row has the name, the result and the parameters.
#define LEVADA_CUPTI_DRIVER_FUNCTIONS(X)                                                           \
  X(cuInit, int, (unsigned))                                                                       \
  X(cuDeviceGetCount, int, (int*))                                                                 \
  X(cuDeviceGet, int, (int*, int))                                                                 \
  X(cuDevicePrimaryCtxRetain, int, (void**, int))                                                  \
  X(cuCtxPushCurrent_v2, int, (void*))                                                             \
  X(cuCtxPopCurrent_v2, int, (void**))
// clang-format on

namespace levada::runtime::counters::cupti {

// CUPTI wants each size without the padding at the end, which is where `end` lies. Releases after
// 13.0 have more fields there, so it has room for them, and they read as zero.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define LEVADA_FIELD(type, name) type name = {};
#define LEVADA_STRUCTURE(name, function, theirs, fields) \
  struct name {                                          \
    static constexpr const char* kFunction = #function;  \
    std::size_t structSize = offsetof(name, end);        \
    void* pPriv = nullptr;                               \
    fields char end[32] = {};                            \
  };
#define LEVADA_CONSTANT(ours, theirs, value) inline constexpr int ours = value;
// NOLINTEND(bugprone-macro-parentheses)
LEVADA_CUPTI_CALLS(LEVADA_STRUCTURE, LEVADA_FIELD)
LEVADA_CUPTI_CONSTANTS(LEVADA_CONSTANT)
#undef LEVADA_FIELD
#undef LEVADA_STRUCTURE
#undef LEVADA_CONSTANT

}  // namespace levada::runtime::counters::cupti
