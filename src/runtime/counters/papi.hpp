#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/counters/thread_counter.hpp"

// The CPU events of PAPI, whose library is loaded on first need.
namespace levada::runtime::counters {

/// Such as "PAPI_TOT_CYC", whether or not this CPU has them. Empty without PAPI.
std::vector<std::string> papi_presets();

/// Whether PAPI is there and takes the name. It may still be unable to count it.
bool papi_knows(const std::string& name);

/// Throws `Unavailable`.
std::unique_ptr<ThreadCounter> count_with_papi(const std::string& name);

}  // namespace levada::runtime::counters
