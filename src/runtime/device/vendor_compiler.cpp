#include "runtime/device/vendor_compiler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "runtime/device/library.hpp"
#include "support/error.hpp"

namespace levada::runtime::device {
namespace {

Library open_compiler(bool is_cuda, int release) {
  if (is_cuda) return Library(versions_of("libnvrtc.so", release, kCudaConstants.oldest_release));
  std::vector names = versions_of("libhiprtc.so", release, kHipConstants.oldest_release);
  // Before ROCm 5.3, hipRTC was part of the runtime.
  names.insert(names.end(), {"libhiprtc.so", "libamdhip64.so.5"});
  return Library(names);
}

}  // namespace

VendorCompiler::VendorCompiler(Dialect dialect, int release) : dialect_(dialect) {
  const bool is_cuda = dialect == Dialect::Cuda;
  const Library library = open_compiler(is_cuda, release);
  library.required(is_cuda ? "NVRTC" : "hipRTC",
                   fmt::format("It comes with {} {}; put its folder in LD_LIBRARY_PATH.",
                               is_cuda ? "the toolkit of CUDA" : "ROCm", release));
#define LEVADA_FIND(name, cuda, hip, parameters) library.find(is_cuda ? #cuda : #hip, name##_);
  LEVADA_COMPILER_FUNCTIONS(LEVADA_FIND)
#undef LEVADA_FIND
#define LEVADA_FIND(name, result, parameters) library.find(#name, name);
  if (is_cuda) {
    LEVADA_NVRTC_ONLY_FUNCTIONS(LEVADA_FIND)
  }
#undef LEVADA_FIND
}

std::string VendorCompiler::version() const {
  int major = 0;
  int minor = 0;
  get_version_(&major, &minor);
  return fmt::format("{}.{}", major, minor);
}

std::string VendorCompiler::architecture_for(int generation) const {
  int count = 0;
  nvrtcGetNumSupportedArchs(&count);
  std::vector<int> known(count);  // in ascending order
  nvrtcGetSupportedArchs(known.data());
  const auto newer = std::ranges::upper_bound(known, generation);
  if (newer == known.begin()) {
    throw DeviceError(fmt::format("NVRTC {} does not compile for compute capability {}.{}",
                                  version(), generation / 10, generation % 10));
  }
  return fmt::format("{}_{}", newer[-1] == generation ? "sm" : "compute", newer[-1]);
}

std::string VendorCompiler::compile(const std::string& source,
                                    const std::string& architecture) const {
  constexpr std::size_t kMostLogShown = 4000;
  std::vector<std::string> options = compiler_options(dialect_);
  if (!architecture.empty()) options.push_back("--gpu-architecture=" + architecture);
  std::vector<const char*> pointers;
  for (const std::string& option : options) pointers.push_back(option.c_str());

  void* program = nullptr;
  int status = create_(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  const std::unique_ptr<void*, int (*)(void**)> guard(status == 0 ? &program : nullptr, destroy_);
  const auto fetch = [&](auto get_size, auto get) {
    std::size_t size = 0;
    if (program == nullptr || get_size(program, &size) != 0) return std::string();
    std::string bytes(size, '\0');
    return get(program, bytes.data()) == 0 ? bytes : std::string();
  };
  if (status == 0) status = compile_(program, static_cast<int>(pointers.size()), pointers.data());
  std::string binary = status != 0 ? std::string()
                       : architecture.starts_with("compute_")
                           ? fetch(nvrtcGetPTXSize, nvrtcGetPTX)
                           : fetch(get_binary_size_, get_binary_);
  if (binary.empty()) {
    throw DeviceError(fmt::format("the {} compiler failed with status {}:\n{}", title(dialect_),
                                  status,
                                  fetch(get_log_size_, get_log_).substr(0, kMostLogShown).c_str()));
  }
  return binary;
}

}  // namespace levada::runtime::device
