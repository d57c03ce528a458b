#include "llvm/backend/isolation.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "llvm/exchange.hpp"

namespace levada::backend {
namespace {

/// The limit is on processor time, so that a busy machine builds the same code as an idle one. This
/// many times as long on the clock, a process is taken to hang.
constexpr unsigned kPatience = 10;

void limit_this_process() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{0, 0};
  const rlimit time{exchange::time_limit(), exchange::time_limit() + 1};
  setrlimit(RLIMIT_CORE, &no_core);
  setrlimit(RLIMIT_CPU, &time);
  alarm(kPatience * exchange::time_limit());
}

}  // namespace

std::optional<std::string> run_isolated(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child < 0) return "could not start";
  if (child == 0) {
    limit_this_process();
    try {
      work();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      _exit(1);
    }
    _exit(0);
  }
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) return "was lost";
  if (WIFEXITED(status)) return status == 0 ? std::nullopt : std::optional<std::string>("failed");
  return WTERMSIG(status) == SIGXCPU || WTERMSIG(status) == SIGALRM ? "took too long" : "crashed";
}

std::optional<std::string> run_isolated(std::vector<std::string> command) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& argument : command) argv.push_back(argument.data());
  argv.push_back(nullptr);
  return run_isolated([&] {
    execv(argv[0], argv.data());
    throw SystemRefusal("run", command[0], errno);
  });
}

}  // namespace levada::backend
