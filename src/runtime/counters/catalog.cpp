#include "runtime/counters/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "runtime/counters/cupti.hpp"
#include "runtime/fork.hpp"

namespace levada::runtime::counters {
namespace {

constexpr std::size_t kMostSubmetricParts = 2;  // As in ".peak_sustained_active.per_second".

std::mutex loading;
[[maybe_unused]] const bool is_fork_safe = hold_across_fork<loading>();

/// Each suffix is a stat and then a sub-metric, such as ".sum.per_second".
std::vector<Catalog::Form> forms_from(std::span<const char* const> suffixes) {
  std::vector<Catalog::Form> forms;
  for (const char* suffix : suffixes) {
    const MetricName parts = from_native(suffix);
    auto form = std::ranges::find(forms, parts.stem, &Catalog::Form::submetric);
    if (form == forms.end()) form = forms.insert(form, {parts.stem, {}});
    form->stats.push_back(parts.stat);
  }
  return forms;
}

}  // namespace

const Catalog& Catalog::of(const std::string& chip) {
  const std::lock_guard lock(loading);
  static auto& catalogs = *new std::map<std::string, Catalog>;
  return catalogs.try_emplace(chip, chip).first->second;
}

std::vector<std::string> Catalog::chips() {
  const std::lock_guard lock(loading);
  static std::vector<std::string> usable;
  if (!usable.empty()) return usable;
  const auto listed = cupti::call(cupti::ListChips{});
  for (const char* chip : std::span(listed.ppChipNames, listed.numChips)) {
    try {
      const cupti::Host host(chip);
      usable.emplace_back(chip);
    } catch (const cupti::Failure&) {
      continue;  // It lists some, such as GV11B, that it then refuses.
    }
  }
  if (usable.empty())
    throw Unavailable("CUPTI knows no chip. Put libnvperf_host.so's folder in LD_LIBRARY_PATH");
  return usable;
}

Catalog::Catalog(std::string chip) : chip_(std::move(chip)) {
  const cupti::Host host(chip_);
  for (const auto& [type, family] : {std::pair{cupti::kCounter, "counter"},
                                     {cupti::kRatio, "ratio"},
                                     {cupti::kThroughput, "throughput"}}) {
    const auto listed =
        cupti::call(cupti::ListBases{.pHostObject = host.object(), .metricType = type});
    for (const char* base : std::span(listed.ppMetricNames, listed.numMetrics)) {
      const auto found = cupti::call(cupti::ListSuffixes{
          .pHostObject = host.object(), .metricType = type, .pMetricName = base});
      const std::span suffixes(found.ppSubMetrics, found.numOfSubmetrics);
      std::string key;
      for (const char* suffix : suffixes) key += suffix;
      std::vector<Form>& forms = forms_[key];
      if (forms.empty()) forms = forms_from(suffixes);
      if (!forms.empty()) bases_.emplace(base, Base{family, &forms});
    }
  }
}

std::optional<Catalog::Metric> Catalog::find(const MetricName& name) const {
  for (const auto& [base, submetric] : splits_of(name.stem)) {
    const auto found = bases_.find(base);
    if (found == bases_.end()) continue;
    for (const Form& form : *found->second.forms) {
      const std::string& stat = name.stat.empty() ? form.stats.front() : name.stat;
      if (form.submetric == submetric && std::ranges::count(form.stats, stat) > 0)
        return Metric{{name.stem, stat, name.device},
                      fmt::format("{}.{}{}", base, stat, submetric)};
    }
  }
  return std::nullopt;
}

std::vector<std::pair<std::string_view, std::string_view>> splits_of(std::string_view stem) {
  std::vector<std::pair<std::string_view, std::string_view>> splits;
  for (std::size_t cut = stem.size();
       cut != std::string_view::npos && splits.size() <= kMostSubmetricParts;
       cut = stem.substr(0, cut).rfind('.')) {
    splits.emplace_back(stem.substr(0, cut), stem.substr(cut));
  }
  return splits;
}

}  // namespace levada::runtime::counters
