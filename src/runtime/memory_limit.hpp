#pragma once

#include <cstddef>

namespace levada::runtime {

/// The machine's memory, or less where a container or a cluster's scheduler limits this process.
/// The arguments say where the kernel lists its control groups, and where those are mounted.
std::size_t usable_memory(const char* groups = "/proc/self/cgroup",
                          const char* mount = "/sys/fs/cgroup");

}  // namespace levada::runtime
