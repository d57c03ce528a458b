#pragma once

#include <exception>

#include "runtime/device/session.hpp"
#include "runtime/host.hpp"
#include "runtime/profile/recorder.hpp"

namespace levada::runtime::device {

/// Ends a call's session. A profile counts that as the fetching of its results.
inline std::exception_ptr finish_call(Host& host, Session& session) {
  host.team.dismiss();
  if (host.recorder != nullptr) {
    host.recorder->fail_open_regions();
    host.recorder->enter(profile::kResultsSite);
  }
  std::exception_ptr error = session.finish();
  if (host.recorder != nullptr) host.recorder->leave(profile::Work{});
  return error;
}

}  // namespace levada::runtime::device
