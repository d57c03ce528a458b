#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runtime/counters/metric_name.hpp"

namespace levada::runtime::counters {

/// Throws `Refusal`, with the cause and the nearest valid name, unless `text` names a metric of one
/// of `chips`. With no chips, it checks only the form.
MetricName checked_metric_name(std::string_view text, std::span<const std::string> chips);

}  // namespace levada::runtime::counters
