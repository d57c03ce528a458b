#pragma once

#include "runtime/device/adapter.hpp"

namespace levada::runtime::device {

/// Whether it keeps subnormal float32 numbers, and rounds their quotients and roots correctly. Only
/// OpenCL lets a device do otherwise.
bool has_exact_float32(const Adapter& adapter);

}  // namespace levada::runtime::device
