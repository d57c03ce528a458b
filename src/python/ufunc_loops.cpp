// Runs the inner loops of NumPy's and SciPy's ufuncs for compiled code. They are plain C functions,
// which NumPy itself calls without the GIL.

#include "python/numpy_api.hpp"
// It needs the settings above.
#define NO_IMPORT_UFUNC
#include <numpy/ufuncobject.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cfenv>
#include <optional>

#include "python/bindings.hpp"
#include "python/gil.hpp"
#include "python/large_matrices.hpp"
#include "python/small_matrices.hpp"
#include "runtime/blas.hpp"
#include "runtime/blas_turn.hpp"
#include "runtime/openmp.hpp"
#include "runtime/threads.hpp"

namespace nb = nanobind;

namespace levada::python {
namespace {

constexpr int kMostOperands = 7;
constexpr int kMostCoreAxes = 16;

// Rough times, in nanoseconds.
constexpr double kSmallKernelWork = 25;
constexpr double kLeastWorkForThreads = 30e3;
// OpenBLAS's threads spin for a while after a call, which slows our own loops down.
constexpr double kLeastWorkForBlasThreads = 2e6;

// A special function's cost depends on its argument. A gufunc sets up a plan for each chunk.
constexpr long kElementwiseChunksPerThread = 8;

enum Status { kDone = 0, kFailed = -1, kOutOfMemory = LEVADA_OUT_OF_MEMORY };

using Addresses = std::array<char*, kMostOperands>;
using Steps = std::array<long, kMostOperands>;

struct Loop {
  PyUFuncGenericFunction function;
  void* data;
  const char* name;
  int operands;
  int core_extents;
  int core_steps;
  bool is_complex;
  /// Set for NumPy's linalg gufuncs, which tell of failure by the floating-point invalid flag.
  std::optional<runtime::Blas> lapack;
};

struct Axis {
  long extent;
  Steps steps;
};

/// One call: a grid of items, each of which is an element, a row or a matrix of every operand.
class Job {
 public:
  Job(const Loop& loop, const long* geometry, long rank, const Addresses& origins)
      : loop_(loop), origins_(origins), extents_(geometry), steps_(geometry + loop.core_extents) {
    for (const long* next = steps_ + loop.core_steps; rank-- > 0; next += 1 + loop.operands) {
      Axis axis{next[0], {}};
      std::copy_n(next + 1, loop.operands, axis.steps.begin());
      add(axis);
    }
    if (rank_ == 0) axes_[rank_++] = {1, {}};
    if (!loop.lapack) return;
    kernel_ = small_kernel(loop.name, loop.is_complex, extents_[0]);
    is_small_ = kernel_ != nullptr;
    if (!is_small_) kernel_ = large_kernel(loop.name, loop.is_complex, extents_[0]);
  }

  /// An item that fails does not stop the others, since some callers ignore the failure.
  int run(double work) {
    const int status = share_out(work);
    return status == kDone && has_failed_ ? kFailed : status;
  }

 private:
  int share_out(double work) {
    const long threads = runtime::thread_count();
    if (is_small_) work = kSmallKernelWork;
    const bool blas_has_threads =
        loop_.lapack && threads > items_ && threads > 1 && work >= kLeastWorkForBlasThreads;
    std::optional<runtime::SingleThreadedBlas> hold;
    if (loop_.lapack && !is_small_ && !blas_has_threads) hold.emplace(*loop_.lapack);
    if (blas_has_threads && kernel_ == nullptr) runtime::rest_workers();
    // A large kernel shares out each item, as BLAS does.
    if (blas_has_threads || work * static_cast<double>(items_) < kLeastWorkForThreads) {
      return run_items(0, items_);
    }
    const auto body = [](const levada_runtime*, void* job, long begin, long end, long,
                         levada_cell*) { return static_cast<Job*>(job)->run_items(begin, end); };
    const long chunks = loop_.core_extents > 0 ? 0 : threads * kElementwiseChunksPerThread;
    return runtime::parallel_for(nullptr, body, this, 0, items_, chunks, nullptr);
  }

  /// Axes come from slowest to fastest. One that continues the last is merged with it.
  void add(const Axis& axis) {
    items_ *= axis.extent;
    if (axis.extent == 1) return;
    const auto continues = [&](long outer, long inner) { return outer == inner * axis.extent; };
    if (rank_ > 0 && std::ranges::equal(axes_[rank_ - 1].steps, axis.steps, continues)) {
      axes_[rank_ - 1] = {axes_[rank_ - 1].extent * axis.extent, axis.steps};
    } else {
      axes_[rank_++] = axis;
    }
  }

  int run_items(long begin, long end) {
    const long row = axes_[rank_ - 1].extent;
    while (begin < end) {
      Addresses at = origins_;
      long rest = begin;
      for (int k = rank_ - 1; k >= 0; rest /= axes_[k--].extent) {
        advance(at, axes_[k], rest % axes_[k].extent);
      }
      const long count = std::min(end - begin, row - begin % row);
      if (const int status = kernel_ ? run_kernel(at, count) : run_row(at, count)) return status;
      begin += count;
    }
    return kDone;
  }

