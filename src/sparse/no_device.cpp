#include "sparse/engine.hpp"
#include "support/error.hpp"

namespace levada::sparse {

std::unique_ptr<Engine> device_engine(const Blocks&, std::string_view, DeviceOptions) {
  throw DeviceError("a sparse plan cannot run on a device");
}

}  // namespace levada::sparse
