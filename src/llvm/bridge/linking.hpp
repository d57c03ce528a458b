#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace llvm {
class Constant;
class Function;
class Module;
}  // namespace llvm

namespace levada::plugin {

/// Adds the files of bitcode to `module`, as code that is private to it and belongs to `host`, and
/// gives their global `name`. Throws `Refusal`, before any change, if they cannot be read.
llvm::Constant* link_nest(llvm::Module& module, const llvm::Function& host,
                          std::span<const std::filesystem::path> units, const std::string& name);

}  // namespace levada::plugin
