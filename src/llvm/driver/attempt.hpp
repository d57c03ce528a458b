#pragma once

#include <optional>
#include <string>

#include "llvm/driver/command_line.hpp"

namespace levada::cc {

/// Puts the program in the place of this process. Throws if it cannot start.
[[noreturn]] void become(Arguments command);

/// A run of clang with Levada's additions. What it prints is held back until it is known to count.
class Attempt {
 public:
  /// Runs it to its end. The standard input is left so that another program can read it again.
  Attempt(const Arguments& command, const CommandLine& line);

  /// Null if it was killed, or could not start.
  std::optional<int> exit_status() const { return exit_status_; }
  bool has_loaded_plugin() const;
  std::string diagnostics() const;
  /// Prints what was held back.
  void publish() const;

 private:
  // Files in memory, which go with the process.
  int output_ = -1;
  int errors_;
  int witness_;
  std::optional<int> exit_status_;
};

}  // namespace levada::cc
