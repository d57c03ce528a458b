#include "runtime/team_watchers.hpp"

#include <atomic>

namespace levada::runtime {
namespace {

std::atomic<bool> was_any_watched;
thread_local std::vector<std::weak_ptr<TeamWatcher>> watchers_of_thread;

}  // namespace

void watch_team(const std::shared_ptr<TeamWatcher>& watcher) {
  was_any_watched = true;
  std::erase_if(watchers_of_thread, [](const auto& known) { return known.expired(); });
  watchers_of_thread.push_back(watcher);
}

TeamWatchers::TeamWatchers() {
  if (!was_any_watched.load(std::memory_order_relaxed)) return;
  for (const auto& known : watchers_of_thread) {
    if (auto watcher = known.lock()) watchers_.push_back(std::move(watcher));
  }
}

}  // namespace levada::runtime
