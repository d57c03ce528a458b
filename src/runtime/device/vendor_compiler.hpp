#pragma once

#include <string>

#include "runtime/device/dialects.hpp"
#include "runtime/device/vendor_api.hpp"

namespace levada::runtime::device {

/// NVRTC or hipRTC. Every failure is a `DeviceError`.
class VendorCompiler {
 public:
  /// That of the major release `release` of CUDA or ROCm, or else of an earlier one.
  VendorCompiler(Dialect dialect, int release);

  std::string version() const;
  /// NVRTC's best for a compute capability such as 90. For a chip that it does not know, that is a
  /// virtual one, whose code the driver compiles.
  std::string architecture_for(int generation) const;
  /// A binary for `architecture`, such as "sm_90". hipRTC takes the current device's if it is
  /// empty. For a virtual one, such as "compute_90", NVRTC gives PTX.
  std::string compile(const std::string& source, const std::string& architecture) const;

 private:
#define LEVADA_DECLARE(name, cuda, hip, parameters) int(*name##_) parameters = nullptr;
  LEVADA_COMPILER_FUNCTIONS(LEVADA_DECLARE)
#undef LEVADA_DECLARE
#define LEVADA_DECLARE(name, result, parameters) result(*name) parameters = nullptr;
  LEVADA_NVRTC_ONLY_FUNCTIONS(LEVADA_DECLARE)
#undef LEVADA_DECLARE
  Dialect dialect_;
};

}  // namespace levada::runtime::device
