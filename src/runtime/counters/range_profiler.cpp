#include "runtime/counters/range_profiler.hpp"

#include <fmt/core.h>

namespace levada::runtime::counters {
namespace {

constexpr std::uint32_t kMostKernels = 64;  // In one launch or library call.

}  // namespace

cupti::Image available_counters(void* context) {
  const CurrentContext current(context);
  cupti::Image image(
      cupti::call(cupti::GetAvailability{.ctx = context}).counterAvailabilityImageSize);
  cupti::call(cupti::GetAvailability{.ctx = context,
                                     .counterAvailabilityImageSize = image.size(),
                                     .pCounterAvailabilityImage = image.data()});
  return image;
}

RangeProfiler::RangeProfiler(const Collection& collection)
    : collection_(collection),
      current_(collection.context),
      profiler_(cupti::call(cupti::Enable{.ctx = collection.context}).pRangeProfilerObject) {
  std::vector<const char*> names = cupti::c_strings(collection.metrics);
  data_.resize(cupti::call(cupti::SizeData{.pRangeProfilerObject = profiler_.get(),
                                           .pMetricNames = names.data(),
                                           .numMetrics = names.size(),
                                           .maxNumOfRanges = kMostKernels,
                                           .maxNumRangeTreeNodes = kMostKernels})
                   .counterDataSize);
  cupti::call(cupti::ClearData{.pRangeProfilerObject = profiler_.get(),
                               .counterDataSize = data_.size(),
                               .pCounterData = data_.data()});
  cupti::call(cupti::Configure{.pRangeProfilerObject = profiler_.get(),
                               .configSize = collection.schedule.size(),
                               .pConfig = collection.schedule.data(),
                               .counterDataImageSize = data_.size(),
                               .pCounterDataImage = data_.data(),
                               .range = cupti::kRangePerKernel,
                               .replayMode = cupti::kReplayKernels,
                               .maxRangesPerPass = kMostKernels,
                               .numNestingLevels = 1,
                               .minNestingLevel = 1,
                               .passIndex = 0,
                               .targetNestingLevel = 1});
  cupti::call(cupti::Start{.pRangeProfilerObject = profiler_.get()});
  is_running_ = true;
}

RangeProfiler::~RangeProfiler() {
  if (is_running_) cupti::call_quietly(cupti::Stop{.pRangeProfilerObject = profiler_.get()});
}

void RangeProfiler::Disabler::operator()(void* profiler) const {
  cupti::call_quietly(cupti::Disable{.pRangeProfilerObject = profiler});
}

std::vector<std::vector<double>> RangeProfiler::finish() {
  is_running_ = false;
  if (cupti::call(cupti::Stop{.pRangeProfilerObject = profiler_.get()}).isAllPassSubmitted == 0)
    throw Unavailable("CUPTI did not run all of its passes");
  if (cupti::call(cupti::Decode{.pRangeProfilerObject = profiler_.get()}).numOfRangeDropped > 0)
    throw Unavailable(fmt::format("one call launched more than {} kernels", kMostKernels));
  const std::size_t kernels = cupti::call(cupti::CountRanges{.pCounterDataImage = data_.data(),
                                                             .counterDataImageSize = data_.size()})
                                  .numTotalRanges;
  if (kernels == 0) throw Unavailable("CUPTI saw no kernel run");

  std::vector<const char*> names = cupti::c_strings(collection_.metrics);
  std::vector values(kernels, std::vector<double>(names.size()));
  for (std::size_t kernel = 0; kernel < kernels; ++kernel) {
    cupti::call(cupti::Evaluate{.pHostObject = collection_.host->object(),
                                .pCounterDataImage = data_.data(),
                                .counterDataImageSize = data_.size(),
                                .rangeIndex = kernel,
                                .ppMetricNames = names.data(),
                                .numMetrics = names.size(),
                                .pMetricValues = values[kernel].data()});
  }
  return values;
}

}  // namespace levada::runtime::counters
