#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/counters/metric_name.hpp"

namespace levada::runtime::counters {

/// The metrics of one chip, from CUPTI's host library. It needs no GPU.
class Catalog {
 public:
  struct Form {
    std::string submetric;           ///< With its leading dot, or empty.
    std::vector<std::string> stats;  ///< The first is the default.
  };
  struct Base {
    std::string_view family;
    const std::vector<Form>* forms;
  };
  struct Metric {
    MetricName name;  ///< With its stat.
    std::string native;
  };

  /// Lasts as long as the process. Throws `Unavailable`.
  static const Catalog& of(const std::string& chip);
  /// Every chip that CUPTI has metrics for, in its own order. Throws `Unavailable` without CUPTI.
  static std::vector<std::string> chips();

  explicit Catalog(std::string chip);
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;

  const std::string& chip() const { return chip_; }
  const std::map<std::string, Base, std::less<>>& bases() const { return bases_; }
  std::optional<Metric> find(const MetricName& name) const;

 private:
  std::string chip_;
  std::map<std::string, Base, std::less<>> bases_;
  /// By their suffixes. The bases of a family all have the same.
  std::map<std::string, std::vector<Form>> forms_;
};

/// The ways to cut a stem into a base and a sub-metric, the longest base first.
std::vector<std::pair<std::string_view, std::string_view>> splits_of(std::string_view stem);

}  // namespace levada::runtime::counters
