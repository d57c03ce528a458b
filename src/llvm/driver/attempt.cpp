#include "llvm/driver/attempt.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "llvm/variables.hpp"

namespace levada::cc {
namespace {

std::string read_rest(int descriptor) {
  std::string text;
  std::array<char, 1 << 16> piece;
  for (ssize_t count = 0;
       (count = TEMP_FAILURE_RETRY(read(descriptor, piece.data(), piece.size()))) > 0;)
    text.append(piece.data(), count);
  return text;
}

std::string contents_of(int file) {
  lseek(file, 0, SEEK_SET);
  return read_rest(file);
}

bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, text.data(), text.size()));
    if (count < 0) return false;
    text.remove_prefix(count);
  }
  return true;
}

int file_in_memory() { return memfd_create("levada", MFD_CLOEXEC); }

/// False if the input is as it was.
bool make_input_rewindable() {
  const int copy = file_in_memory();
  if (copy < 0) return false;
  if (!write_all(copy, read_rest(STDIN_FILENO)))
    throw std::system_error(errno, std::generic_category(), "cannot keep the standard input");
  dup2(copy, STDIN_FILENO);
  lseek(STDIN_FILENO, 0, SEEK_SET);
  return true;
}

}  // namespace

void become(Arguments command) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& argument : command) argv.push_back(argument.data());
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  throw std::system_error(errno, std::generic_category(), "cannot run " + command[0]);
}

Attempt::Attempt(const Arguments& command, const CommandLine& line)
    : errors_(file_in_memory()), witness_(file_in_memory()) {
  if (line.writes_output) output_ = file_in_memory();
  if (errors_ <= STDERR_FILENO || witness_ < 0 || (line.writes_output && output_ < 0) ||
      (line.reads_input && !make_input_rewindable()))
    return;
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  if (child == 0) {
    // Whoever ends the driver means to end clang, which then removes its unfinished files.
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(errors_, STDERR_FILENO);
    if (output_ >= 0) dup2(output_, STDOUT_FILENO);
    setenv(variables::kWitness, std::to_string(dup(witness_)).c_str(), 1);
    setenv("LLVM_DISABLE_SYMBOLIZATION", "1", 1);
    try {
      become(command);
    } catch (const std::system_error&) {
      raise(SIGKILL);
    }
  }
  int status = 0;
  if (child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) > 0 && WIFEXITED(status))
    exit_status_ = WEXITSTATUS(status);
  if (line.reads_input) lseek(STDIN_FILENO, 0, SEEK_SET);
}

bool Attempt::has_loaded_plugin() const { return lseek(witness_, 0, SEEK_END) > 0; }

std::string Attempt::diagnostics() const { return contents_of(errors_); }

void Attempt::publish() const {
  write_all(STDERR_FILENO, diagnostics());
  if (output_ >= 0 && !write_all(STDOUT_FILENO, contents_of(output_)))
    throw std::system_error(errno, std::generic_category(), "cannot write the standard output");
}

}  // namespace levada::cc
