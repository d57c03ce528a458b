#include "interface/running.hpp"

#include <atomic>

#include "runtime/device/finishing.hpp"
#include "runtime/device/library.hpp"
#include "runtime/host.hpp"
#include "runtime/product.hpp"
#include "sparse/compiled_product.hpp"

namespace levada::interface {
namespace {

runtime::Blas load_system_blas() {
  const runtime::device::Library library{"libopenblas.so.0", "libblas.so.3"};
  library.required("a BLAS, which complex matrix products need",
                   "Install one (on Debian and Ubuntu: apt install libopenblas0).");
  runtime::Blas blas;
  for (const int type : {LEVADA_COMPLEX64, LEVADA_COMPLEX128}) {
    const std::string prefix = type == LEVADA_COMPLEX64 ? "c" : "z";
    library.find((prefix + "gemm_").c_str(), blas.gemm[type]);
    library.find((prefix + "gemv_").c_str(), blas.gemv[type]);
    library.find((prefix + "syrk_").c_str(), blas.syrk[type]);
  }
  runtime::find_thread_controls(blas, reinterpret_cast<void*>(blas.gemm[LEVADA_COMPLEX128]));
  return blas;
}

class PlainHost final : public runtime::Host {
 public:
  const runtime::Blas* blas() override {
    try {
      static const runtime::Blas loaded = load_system_blas();
      return &loaded;
    } catch (const std::exception&) {
      keep_error();
      return nullptr;
    }
  }

  bool interrupted() override { return false; }

  int sparse_product(long count, const levada_matrix& result, const levada_sparse_matrix& left,
                     const levada_matrix& right) override {
    try {
      return sparse::multiply_for_compiled_code(count, result, left, right, true);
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

  std::atomic<bool> has_error_ = false;
  std::exception_ptr error_;
};

/// The system's BLAS may be missing, or the slow reference one. So it gets only the complex
/// products, for which Levada has no kernels.
int own_product(const levada_runtime* runtime, int type, long m, long n, long k,
                const levada_matrix* result, const levada_matrix* left,
                const levada_matrix* right) {
  runtime::host_of(runtime).team.dismiss();
  return runtime::product(runtime, type | LEVADA_BY_OWN_KERNELS, m, n, k, result, left, right);
}

}  // namespace

Outcome run(const driver::Executable& executable, const levada_cell* arguments,
            levada_cell* results) {
  static const volatile int never_signalled = 0;
  PlainHost host;
  levada_runtime table = runtime::make_runtime(host, never_signalled);
  table.product = own_product;
  if (executable.gpu == nullptr) {
    const int status = executable.entry(&table, arguments, results);
    host.team.dismiss();
    return {status, host.error()};
  }
  runtime::device::Session session(*executable.gpu, executable.binaries);
  table.device = session.table();
  const int status = executable.entry(&table, arguments, results);
  const std::exception_ptr error = runtime::device::finish_call(host, session);
  return {status, error ? error : host.error()};
}

}  // namespace levada::interface
