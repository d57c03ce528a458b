#pragma once

#include <exception>

#include "driver/executable.hpp"

namespace levada::python {

struct Outcome {
  int status;
  /// What a signal handler or the loading of a library threw. It comes before the status.
  std::exception_ptr error;
};

/// Runs compiled code without the GIL.
Outcome run_compiled(const driver::Executable& executable, const levada_cell* arguments,
                     levada_cell* results);

}  // namespace levada::python
