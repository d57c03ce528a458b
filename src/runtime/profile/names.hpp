#pragma once

#include <array>
#include <cstddef>

#include "runtime/counters/events.hpp"
#include "runtime/profile/sites.hpp"

// As python/levada/_measure reads them, from the binding and from a C program's recording.

namespace levada::runtime::profile {

inline const char* name_of(EventKind kind) {
  constexpr std::array kNames{"none", "host",   "device",      "transfer",
                              "call", "python", "compilation", "waiting"};
  return kNames.at(static_cast<std::size_t>(kind));
}

inline const char* name_of(counters::Combination combination) {
  constexpr std::array kNames{"sum", "min", "max", "mean"};
  return kNames.at(static_cast<std::size_t>(combination));
}

}  // namespace levada::runtime::profile
