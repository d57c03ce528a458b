#pragma once

namespace levada::python {

void set_up_error_state();

/// Whether `np.errstate` asks for more than a warning on some floating-point error. Compiled code
/// does not detect those, so it must not run. Needs the GIL.
bool numpy_traps_errors();

}  // namespace levada::python
