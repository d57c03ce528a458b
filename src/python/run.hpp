#pragma once

#include "driver/call.hpp"

namespace levada::python {

/// Runs compiled code without the GIL.
driver::Outcome run_compiled(const driver::Executable& executable, const levada_cell* arguments,
                             levada_cell* results);

}  // namespace levada::python
