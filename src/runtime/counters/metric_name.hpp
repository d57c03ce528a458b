#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/counters/events.hpp"

namespace levada::runtime::counters {

inline constexpr std::string_view kCudaPrefix = "cuda:::";

/// PAPI's `cuda:::BASE[.SUBMETRIC][:stat=S][:device=N]`, which CUPTI calls `BASE.S[.SUBMETRIC]`.
struct MetricName {
  std::string stem;  ///< Base and sub-metric. A base may hold dots, so only a catalog can split it.
  std::string stat = {};
  std::optional<int> device = {};

  /// The canonical spelling.
  std::string text() const;
  Combination combination() const;
};

struct ParsedName {
  MetricName name;    ///< With any fault mended.
  std::string fault;  ///< The first, if there is one.
};

/// Checks all that can be checked without a catalog.
ParsedName parse_metric_name(std::string_view text);

/// For a name as CUPTI spells it. The stat is empty if `native` has none.
MetricName from_native(std::string_view native);

}  // namespace levada::runtime::counters
