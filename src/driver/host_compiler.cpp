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
#include "targets/cpu/toolchain.hpp"

namespace fs = std::filesystem;

namespace levada::driver {
namespace {

/// One fault in generated code can repeat for pages, and the first report says the most.
constexpr std::size_t kMostOutputShown = 4000;

using Arguments = std::vector<std::string>;

Arguments command_line(bool is_clang, const Arguments& inputs, const fs::path& library) {
  Arguments arguments = cpu::compiler_flags(is_clang);
  arguments.insert(arguments.end(), inputs.begin(), inputs.end());
  arguments.insert(arguments.end(), {"-o", library});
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

std::string HostCompiler::build(const codegen::CSource& source) const {
  const TemporaryFolder folder;
  const fs::path input = folder.path() / "program.c";
  const fs::path library = folder.path() / "program.so";
  replace_file(input, source.text);
  const auto require = [&](const ProcessResult& result, const fs::path& written) {
    if (!result.failure && fs::exists(written)) return;
    throw Refusal(fmt::format("the C compiler {} {}:\n{}", program_.native(),
                              result.failure.value_or("wrote no library"),
                              result.output.substr(0, kMostOutputShown)));
  };

  const bool takes_clang_flags = is_clang();
  Arguments linked{input};
  if (source.parts > 1) {
    linked.clear();
    std::vector<Arguments> commands(source.parts, cpu::compiler_flags(takes_clang_flags));
    for (int part = 0; part < source.parts; ++part) {
      linked.push_back(folder.path() / fmt::format("part{}.o", part));
      commands[part].insert(commands[part].end(), {fmt::format("-DLEVADA_PART={}", part), "-c",
                                                   input, "-o", linked.back()});
    }
    const std::vector<ProcessResult> results = run_together(program_, commands);
    for (int part = 0; part < source.parts; ++part) require(results[part], linked[part]);
  }
  require(run_program(program_, command_line(takes_clang_flags, linked, library)), library);
  return read_file(library);
}

}  // namespace levada::driver
