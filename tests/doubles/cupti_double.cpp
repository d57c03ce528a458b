// Stands in for the half of CUPTI that needs a GPU, on top of the vendor double. Names and
// schedules come from the real library, which REAL_CUPTI names. The values are made up, so this
// tests only the order of calls and what is done with their results.
//
// Device 0 is a GA100 and device 1 a GH100. A launch is one kernel and a DGEMM is three. Kernel k
// of a session, from 1, has a duration of k microseconds, and k times the length of its native name
// for any other metric. CUPTI_FAILS is a function and a status, such as "cuptiRangeProfilerStart
// 26". CUPTI_GEMM_KERNELS replaces the three, and CUPTI_NAN names a metric that has no value.
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>
#include <string>

namespace {

enum class Stage : char { Off, Enabled, Configured, Running, Stopped };

bool is_initialized = false;
Stage stage = Stage::Off;
std::set<std::string> metrics;
std::size_t kernels = 0;
std::size_t room = 0;
std::uint8_t* data = nullptr;  // Holds the number of kernels decoded.

std::string variable(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }

template <class Function>
Function* real(Function* /*type*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen(std::getenv("REAL_CUPTI"), RTLD_LAZY), name));
}

template <class Function>
Function* below(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

bool has_context() { return below<int()>("is_untouched")() == 0; }

template <class Effect>
CUptiResult step(const std::string& name, bool is_allowed, Effect effect) {
  const std::string failure = variable("CUPTI_FAILS");
  if (failure.starts_with(name + " "))
    return static_cast<CUptiResult>(std::stoi(failure.substr(name.size())));
  if (!is_allowed) return CUPTI_ERROR_INVALID_OPERATION;
  effect();
  return CUPTI_SUCCESS;
}

double value_of(const std::string& metric, std::size_t kernel) {
  if (metric == variable("CUPTI_NAN")) return std::nan("");
  return static_cast<double>(kernel * (metric == "gpu__time_duration.sum" ? 1000 : metric.size()));
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
#define REAL(name)                                                              \
  CUptiResult cuptiProfilerHost##name(CUpti_Profiler_Host_##name##_Params* p) { \
    return real(cuptiProfilerHost##name, __func__)(p);                          \
  }
#define STEP(function, Parameters, is_allowed, ...)                                 \
  CUptiResult function(CUpti_##Parameters##_Params* p) {                            \
    const bool is_whole = p->structSize == CUpti_##Parameters##_Params_STRUCT_SIZE; \
    return step(__func__, is_whole && (is_allowed), [&] { __VA_ARGS__; });          \
  }

// clang-format off
REAL(GetSupportedChips) REAL(Deinitialize) REAL(GetBaseMetrics) REAL(GetSubMetrics)
REAL(GetMetricProperties) REAL(ConfigAddMetrics) REAL(GetConfigImageSize) REAL(GetConfigImage)
REAL(GetNumOfPasses)
CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params* p) {
  p->pCounterAvailabilityImage = nullptr;
  return real(cuptiProfilerHostInitialize, __func__)(p);
}

STEP(cuptiProfilerInitialize, Profiler_Initialize, true, is_initialized = true)
STEP(cuptiDeviceGetChipName, Device_GetChipName, is_initialized && p->deviceIndex < 2,
     p->pChipName = p->deviceIndex == 0 ? "GA100" : "GH100")
STEP(cuptiProfilerGetCounterAvailability, Profiler_GetCounterAvailability, is_initialized && has_context() && stage == Stage::Off,
     p->counterAvailabilityImageSize = 1)
STEP(cuptiRangeProfilerEnable, RangeProfiler_Enable, is_initialized && has_context() && p->ctx && stage == Stage::Off,
     stage = Stage::Enabled, data = nullptr, p->pRangeProfilerObject = reinterpret_cast<CUpti_RangeProfiler_Object*>(&stage))
STEP(cuptiRangeProfilerGetCounterDataSize, RangeProfiler_GetCounterDataSize, stage == Stage::Enabled && p->maxNumRangeTreeNodes >= p->maxNumOfRanges,
     metrics = {p->pMetricNames, p->pMetricNames + p->numMetrics}, room = p->maxNumOfRanges, p->counterDataSize = 1)
STEP(cuptiRangeProfilerCounterDataImageInitialize, RangeProfiler_CounterDataImage_Initialize, stage == Stage::Enabled && p->counterDataSize == 1,
     data = p->pCounterData, *data = 0)
// In any other mode the caller would have to run the passes and restore the data.
STEP(cuptiRangeProfilerSetConfig, RangeProfiler_SetConfig,
     stage == Stage::Enabled && p->pCounterDataImage == data && p->configSize > 0 && p->range == CUPTI_AutoRange &&
         p->replayMode == CUPTI_KernelReplay && p->numNestingLevels == 1 && p->minNestingLevel == 1 && p->maxRangesPerPass > 0,
     stage = Stage::Configured)
STEP(cuptiRangeProfilerStart, RangeProfiler_Start, stage == Stage::Configured && has_context(), stage = Stage::Running, kernels = 0)
STEP(cuptiRangeProfilerStop, RangeProfiler_Stop, stage == Stage::Running && has_context(), stage = Stage::Stopped, p->isAllPassSubmitted = 1)
STEP(cuptiRangeProfilerDecodeData, RangeProfiler_DecodeData, stage == Stage::Stopped,
     *data = std::min(kernels, room), p->numOfRangeDropped = kernels - *data)
STEP(cuptiRangeProfilerGetCounterDataInfo, RangeProfiler_GetCounterDataInfo, true, p->numTotalRanges = *p->pCounterDataImage)
STEP(cuptiRangeProfilerDisable, RangeProfiler_Disable, stage != Stage::Off && has_context(), stage = Stage::Off)
STEP(cuptiProfilerHostEvaluateToGpuValues, Profiler_Host_EvaluateToGpuValues,
     p->rangeIndex < *p->pCounterDataImage && metrics == std::set<std::string>(p->ppMetricNames, p->ppMetricNames + p->numMetrics),
     for (std::size_t i = 0; i < p->numMetrics; ++i) p->pMetricValues[i] = value_of(p->ppMetricNames[i], p->rangeIndex + 1))

/// For tests: whether the counters are free for another tool.
extern "C" int are_counters_free() { return stage == Stage::Off ? 1 : 0; }

CUresult cuLaunchKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, CUstream stream, void** arguments, void** extra) {
  if (stage == Stage::Running) ++kernels;
  return below<decltype(cuLaunchKernel)>(__func__)(kernel, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra);
}

extern "C" int cublasDgemmStridedBatched(void* handle, int left, int right, int m, int n, int k, void* alpha, void* a, int lda, long long a_stride,
                                         void* b, int ldb, long long b_stride, void* beta, void* c, int ldc, long long c_stride, int batches) {
  if (stage == Stage::Running) kernels += variable("CUPTI_GEMM_KERNELS").empty() ? 3 : std::stoul(variable("CUPTI_GEMM_KERNELS"));
  return below<decltype(cublasDgemmStridedBatched)>(__func__)(handle, left, right, m, n, k, alpha, a, lda, a_stride, b, ldb, b_stride, beta, c, ldc, c_stride, batches);
}
// clang-format on
// NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
