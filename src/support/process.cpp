#include "support/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <deque>
#include <sstream>
#include <utility>

#include "support/environment.hpp"
#include "support/files.hpp"

namespace fs = std::filesystem;

namespace levada {
namespace {

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

pid_t spawn(const fs::path& program, const std::vector<char*>& argv, const File& output) {
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, output.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

  // A program that inherited an ignored SIGCHLD could not wait for its own children.
  sigset_t restored;
  sigemptyset(&restored);
  sigaddset(&restored, SIGCHLD);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

  pid_t child = 0;
  const int error =
      posix_spawn(&child, program.c_str(), &streams, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&streams);
  if (error != 0) throw SystemRefusal("run", program.native(), error);
  return child;
}

std::optional<std::string> wait_for(pid_t child) {
  // Where the host ignores SIGCHLD, this waits and then fails. The status is lost, and stays zero.
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (WIFSIGNALED(status)) return fmt::format("was killed by signal {}", WTERMSIG(status));
  if (WEXITSTATUS(status) != 0) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return std::nullopt;
}

class Child {
 public:
  Child(const fs::path& program, std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), program);
    std::vector<char*> argv;
    argv.reserve(arguments.size() + 1);
    for (std::string& argument : arguments) argv.push_back(argument.data());
    argv.push_back(nullptr);
    running_ = spawn(program, argv, output_);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (running_ != 0) wait_for(running_);
  }

  ProcessResult finish() {
    const std::optional<std::string> failure = wait_for(std::exchange(running_, 0));
    return {output_.contents(), failure};
  }

 private:
  // Not a pipe: a fork on another thread would keep its end open, and the reader waiting.
  const File output_ = File::create_in_memory("levada-output");
  pid_t running_ = 0;
};

}  // namespace

std::optional<fs::path> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (!is_program(name)) return std::nullopt;
    return fs::absolute(name);
  }
  std::istringstream folders(environment_variable("PATH").value_or(""));
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path candidate = fs::path(folder) / name;
    if (candidate.is_absolute() && is_program(candidate)) return candidate;
  }
  return std::nullopt;
}

ProcessResult run_program(const fs::path& program, std::vector<std::string> arguments) {
  return Child(program, std::move(arguments)).finish();
}

std::vector<ProcessResult> run_together(const fs::path& program,
                                        const std::vector<std::vector<std::string>>& commands) {
  std::deque<Child> children;
  for (const std::vector<std::string>& arguments : commands)
    children.emplace_back(program, arguments);
  std::vector<ProcessResult> results;
  for (Child& child : children) results.push_back(child.finish());
  return results;
}

}  // namespace levada
