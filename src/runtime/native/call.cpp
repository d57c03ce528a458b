#include "runtime/native/call.hpp"

#include "runtime/host.hpp"

namespace levada::runtime::native {

int call(levada_function* entry, const levada_cell* arguments, levada_cell* results) {
  BareHost host;
  const levada_runtime runtime = make_runtime(host);
  return entry(&runtime, arguments, results);
}

}  // namespace levada::runtime::native
