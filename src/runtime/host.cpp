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
      .product = product,
      .signalled = &signalled,
      .interrupted = [](const levada_runtime* self) -> int { return host_of(self).interrupted(); },
      .stack_is_low = stack_is_low,
      .host = &host,
  };
}

}  // namespace levada::runtime
