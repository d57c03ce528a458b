#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace levada {

/// The absolute path of a program: `name` itself if it has a slash, else the first match on PATH.
/// Relative folders on PATH are skipped, so that the current folder cannot supply a program.
std::optional<std::filesystem::path> find_program(const std::string& name);

struct ProcessResult {
  std::string output;  ///< Standard output and standard error, interleaved.
  /// Unless it succeeded, how it ended: "exited with status 1", for example.
  std::optional<std::string> failure;
};

/// Runs a program to its end, with no shell and no input. Throws `SystemRefusal` if it cannot
/// start.
ProcessResult run_program(const std::filesystem::path& program, std::vector<std::string> arguments);

/// The same for several lists of arguments, all at once. None is left running if it throws.
std::vector<ProcessResult> run_together(const std::filesystem::path& program,
                                        const std::vector<std::vector<std::string>>& commands);

}  // namespace levada
