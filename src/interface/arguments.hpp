#pragma once

#include "ir/program.hpp"
#include "levada/program.hpp"
#include "runtime/abi.h"

namespace levada::interface {

/// The arguments of one call, as compiled code takes them.
struct Inputs {
  std::vector<levada_cell> cells;
  std::vector<const Array*> arrays;
};

/// What a stored program takes.
class Signature {
 public:
  /// Throws `Refusal` if only Python could call the program.
  explicit Signature(const ir::Program& program);

  const std::vector<Parameter>& parameters() const { return parameters_; }

  /// Throws `std::invalid_argument` for wrong types, and for overlap that the program rules out.
  Inputs convert(const std::vector<Value>& arguments) const;

 private:
  std::vector<Parameter> parameters_;
  /// For each of the program's own arguments: a routine's address, or null if the caller gives it.
  std::vector<void*> routines_;
  std::vector<std::pair<std::size_t, std::size_t>> apart_;
};

/// Why the program has declined them.
std::string objection_to(const Inputs& inputs, const ir::Program& program);

}  // namespace levada::interface
