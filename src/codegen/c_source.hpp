#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "ir/program.hpp"

namespace levada::codegen {

/// A place where generated code can fail. Its text stays here, out of the C compiler's reach.
struct FailureSite {
  std::string kind;
  std::string message;
  std::vector<ir::DType> values;
  std::string file;
  std::uint32_t line = 0;
};

/// One self-contained C file that defines `levada_main` (runtime/abi.h).
struct CSource {
  std::string text;
  /// With `LEVADA_PART` defined as a number below this, the text yields one of several objects that
  /// link to the same program.
  int parts = 1;
  std::vector<FailureSite> failures;
  std::size_t argument_cells = 0;
  std::size_t result_cells = 0;
};

}  // namespace levada::codegen
