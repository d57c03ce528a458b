#include "python/run.hpp"

#include <nanobind/nanobind.h>
#include <pthread.h>

#include "python/gil.hpp"
#include "python/profiling.hpp"
#include "python/scipy_blas.hpp"
#include "python/signal_timer.hpp"
#include "runtime/profile/recorder.hpp"
#include "sparse/compiled_product.hpp"

namespace nb = nanobind;

namespace levada::python {
namespace {

using driver::Outcome;

class PythonHost final : public driver::CatchingHost {
 public:
  explicit PythonHost(bool uses_disk_cache) : uses_disk_cache_(uses_disk_cache) {}

  const runtime::Blas* blas() override {
    return attempt([] { return &scipy_blas(); }, nullptr);
  }

  // Only the calling thread may run handlers. After one has raised, the flag stays up, so that the
  // workers ask too.
  bool interrupted() override {
    if (has_error() || !pthread_equal(pthread_self(), caller_)) return has_error();
    const HeldGil gil;
    return attempt(
        [this] {
          if (PyErr_CheckSignals() < 0) throw nb::python_error();
          postpone_signal_check();
          return has_error();
        },
        true);
  }

  int sparse_product(long count, const levada_matrix& result, const levada_sparse_matrix& left,
                     const levada_matrix& right) override {
    return attempt(
        [&] {
          return sparse::multiply_for_compiled_code(count, result, left, right, uses_disk_cache_);
        },
        LEVADA_HOST_ERROR);
  }

 private:
  const bool uses_disk_cache_;
  const pthread_t caller_ = pthread_self();
};

inline Outcome run(const driver::Executable& executable, PythonHost& host, levada_runtime& runtime,
                   const levada_cell* arguments, levada_cell* results) {
  const ReleasedGil without_gil;
  return driver::call(executable, host, runtime, arguments, results);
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
