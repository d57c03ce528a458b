#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "runtime/profile/profile.hpp"

// All of this needs the GIL.
namespace levada::python {

inline std::shared_ptr<runtime::profile::Profile> active_profile;

inline bool is_profiling() { return active_profile != nullptr; }

/// A profile may end between the choice of a variant and its run, whose records then go nowhere.
inline std::shared_ptr<runtime::profile::Profile> profile_for_call() {
  return is_profiling()
             ? active_profile
             : std::make_shared<runtime::profile::Profile>(std::vector<runtime::counters::Event>{});
}

void bind_profile(nanobind::module_& module);

}  // namespace levada::python
