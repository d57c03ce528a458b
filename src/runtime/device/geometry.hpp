#pragma once

#include "runtime/abi.h"
#include "runtime/device/abi.h"
#include "runtime/device/adapter.hpp"

namespace levada::runtime::device {

/// The threads that a device can run at one time, roughly.
long resident_threads(const Capabilities& device);

struct Geometry {
  Shape shape;
  Grid grid;
  std::size_t global_scratch = 0;  ///< In bytes, for all blocks.
};

/// It depends on sizes and the device alone, and so does the order of a sum.
Geometry geometry_for(const levada_kernel& kernel, const levada_extent& extent,
                      const Capabilities& device);

}  // namespace levada::runtime::device
