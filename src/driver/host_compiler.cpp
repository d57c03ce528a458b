#include "driver/host_compiler.hpp"

#include <fmt/format.h>
#include <gnu/libc-version.h>

#include <cerrno>
#include <utility>
#include <vector>

#include "machine/capacities.hpp"
#include "machine/cpu.hpp"
#include "support/environment.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/process.hpp"
#include "targets/cpu/generate.hpp"

namespace fs = std::filesystem;

namespace levada::driver {
namespace {

/// One fault in generated code can repeat for pages, and the first report says the most.
constexpr std::size_t kMostOutputShown = 4000;

std::vector<std::string> command_line(bool is_clang, const fs::path& source,
                                      const fs::path& library) {
  std::vector<std::string> arguments = cpu::compiler_flags(is_clang);
  arguments.insert(arguments.end(), {source, "-o", library});
  for (const std::string& name : cpu::link_libraries()) arguments.push_back(name);
  return arguments;
}

}  // namespace

HostCompiler::HostCompiler(fs::path program) : program_(std::move(program)) {}

HostCompiler HostCompiler::find() {
  if (const auto chosen = environment_variable("LEVADA_CC")) {
    if (const auto program = find_program(*chosen)) return HostCompiler(*program);
    throw Refusal(fmt::format(
        "LEVADA_CC is '{}', which is not a program. Set it to the name or path of gcc or clang, "
        "with no arguments.",
        *chosen));
  }
  for (const char* name : {"cc", "gcc", "clang"}) {
    if (const auto program = find_program(name)) return HostCompiler(*program);
  }
  throw Refusal(
      "Levada needs a C compiler, and found none of cc, gcc and clang on PATH. Install gcc (on "
      "Debian and Ubuntu: apt install gcc libc6-dev), or set LEVADA_CC to a compiler's path.");
}

std::string HostCompiler::identity() const {
  struct stat file {};
  if (stat(program_.c_str(), &file) != 0) throw SystemRefusal("examine", program_.native(), errno);
  const std::string version =
      fmt::format("{} {}.{}", file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
  // Both dialects' flags count, because only running the compiler tells which one it takes.
  const std::string flags = fmt::format("{}\n{}", fmt::join(command_line(false, {}, {}), " "),
                                        fmt::join(command_line(true, {}, {}), " "));
  const machine::Capacities& sizes = machine::capacities();
  const std::string planned_for =
      fmt::format("{} {} {} {}", sizes.processors, sizes.l1_bytes, sizes.l2_bytes, sizes.l3_bytes);
  return digest({program_.native(), fs::weakly_canonical(program_).native(), version, flags,
                 machine::cpu_identity(), planned_for, gnu_get_libc_version()});
}

bool HostCompiler::is_clang() const {
  return run_program(program_, {"--version"}).output.find("clang version") != std::string::npos;
}

std::string HostCompiler::build(std::string_view source) const {
  const TemporaryFolder folder;
  const fs::path input = folder.path() / "program.c";
  const fs::path library = folder.path() / "program.so";
  replace_file(input, source);

  const ProcessResult result = run_program(program_, command_line(is_clang(), input, library));
  if (result.failure || !fs::exists(library)) {
    throw Refusal(fmt::format("the C compiler {} {}:\n{}", program_.native(),
                              result.failure.value_or("wrote no library"),
                              result.output.substr(0, kMostOutputShown)));
  }
  return read_file(library);
}

}  // namespace levada::driver
