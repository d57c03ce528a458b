#pragma once

#include "driver/call.hpp"

namespace levada::interface {

/// Runs compiled code in a process that has no Python.
driver::Outcome run(const driver::Executable& executable, const levada_cell* arguments,
                    levada_cell* results);

}  // namespace levada::interface
