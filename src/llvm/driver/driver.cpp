#include "llvm/driver/driver.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "llvm/driver/attempt.hpp"
#include "llvm/driver/command_line.hpp"
#include "llvm/variables.hpp"

namespace fs = std::filesystem;

namespace levada::cc {
namespace {

constexpr const char* kHelp = R"(
LEVADA OPTIONS:
  --levada-explain        Say what became of each loop, and why
  --levada-instrument     Let `levada profile`, `capture` and `tune` see the loop nests
  --levada-reorder        Let sums of floats in loop nests be taken in any order
  --levada-target=<value> Run large loop nests on cpu (the default), cuda, hip or opencl, or on
                          a numbered device such as cuda:1
Loops are optimized only with -O1 or higher, and the program must be linked by this command too.
)";

fs::path library_folder() {
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path() / "lib/levada";
}

/// The one that Levada was built with, or else its namesake on PATH.
std::string find_clang(const fs::path& known) {
  return access(known.c_str(), X_OK) == 0 ? known : known.filename();
}

/// clang cannot tell, since its diagnostics are held back.
bool wants_colors() {
  const char* terminal = std::getenv("TERM");
  const char* refusal = std::getenv("NO_COLOR");
  return isatty(STDERR_FILENO) && terminal != nullptr && std::string_view(terminal) != "dumb" &&
         (refusal == nullptr || *refusal == '\0');
}

/// Any such option also makes clang keep lines, without emitting debug information.
Arguments remark_options(const CommandLine& line) {
  if (!line.explain) {
    const bool needs_lines = line.instrument || line.target != "cpu";
    return needs_lines && line.remark_options.empty() ? Arguments{"-Rpass=^$"} : Arguments{};
  }
  Arguments options;
  for (const std::string kind : {"-Rpass=", "-Rpass-missed=", "-Rpass-analysis="}) {
    std::string option = kind + "levada";
    for (const std::string& own : line.remark_options) {
      if (own.starts_with(kind) && own != kind) option = own + "|levada";
    }
    options.push_back(option);
  }
  return options;
}

void tell_plugin(const CommandLine& line) {
  const auto set = [](const char* variable, bool is_on) { setenv(variable, is_on ? "1" : "0", 1); };
  setenv(variables::kTarget, line.target.c_str(), 1);
  set(variables::kReorder, line.reorder);
  set(variables::kInstrument, line.instrument);
  set(variables::kLinks, line.links);
  set(variables::kThisMachine, line.is_for_this_machine);
}

void append(Arguments& command, const Arguments& more) {
  command.insert(command.end(), more.begin(), more.end());
}

/// clang does not warn of these where it has no use for them.
Arguments quiet(Arguments options) {
  options.insert(options.begin(), "--start-no-unused-arguments");
  options.emplace_back("--end-no-unused-arguments");
  return options;
}

Arguments with_levada(Arguments command, const CommandLine& line, const fs::path& plugin) {
  if (!plugin.empty()) {
    append(command, quiet({"-fpass-plugin=" + plugin.native(), "-fno-crash-diagnostics"}));
    append(command, quiet(remark_options(line)));
    // So that a capture calls arrays as the source does.
    if (line.instrument) append(command, quiet({"-fno-discard-value-names"}));
  }
  if (line.links) {
    const fs::path runtime =
        library_folder() / (line.is_static ? "liblevada-rt-static.a" : "liblevada-rt.a");
    Arguments options = quiet({"-Xlinker", runtime});
    // No object has asked for the runtime by then, and the C library would answer in its place.
    if (line.has_early_c_library)
      options.insert(options.begin() + 1, "-Wl,--undefined=levada_native_run");
    command.insert(command.begin() + 1 + static_cast<long>(line.end_of_inputs), options.begin(),
                   options.end());
  }
  if (wants_colors()) command.insert(command.begin() + 1, "-fcolor-diagnostics");
  return command;
}

bool has_reached_linker(const Attempt& attempt) {
  return attempt.diagnostics().find("linker command failed") != std::string::npos;
}

/// Errors in the source come before the plugin is loaded, and need no second run.
bool is_final(const Attempt& attempt) {
  if (attempt.exit_status() == 0) return true;
  const std::string said = attempt.diagnostics();
  return attempt.exit_status() == 1 && said.find(" generated.") != std::string::npos &&
         !attempt.has_loaded_plugin() && !has_reached_linker(attempt) &&
         said.find("plugin.so") == std::string::npos;
}

}  // namespace

int drive(const char* name, const std::string& clang, const Arguments& arguments) try {
  const CommandLine line(arguments);
  const auto explain = [&](const char* text) {
    if (line.explain && line.compiles) std::fprintf(stderr, "%s: remark: %s\n", name, text);
  };
  Arguments plain{find_clang(clang)};
  append(plain, line.for_clang);
  if (line.asks_for_help) {
    const Attempt help(plain, line);
    if (help.exit_status() != 0) become(plain);
    help.publish();
    std::fputs(kHelp, stdout);
    return 0;
  }
  if (line.is_for_clang_alone) {
    explain("no loop is lifted: that takes source files, and x86-64 Linux with its C library");
    become(plain);
  }
  const bool lifts = line.compiles && line.optimizes;
  if (!lifts) explain("no loop is lifted without optimization; add -O2");
  if (!lifts && !line.links) become(plain);

  const fs::path plugin = lifts ? library_folder() / "plugin.so" : fs::path();
  tell_plugin(line);
  Attempt attempt(with_levada(plain, line, plugin), line);
  if (lifts && !is_final(attempt) && !has_reached_linker(attempt)) {
    explain("the run with Levada's plugin failed, so clang runs alone");
    if (!line.links) become(plain);
    // Other objects may have nests.
    attempt = Attempt(with_levada(plain, line, {}), line);
  }
  if (is_final(attempt)) {
    attempt.publish();
    return *attempt.exit_status();
  }
  if (has_reached_linker(attempt)) explain("the link failed, so clang runs alone");
  become(plain);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: error: %s\n", name, error.what());
  return 1;
}

}  // namespace levada::cc
