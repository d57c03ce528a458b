#pragma once

#include <string>

#include "runtime/device/dialects.hpp"
#include "runtime/device/vendor_api.hpp"

namespace levada::runtime::device {

/// NVRTC or hipRTC. Every failure is a `DeviceError`.
class VendorCompiler {
 public:
  explicit VendorCompiler(Dialect dialect);

  std::string version() const;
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
