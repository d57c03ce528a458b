// The plugin's dealings with the driver that has started clang.

#include <unistd.h>

#include <csignal>

#include "llvm/exchange.hpp"
#include "llvm/plugin/backend.hpp"

namespace levada::plugin {
namespace {

bool is_on(const char* variable) { return environment_variable(variable) == "1"; }

/// From here on, a failure may be ours.
[[gnu::constructor]] void bear_witness() {
  if (const auto descriptor = environment_variable(variables::kWitness))
    std::ignore = write(std::atoi(descriptor->c_str()), "!", 1);
}

}  // namespace

Options Options::from_driver() {
  return {.target = environment_variable(variables::kTarget).value_or("cpu"),
          .reorder = is_on(variables::kReorder),
          .instrument = is_on(variables::kInstrument),
          .is_for_this_machine = is_on(variables::kThisMachine),
          .is_miniature = is_on(variables::kMiniature)};
}

Watchdog::Watchdog() {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGABRT;  // clang then removes its unfinished files
  timer_t timer{};
  if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) != 0) return;
  timer_ = timer;
  const itimerspec once{.it_interval = {}, .it_value = {exchange::time_limit(), 0}};
  timer_settime(timer, 0, &once, nullptr);
}

Watchdog::~Watchdog() {
  if (timer_) timer_delete(*timer_);
}

}  // namespace levada::plugin