  void advance(Addresses& at, const Axis& axis, long count) const {
    for (int k = 0; k < loop_.operands; ++k) at[k] += axis.steps[k] * count;
  }

  int run_kernel(Addresses at, long count) {
    for (; count > 0; --count, advance(at, axes_[rank_ - 1], 1)) {
      if (kernel_(at.data(), extents_, steps_)) continue;
      if (const int status = run_row(at, 1)) return status;
    }
    return kDone;
  }

  int run_row(Addresses at, long count) {
    std::array<long, 1 + kMostCoreAxes> extents;
    std::array<long, kMostOperands + kMostCoreAxes> steps;
    extents[0] = count;
    std::copy_n(extents_, loop_.core_extents, &extents[1]);
    std::copy_n(axes_[rank_ - 1].steps.begin(), loop_.operands, steps.begin());
    std::copy_n(steps_, loop_.core_steps, &steps[loop_.operands]);
    if (loop_.lapack && std::fetestexcept(FE_INVALID)) std::feclearexcept(FE_INVALID);
    std::optional<runtime::BlasTurn> turn;
    if (loop_.lapack) turn.emplace();
    errno = 0;
    loop_.function(at.data(), extents.data(), steps.data(), loop_.data);
    // A loop that gets no workspace says so by a Python error, which is lost on a worker thread.
    if (errno == ENOMEM) {
      const HeldGil gil;
      PyErr_Clear();
      return kOutOfMemory;
    }
    if (loop_.lapack && std::fetestexcept(FE_INVALID)) has_failed_ = true;
    return kDone;
  }

  const Loop& loop_;
  const Addresses origins_;
  const long* extents_;
  const long* steps_;
  std::array<Axis, NPY_MAXDIMS> axes_;
  int rank_ = 0;
  long items_ = 1;
  MatrixKernel* kernel_ = nullptr;
  bool is_small_ = false;
  std::atomic<bool> has_failed_ = false;
};

std::uintptr_t find_loop(nb::handle object, int index, bool calls_lapack) {
  if (!nb::isinstance(object, nb::module_::import_("numpy").attr("ufunc"))) {
    throw nb::type_error("expected a ufunc");
  }
  const auto& ufunc = *reinterpret_cast<PyUFuncObject*>(object.ptr());
  if (ufunc.functions == nullptr || index < 0 || index >= ufunc.ntypes) return 0;
  Loop loop{ufunc.functions[index],
            ufunc.data != nullptr ? ufunc.data[index] : nullptr,
            ufunc.name,
            ufunc.nargs,
            ufunc.core_enabled ? ufunc.core_num_dim_ix : 0,
            0,
            ufunc.types[index * ufunc.nargs] == NPY_CDOUBLE,
            std::nullopt};
  for (int k = 0; ufunc.core_enabled && k < ufunc.nargs; ++k) {
    loop.core_steps += ufunc.core_num_dims[k];
  }
  if (!loop.function || loop.operands > kMostOperands || loop.core_steps > kMostCoreAxes) return 0;
  if (calls_lapack) {
    runtime::find_thread_controls(loop.lapack.emplace(), reinterpret_cast<void*>(loop.function));
  }
  object.inc_ref();  // compiled code may use the loop for as long as the process lives
  return reinterpret_cast<std::uintptr_t>(new Loop(loop));
}

}  // namespace

/// `geometry` holds the core extents and steps, as the loop takes them, and then for each of `rank`
/// outer axes its extent and every operand's step. Steps count bytes. `work` is for one item.
extern "C" [[gnu::visibility("default")]] int levada_run_loop(unsigned long loop,
                                                              const long* geometry, long rank,
                                                              double work, char* a, char* b,
                                                              char* c, char* d, char* e, char* f,
                                                              char* g) {
  return Job(*reinterpret_cast<const Loop*>(loop), geometry, rank, {a, b, c, d, e, f, g}).run(work);
}

/// Calls a LAPACK routine of SciPy's with up to ten arguments, on one thread unless it is large.
extern "C" [[gnu::visibility("default")]] void levada_run_lapack(unsigned long address, double work,
                                                                 long count, void* a, void* b,
                                                                 void* c, void* d, void* e, void* f,
                                                                 void* g, void* h, void* i,
                                                                 void* j) {
  static const runtime::Blas blas = [&] {
    runtime::Blas found;
    runtime::find_thread_controls(found, reinterpret_cast<void*>(address));
    return found;
  }();
  std::optional<runtime::SingleThreadedBlas> hold;
  if (work < kLeastWorkForBlasThreads || runtime::thread_count() == 1) hold.emplace(blas);
  if (!hold) runtime::rest_workers();
  const runtime::BlasTurn turn;
  const auto call = [&](auto... arguments) {
    reinterpret_cast<void (*)(decltype(arguments)...)>(address)(arguments...);
  };
  if (count == 5) call(a, b, c, d, e);
  if (count == 6) call(a, b, c, d, e, f);
  if (count == 8) call(a, b, c, d, e, f, g, h);
  if (count == 9) call(a, b, c, d, e, f, g, h, i);
  if (count == 10) call(a, b, c, d, e, f, g, h, i, j);
}

void bind_ufunc_loops(nb::module_& module) { module.def("find_loop", find_loop); }

}  // namespace levada::python
