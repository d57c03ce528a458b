#pragma once

namespace levada::python {

// Tells compiled code on the main thread when to let Python look for signals.
//
// A C handler for SIGINT would not last: `signal.signal` replaces it, IPython calls that for every
// cell, and noticing would cost a system call for each of our calls. So a timer raises the flag
// instead, which also serves other signals and `_thread.interrupt_main`. Its thread starts on first
// need, and sleeps while the flag is up.

void set_up_signal_timer();

/// The flag for a call from this thread. That of any but the main thread never goes up.
const volatile int& signal_check_due();

/// Lowers the main thread's flag for a tenth of a second.
void postpone_signal_check();

/// On the main thread, takes the GIL and throws what a pending signal's handler raises.
void run_signal_handlers();

}  // namespace levada::python
