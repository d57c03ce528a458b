#pragma once

#include <string>

namespace levada::full_runtime {

/// Prints on standard error, unless this process has said the same already.
void warn(const std::string& message);

}  // namespace levada::full_runtime
