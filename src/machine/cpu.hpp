#pragma once

#include <string>

namespace levada::machine {

/// The model and its feature flags. Code compiled for this CPU runs on any with the same identity.
std::string cpu_identity();

/// The width of the widest vector registers that programs may use.
int vector_bytes();

/// Whether there is a fused multiply-add instruction.
bool has_fma();
/// The processors that are online, whatever share of them this process may use.
int processor_count();

}  // namespace levada::machine
