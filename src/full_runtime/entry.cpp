#include <mutex>

#include "full_runtime/capturing.hpp"
#include "full_runtime/offloading.hpp"
#include "full_runtime/profiling.hpp"
#include "full_runtime/running.hpp"
#include "full_runtime/warning.hpp"

#pragma GCC visibility push(default)
#include "runtime/native/full.h"
#pragma GCC visibility pop

namespace levada::full_runtime {
namespace {

Nest& state_of(levada_full_nest& nest) {
  const std::atomic_ref state(nest.state);
  if (state == nullptr) {
    auto* made = new Nest{driver::manifest_from_json(nest.manifest), nest.tells_work, nest.entries};
    void* none = nullptr;
    if (!state.compare_exchange_strong(none, made)) delete made;
  }
  return *static_cast<Nest*>(state.load());
}

}  // namespace
}  // namespace levada::full_runtime

void levada_full_start() {
  using namespace levada::full_runtime;
  static std::once_flag once;
  std::call_once(once, [] {
    for (const auto start : {start_profile, start_capture}) {
      try {
        start();
      } catch (const std::exception& error) {
        warn(error.what());
      }
    }
  });
}

int levada_full_run(levada_full_nest* nest, const levada_cell* arguments, levada_cell* results) {
  using namespace levada::full_runtime;
  const Call call{state_of(*nest), arguments, results};
  std::optional<int> status = run_captured(call);
  if (!status) status = run_offloaded(call);
  if (!status) status = run_on_side(call, false);
  return status.value_or(LEVADA_DECLINED);
}
