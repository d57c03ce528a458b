#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "sparse/operands.hpp"

namespace levada::sparse {

/// The products of one well-formed matrix on one target. Several threads may call the const members
/// at once. The matrix's arrays last as long as the engine, and change only before a `refresh`.
class Engine {
 public:
  virtual ~Engine() = default;
  /// Returns when Y is complete.
  virtual void apply(const Operands& operands) const = 0;
  /// The matrix's values have changed.
  virtual void refresh() = 0;
  /// Which kernel `apply` would run, and how well that fills the machine, in a few lines for
  /// people.
  virtual std::string explain(const Operands& operands) const = 0;
};

struct DeviceOptions {
  /// Whether float32 factors may be rounded to TF32, for the tensor cores.
  bool allows_tf32 = false;
};

std::unique_ptr<Engine> host_engine(const Blocks& matrix);
/// For a target such as "cuda:1". Throws `DeviceError`.
std::unique_ptr<Engine> device_engine(const Blocks& matrix, std::string_view target,
                                      DeviceOptions options);

}  // namespace levada::sparse
