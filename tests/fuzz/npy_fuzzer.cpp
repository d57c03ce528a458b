#include <cstdint>

#include "measure/capture/npy.hpp"
#include "support/error.hpp"

using namespace levada;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  const auto header = capture::parse_npy_header({reinterpret_cast<const char*>(data), size});
  if (header.bytes > size || header.dtype == ir::DType::Reference) __builtin_trap();
  return 0;
} catch (const Refusal&) {
  return 0;
}
