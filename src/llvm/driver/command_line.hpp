#pragma once

#include <optional>
#include <string>

#include "llvm/driver/response_files.hpp"

namespace levada::cc {

/// What the driver needs to know of its arguments. Where it is wrong, the build still succeeds:
/// nothing is lifted, or the attempt fails and plain clang runs.
struct CommandLine {
  /// Throws `std::invalid_argument` for a wrong option of Levada's.
  explicit CommandLine(const Arguments& given);

  Arguments for_clang;  ///< The same without Levada's options.

  std::string target = "cpu";
  bool reorder = false;
  bool explain = false;
  bool instrument = false;

  bool asks_for_help = false;
  bool compiles = false;  ///< Some source goes through clang's optimizer.
  bool optimizes = false;
  bool links = false;  ///< A program or a shared library, with the C library.
  bool is_static = false;
  bool is_for_this_machine = false;
  bool reads_input = false;  ///< The standard input.
  bool writes_output = false;
  /// It is for another kind of machine, is cut short, or reads what cannot be read twice.
  bool is_for_clang_alone = false;
  /// Where in `for_clang` more may go: after the user's objects, and before the C library.
  std::size_t end_of_inputs = 0;
  bool has_early_c_library = false;  ///< Some object follows it.
  /// The last `-Rpass`, `-Rpass-missed` and `-Rpass-analysis` hold, so the user's are kept here.
  Arguments remark_options;
};

}  // namespace levada::cc
