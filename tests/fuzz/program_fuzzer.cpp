#include <cstdint>
#include <optional>

#include "driver/signature.hpp"
#include "ir/drawing.hpp"
#include "ir/json.hpp"
#include "ir/text.hpp"
#include "support/error.hpp"

using namespace levada;

/// Any exception but a `Refusal` is a fault. So is one in showing or saving what has been loaded.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::optional<ir::Program> program;
  try {
    program = ir::from_json({reinterpret_cast<const char*>(data), size});
    driver::arguments_of(*program);
    driver::arrays_apart(*program);
  } catch (const Refusal&) {
    if (!program) return 0;
  }
  if (ir::to_string(*program).find('\x1b') != std::string::npos) __builtin_trap();
  ir::to_dot(*program, {});
  ir::from_json(ir::to_json(*program));
  return 0;
}
