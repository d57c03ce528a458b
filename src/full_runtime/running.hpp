#pragma once

#include "full_runtime/nest.hpp"

namespace levada::full_runtime {

/// As `analysis::work_of` counts. It is negative if the nest would decline the call.
double work_of(const Call& call);

/// Gives its status. A version for a profile is recorded. One for a device throws `DeviceError` if
/// that is missing or fails, and its arrays may then hold anything.
int run_version(const Call& call, std::size_t number);

/// Tries those versions for one side that suit the run: the profiled ones during a profile.
std::optional<int> run_on_side(const Call& call, bool is_for_device);

}  // namespace levada::full_runtime
