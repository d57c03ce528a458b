#pragma once

namespace levada::python {

/// While it is set, the dispatcher hands each call to Python. It needs the GIL.
inline bool is_capturing = false;

}  // namespace levada::python
