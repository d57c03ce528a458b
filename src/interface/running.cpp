#include "interface/running.hpp"

#include "runtime/device/library.hpp"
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

class PlainHost final : public driver::CatchingHost {
 public:
  // The system's BLAS may be missing, or the slow reference one.
  PlainHost() { prefers_own_kernels = true; }

  const runtime::Blas* blas() override {
    return attempt(
        [] {
          static const runtime::Blas loaded = load_system_blas();
          return &loaded;
        },
        nullptr);
  }

  bool interrupted() override { return false; }

  int sparse_product(long count, const levada_matrix& result, const levada_sparse_matrix& left,
                     const levada_matrix& right) override {
    return attempt(
        [&] { return sparse::multiply_for_compiled_code(count, result, left, right, true); },
        LEVADA_HOST_ERROR);
  }
};

}  // namespace

driver::Outcome run(const driver::Executable& executable, const levada_cell* arguments,
                    levada_cell* results) {
  PlainHost host;
  levada_runtime table = runtime::make_runtime(host);
  return driver::call(executable, host, table, arguments, results);
}

}  // namespace levada::interface
