#pragma once

#include <exception>

#include "driver/executable.hpp"

namespace levada::interface {

struct Outcome {
  int status;
  std::exception_ptr error;  ///< Of a device or a library.
};

/// Runs compiled code in a process that has no Python.
Outcome run(const driver::Executable& executable, const levada_cell* arguments,
            levada_cell* results);

}  // namespace levada::interface
