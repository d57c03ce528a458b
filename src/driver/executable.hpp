#pragma once

#include <memory>
#include <optional>
#include <string>

#include "codegen/c_source.hpp"
#include "ir/program.hpp"
#include "runtime/abi.h"
#include "runtime/device/gpu.hpp"
#include "runtime/profile/sites.hpp"

namespace levada::driver {

/// A program's machine code, loaded into this process.
struct Executable {
  levada_function* entry = nullptr;
  codegen::CSource source;
  std::shared_ptr<void> library;        ///< Unloads the code when the last copy goes.
  std::string key;                      ///< Of the machine code in the disk cache.
  runtime::device::Gpu* gpu = nullptr;  ///< Null for the CPU.
  runtime::device::BinaryStore binaries = {};
  /// Null unless the code is for a profile.
  std::shared_ptr<const runtime::profile::SiteTable> sites = nullptr;
  bool uses_disk_cache = true;  ///< For the kernels that are compiled as it runs.
};

inline constexpr std::string_view kCpu = "cpu";

const char* version();

/// Builds an optimized program with the host C compiler, or finds it in the disk cache.
/// Throws `Refusal` if there is no compiler, and `DeviceError` if the target's device is missing.
Executable load(const ir::Program& program, bool use_cache, std::string_view target = kCpu);

/// The same, for code that times and counts its regions. `description` goes into its table.
Executable load_for_profile(const ir::Program& program, bool use_cache, std::string_view target,
                            std::string description);

/// Makes code that was generated for a device run on the one that `target` names.
void attach_device(Executable& executable, std::string_view target, bool use_cache);

/// The same, for C that is already generated. Source that this process has loaded is not built
/// again.
Executable load_source(codegen::CSource source, bool use_cache);

/// The machine code that the disk cache has under `key`, if it still does. `source` is that of the
/// `Executable` that gave the key, and needs no text.
std::optional<Executable> load_cached(const std::string& key, codegen::CSource source);

}  // namespace levada::driver
