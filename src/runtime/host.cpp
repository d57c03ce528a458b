#include "runtime/host.hpp"

#include "runtime/buffers.hpp"
#include "runtime/product.hpp"
#include "runtime/threads.hpp"

namespace levada::runtime {

levada_runtime make_runtime(Host& host, const volatile int& signalled) {
  return {
      .allocate = allocate,
      .retain = retain,
      .release = release,
      .parallel_for = parallel_for,
      .holds_team = &host.team.loops,
      .dismiss_team = [](const levada_runtime* self) { host_of(self).team.dismiss(); },
      .product = [](const levada_runtime* self, auto... arguments) -> int {
        host_of(self).team.dismiss();
        return product(self, arguments...);
      },
      .signalled = &signalled,
      .interrupted = [](const levada_runtime* self) -> int {
        host_of(self).team.dismiss();
        return host_of(self).interrupted();
      },
      .stack_is_low = stack_is_low,
      .host = &host,
      .device = nullptr,
  };
}

}  // namespace levada::runtime
