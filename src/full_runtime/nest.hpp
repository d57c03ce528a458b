#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "driver/native_tools/manifest.hpp"
#include "runtime/abi.h"

namespace levada::full_runtime {

/// What this process knows of one loop nest. It is never destroyed.
struct Nest {
  driver::NestManifest manifest;
  levada_function* tells_work;
  levada_function* const* entries;  ///< One for each version.
  std::atomic<std::int64_t> calls = 0;
  std::atomic<bool> has_left_device = false;
};

/// One run of a nest. Each way to serve it gives a status, or nothing if it has had no effect.
struct Call {
  Nest& nest;
  const levada_cell* arguments;
  levada_cell* results;
};

}  // namespace levada::full_runtime
