#pragma once

#include <memory>

#include "runtime/profile/profile.hpp"

namespace levada::full_runtime {

/// Follows LEVADA_PROFILE and LEVADA_EVENTS until the process exits. Throws `Refusal` if the file
/// cannot be written, or an event is misspelled.
void start_profile();

/// Null if there is none.
const std::shared_ptr<runtime::profile::Profile>& active_profile();

}  // namespace levada::full_runtime
