#pragma once

#include <memory>
#include <optional>
#include <string>

#include "codegen/c_source.hpp"
#include "ir/program.hpp"
#include "runtime/abi.h"

namespace levada::driver {

/// A program's machine code, loaded into this process.
struct Executable {
  levada_function* entry = nullptr;
  codegen::CSource source;
  std::shared_ptr<void> library;  ///< Unloads the code when the last copy goes.
  std::string key;                ///< Of the machine code in the disk cache.
};

const char* version();

/// Builds an optimized program with the host C compiler, or finds it in the disk cache.
/// Throws `Refusal` if there is no compiler.
Executable load(const ir::Program& program, bool use_cache);

/// The same, for C that is already generated. Source that this process has loaded is not built
/// again.
Executable load_source(codegen::CSource source, bool use_cache);

/// The machine code that the disk cache has under `key`, if it still does. `source` is that of the
/// `Executable` that gave the key, and needs no text.
std::optional<Executable> load_cached(const std::string& key, codegen::CSource source);

}  // namespace levada::driver
