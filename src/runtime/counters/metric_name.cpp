#include "runtime/counters/metric_name.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "runtime/counters/spelling.hpp"

namespace levada::runtime::counters {
namespace {

constexpr std::array<std::string_view, 7> kStats = {"avg",      "sum", "min",  "max",
                                                    "max_rate", "pct", "ratio"};
constexpr std::array<std::string_view, 2> kQualifiers = {"stat", "device"};

bool is_stat(std::string_view word) { return std::ranges::count(kStats, word) > 0; }

/// Removes and returns what comes before the first of `stops`.
std::string_view take_until(std::string_view& text, std::string_view stops) {
  const std::string_view taken = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(taken.size());
  return taken;
}

/// Reads on past a fault, so as to find out what was meant.
class Parser {
 public:
  ParsedName parse(std::string_view text) {
    read_prefix(text);
    read_stem(take_until(text, ":"));
    while (!text.empty()) {
      text.remove_prefix(1);
      read_qualifier(take_until(text, ":"));
    }
    return {name_, fault_};
  }

 private:
  void blame(std::string fault) {
    if (fault_.empty()) fault_ = std::move(fault);
  }

  void read_prefix(std::string_view& text) {
    if (text.starts_with(kCudaPrefix)) return text.remove_prefix(kCudaPrefix.size());
    blame(fmt::format("a GPU's event starts with {}", kCudaPrefix));
    // Every base holds two underscores.
    const std::size_t colon = text.rfind(':', std::min(text.find("__"), text.find("::") + 2));
    if (colon != std::string_view::npos) text.remove_prefix(colon + 1);
  }

  void read_stem(std::string_view stem) {
    const std::string_view word = leading_word(stem, "._");
    if (word.empty()) blame(fmt::format("a metric's name must follow {}", kCudaPrefix));
    if (word != stem) blame(fmt::format("{:?} is left over", stem.substr(word.size())));
    name_ = from_native(word);
    if (!name_.stat.empty())
      blame(fmt::format("the stat is a qualifier, written :stat={}", name_.stat));
  }

  void read_qualifier(std::string_view qualifier) {
    if (qualifier.empty()) return blame("a colon has no qualifier after it");
    if (is_stat(qualifier)) {
      blame(fmt::format("the stat is written :stat={}", qualifier));
      if (name_.stat.empty()) name_.stat = qualifier;
      return;
    }
    std::string_view value = qualifier;
    const std::string_view written = take_until(value, "=");
    const std::string key = nearest_of(written, kQualifiers);
    if (key != written)
      blame(fmt::format("there is no qualifier {:?}, only stat and device", written));
    if (value.size() <= 1) return blame(fmt::format("{} needs \"=\" and a value", key));
    value.remove_prefix(1);
    if (key == "stat" ? !name_.stat.empty() : name_.device.has_value())
      return blame(fmt::format("{} is given twice", key));
    key == "stat" ? read_stat(value) : read_device(value);
  }

  void read_stat(std::string_view value) {
    const std::string_view word = leading_word(value, "_");
    name_.stat = nearest_of(word, kStats);
    if (word != name_.stat)
      blame(fmt::format("there is no stat {:?}, only {}", value, fmt::join(kStats, ", ")));
    if (word != value) blame(fmt::format("{:?} is left over", value.substr(word.size())));
  }

  void read_device(std::string_view value) {
    int number = 0;
    const auto [rest, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error != std::errc() || value.starts_with('-'))
      return blame(fmt::format("{:?} is not a device's number", value));
    name_.device = number;
    value.remove_prefix(rest - value.data());
    if (!value.empty()) blame(fmt::format("{:?} is left over", value));
  }

  MetricName name_;
  std::string fault_;
};

}  // namespace

std::string MetricName::text() const {
  std::string spelling = fmt::format("{}{}", kCudaPrefix, stem);
  if (!stat.empty()) spelling += fmt::format(":stat={}", stat);
  if (device) spelling += fmt::format(":device={}", *device);
  return spelling;
}

Combination MetricName::combination() const {
  if (stat == "min") return Combination::Minimum;
  if (stat == "max") return Combination::Maximum;
  // A stat sums over the chip's units. Rates add up over those, but not over time.
  const bool is_rate = stem.find(".per_") != std::string::npos ||
                       stem.find(".pct_of_") != std::string::npos ||
                       stem.ends_with(".peak_sustained");
  return stat == "sum" && !is_rate ? Combination::Sum : Combination::Mean;
}

ParsedName parse_metric_name(std::string_view text) { return Parser().parse(text); }

MetricName from_native(std::string_view native) {
  MetricName name;
  name.stem = take_until(native, ".");
  while (!native.empty()) {
    native.remove_prefix(1);
    const std::string_view part = take_until(native, ".");
    if (name.stat.empty() && is_stat(part)) {
      name.stat = part;
    } else {
      name.stem.append(".").append(part);
    }
  }
  return name;
}

}  // namespace levada::runtime::counters
