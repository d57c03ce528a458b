#include "python/run.hpp"

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <atomic>
#include <exception>

#include "python/gil.hpp"
#include "python/profiling.hpp"
#include "python/scipy_blas.hpp"
#include "python/signal_timer.hpp"
#include "runtime/device/finishing.hpp"
#include "runtime/host.hpp"
#include "runtime/profile/recorder.hpp"
#include "sparse/compiled_product.hpp"

namespace nb = nanobind;

namespace levada::python {
namespace {

class PythonHost final : public runtime::Host {
 public:
  explicit PythonHost(bool uses_disk_cache) : uses_disk_cache_(uses_disk_cache) {}

  const runtime::Blas* blas() override {
    try {
      return &scipy_blas();
    } catch (const std::exception&) {
      keep_error();
      return nullptr;
    }
  }

  // Only the calling thread may run handlers. After one has raised, the flag stays up, so that the
  // workers ask too.
  bool interrupted() override {
    if (has_error_ || !pthread_equal(pthread_self(), caller_)) return has_error_;
    const HeldGil gil;
    try {
      if (PyErr_CheckSignals() < 0) throw nb::python_error();
      postpone_signal_check();
    } catch (const std::exception&) {
      keep_error();
    }
    return has_error_;
  }

  int sparse_product(long count, const levada_matrix& result, const levada_sparse_matrix& left,
                     const levada_matrix& right) override {
    try {
      return sparse::multiply_for_compiled_code(count, result, left, right, uses_disk_cache_);
    } catch (const std::exception&) {
      keep_error();
      return LEVADA_HOST_ERROR;
    }
  }

  std::exception_ptr error() const { return error_; }

 private:
  void keep_error() {
    if (!has_error_.exchange(true)) error_ = std::current_exception();
  }

  const bool uses_disk_cache_;
  const pthread_t caller_ = pthread_self();
  std::atomic<bool> has_error_ = false;
  std::exception_ptr error_;
};

[[gnu::noinline]] Outcome run_on_device(const driver::Executable& executable, PythonHost& host,
                                        levada_runtime& runtime, const levada_cell* arguments,
                                        levada_cell* results) {
  runtime::device::Session session(*executable.gpu, executable.binaries);
  runtime.device = session.table();
  PyThreadState* thread = PyEval_SaveThread();
  const int status = executable.entry(&runtime, arguments, results);
  const std::exception_ptr error = runtime::device::finish_call(host, session);
  take_gil([thread] { PyEval_RestoreThread(thread); });
  return {status, error ? error : host.error()};
}

inline Outcome run(const driver::Executable& executable, PythonHost& host, levada_runtime& runtime,
                   const levada_cell* arguments, levada_cell* results) {
  if (executable.gpu != nullptr)
    return run_on_device(executable, host, runtime, arguments, results);
  PyThreadState* thread = PyEval_SaveThread();
  const int status = executable.entry(&runtime, arguments, results);
  host.team.dismiss();
  take_gil([thread] { PyEval_RestoreThread(thread); });
  return {status, host.error()};
}

[[gnu::noinline]] Outcome run_recorded(const driver::Executable& executable, PythonHost& host,
                                       levada_runtime& runtime, const levada_cell* arguments,
                                       levada_cell* results) {
  runtime::profile::Recorder recorder(profile_for_call(), executable.sites);
  runtime::record_regions(runtime, recorder);
  const Outcome outcome = run(executable, host, runtime, arguments, results);
  if (outcome.status == LEVADA_DECLINED) recorder.discard();
  return outcome;
}

}  // namespace

Outcome run_compiled(const driver::Executable& executable, const levada_cell* arguments,
                     levada_cell* results) {
  PythonHost host(executable.uses_disk_cache);
  levada_runtime runtime = runtime::make_runtime(host, signal_check_due());
  return executable.sites && results != nullptr
             ? run_recorded(executable, host, runtime, arguments, results)
             : run(executable, host, runtime, arguments, results);
}

}  // namespace levada::python
