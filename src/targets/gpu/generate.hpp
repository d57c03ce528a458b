#pragma once

#include <string>
#include <vector>

#include "codegen/c_source.hpp"
#include "ir/program.hpp"
#include "runtime/profile/sites.hpp"

namespace levada::gpu {

struct KernelText {
  std::string source;
  bool has_teams;
  bool has_scratch;
};

/// C for the host, which holds the text of each kernel. It is the same for every dialect. If
/// `kernels` is given, it gets those texts too. `sites` is as for the CPU.
codegen::CSource generate(const ir::Program& program,
                          std::vector<runtime::profile::Site>* sites = nullptr,
                          std::vector<KernelText>* kernels = nullptr);

}  // namespace levada::gpu
