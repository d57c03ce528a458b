#include "full_runtime/profiling.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <sstream>

#include "full_runtime/recording_file.hpp"
#include "full_runtime/warning.hpp"
#include "runtime/profile/recorder.hpp"
#include "support/environment.hpp"
#include "support/files.hpp"

namespace fs = std::filesystem;

namespace levada::full_runtime {
namespace {

using runtime::counters::Event;
using runtime::profile::Profile;

/// Python's profiles set it too. The processes that inherit it write files of their own.
constexpr const char* kOwnerVariable = "_LEVADA_PROFILING_PROCESS";

struct Run {
  std::shared_ptr<Profile> profile;
  fs::path path;
  bool owns_path;
  double start = runtime::profile::now();
};
Run* run = nullptr;  // Never destroyed: other threads may still run at exit.

std::vector<Event> wanted_events() {
  std::vector<Event> events;
  std::istringstream names(environment_variable("LEVADA_EVENTS").value_or(""));
  for (std::string name; std::getline(names >> std::ws, name, ',');) {
    name.erase(name.find_last_not_of(" \t") + 1);
    if (!name.empty() && std::ranges::count(events, name, &Event::name) == 0)
      events.push_back(runtime::counters::event_named(name));
  }
  return events;
}

/// Asked first, so that no long run is lost.
void require_writable(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw SystemRefusal("write", path.native(), EISDIR);
  if (access((fs::exists(path, ignored) ? path : path.parent_path()).c_str(), W_OK) != 0)
    throw SystemRefusal("write", path.native(), errno);
}

void finish() try {
  const double end = runtime::profile::now();
  fs::path path = run->path;
  if (!run->owns_path) {
    bool has_news = false;
    run->profile->for_each_tally([&](const auto&...) { has_news = true; });
    if (!has_news) return;
    path.replace_extension(fmt::format(".{}{}", getpid(), run->path.extension().native()));
  }
  const std::string text = recording_of(*run->profile, run->start, end);
  File::create(path).append(text);
} catch (const std::exception& error) {
  warn(fmt::format("the profile is lost: {}", error.what()));
}

void restart_in_child() {
  runtime::profile::Recorder::release_counters();
  run = new Run{std::make_shared<Profile>(run->profile->events()), run->path, false};
}

}  // namespace

void start_profile() try {
  const std::string setting = environment_variable("LEVADA_PROFILE").value_or("0");
  if (setting == "0") return;
  const fs::path path = fs::absolute(setting == "1" ? "levada-trace.json" : setting);
  require_writable(path);
  run = new Run{std::make_shared<Profile>(wanted_events()), path,
                !environment_variable(kOwnerVariable)};
  setenv(kOwnerVariable, std::to_string(getpid()).c_str(), 0);
  pthread_atfork(nullptr, nullptr, restart_in_child);
  std::atexit(finish);
} catch (const Refusal& refusal) {
  throw Refusal(fmt::format("there will be no profile: {}", refusal.what()));
}

const std::shared_ptr<Profile>& active_profile() {
  static const auto& none = *new std::shared_ptr<Profile>;
  return run != nullptr ? run->profile : none;
}

}  // namespace levada::full_runtime
