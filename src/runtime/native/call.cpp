#include "runtime/native/call.hpp"

#include "runtime/host.hpp"
#include "runtime/product.hpp"

namespace levada::runtime::native {
namespace {

class PlainHost final : public Host {
 public:
  const Blas* blas() override { return nullptr; }
  bool interrupted() override { return false; }
};

int own_product(const levada_runtime* runtime, int type, long m, long n, long k,
                const levada_matrix* result, const levada_matrix* left,
                const levada_matrix* right) {
  host_of(runtime).team.dismiss();
  return product(runtime, type | LEVADA_BY_OWN_KERNELS, m, n, k, result, left, right);
}

}  // namespace

int call(levada_function* entry, const levada_cell* arguments, levada_cell* results) {
  static const volatile int never_signalled = 0;
  PlainHost host;
  levada_runtime runtime = make_runtime(host, never_signalled);
  runtime.product = own_product;
  return entry(&runtime, arguments, results);
}

}  // namespace levada::runtime::native
