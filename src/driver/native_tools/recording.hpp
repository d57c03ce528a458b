#pragma once

#include <string>

#include "driver/capture/instrument.hpp"
#include "driver/tuning/winners.hpp"

// What the front end for Python tells a profile and a capture, told of a loop nest of C.
namespace levada::driver {

/// The program will run in another folder than the compiler.
ir::Program with_absolute_paths(ir::Program program);

/// As python/levada/_measure/descriptions.py makes one.
std::string description_for_profile(const Version& version, const std::string& target,
                                    ir::Location location);

Instrumented instrumented_nest(ir::Program normal, runtime::capture::Scope scope,
                               std::uint32_t first_line);

}  // namespace levada::driver
