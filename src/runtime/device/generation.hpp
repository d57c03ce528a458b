#pragma once

#include "runtime/device/adapter.hpp"

namespace levada::runtime::device {

/// The compute capability that kernels are built for, such as 90. Zero unless the device is CUDA's.
int cuda_generation(const Adapter& adapter);

}  // namespace levada::runtime::device
