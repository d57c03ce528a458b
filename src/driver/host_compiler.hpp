#pragma once

#include <filesystem>
#include <string>

#include "codegen/c_source.hpp"

namespace levada::driver {

/// The C compiler of this machine.
class HostCompiler {
 public:
  /// LEVADA_CC, else the first of cc, gcc and clang on PATH. Throws `Refusal` if there is none.
  static HostCompiler find();

  const std::filesystem::path& program() const { return program_; }

  /// Changes whenever the same source could build differently, or the result could not run here.
  /// It does not run the compiler.
  std::string identity() const;

  /// The bytes of a shared library. Throws `Refusal`, with the compiler's output, if it fails.
  std::string build(const codegen::CSource& source) const;

 private:
  explicit HostCompiler(std::filesystem::path program);
  bool is_clang() const;

  std::filesystem::path program_;
};

}  // namespace levada::driver
