#pragma once

#include "driver/capture/cutout.hpp"
#include "runtime/capture/plan.hpp"

namespace levada::driver {

/// A program that tells `runtime::capture::hook` the inputs and outputs of its regions.
struct Instrumented {
  /// In normal form. Its last parameter is new, and takes the address of the hook.
  ir::Program program;
  std::vector<runtime::capture::RegionPlan> regions;
};

/// `program` is in normal form, has forms, and does not call its entry. The source of that starts
/// at `first_line` of its first file.
Instrumented instrument_for_capture(ir::Program program, runtime::capture::Scope scope,
                                    std::uint32_t first_line, const Labels& labels);

}  // namespace levada::driver
