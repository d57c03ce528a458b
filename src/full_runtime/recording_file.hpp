#pragma once

#include <string>

#include "runtime/profile/profile.hpp"

namespace levada::full_runtime {

/// Chrome trace events, with the sums that python/levada/_measure/recordings.py makes a trace of.
/// It has no ceilings, since measuring those takes a compiler.
std::string recording_of(runtime::profile::Profile& profile, double start, double end);

}  // namespace levada::full_runtime
