#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace levada::runtime::counters {

/// How the values of repeated reads make one.
enum class Combination : std::uint8_t { Sum, Minimum, Maximum, Mean };

struct Event {
  std::string name;  ///< As the user wrote it.
  bool is_on_gpu = false;
  Combination combination = Combination::Sum;
};

/// Throws `Refusal`, with the cause and the nearest valid name, if `name` is misspelled or
/// malformed. A counter that merely cannot be read on this machine is no fault.
Event event_named(std::string_view name);

/// Whether `name`, even if misspelled, is that of a GPU's metric.
bool is_meant_for_gpu(std::string_view name);

}  // namespace levada::runtime::counters
