#pragma once

#include <atomic>
#include <exception>

#include "driver/executable.hpp"
#include "runtime/host.hpp"

namespace levada::driver {

/// No exception may pass through compiled code. So this host keeps the first, from any thread.
class CatchingHost : public runtime::Host {
 public:
  /// Only after the call.
  std::exception_ptr error() const { return error_; }

 protected:
  ~CatchingHost() = default;

  bool has_error() const { return has_error_; }

  /// What `action` gives, or `failed` if it throws.
  template <class Action>
  auto attempt(Action action, decltype(action()) failed) {
    try {
      return action();
    } catch (const std::exception&) {
      if (!has_error_.exchange(true)) error_ = std::current_exception();
      return failed;
    }
  }

 private:
  std::atomic<bool> has_error_ = false;
  std::exception_ptr error_;
};

struct Outcome {
  int status;
  /// What a device, a library or a signal handler threw. It comes before the status.
  std::exception_ptr error;
};

/// Runs `entry` in a session of its own. Throws `DeviceError` if that cannot begin.
Outcome call_on_device(levada_function* entry, runtime::device::Gpu& gpu,
                       const runtime::device::BinaryStore& binaries, levada_runtime& table,
                       const levada_cell* arguments, levada_cell* results);

/// `table` was made for `host`.
inline Outcome call(const Executable& executable, CatchingHost& host, levada_runtime& table,
                    const levada_cell* arguments, levada_cell* results) {
  if (executable.gpu != nullptr) {
    const auto [status, error] = call_on_device(executable.entry, *executable.gpu,
                                                executable.binaries, table, arguments, results);
    return {status, error ? error : host.error()};
  }
  const int status = executable.entry(&table, arguments, results);
  host.team.dismiss();
  return {status, host.error()};
}

/// The disk cache, for a device's kernels. It keeps nothing if there is none.
runtime::device::BinaryStore binary_store();

}  // namespace levada::driver
