#pragma once

#include <memory>
#include <vector>

namespace levada::runtime {

/// Learns who works for a thread. Workers come and go with forks, pauses and thread limits.
class TeamWatcher {
 public:
  virtual ~TeamWatcher() = default;
  /// Runs on a worker, whose `number` is at least 1, before it does any work in a parallel region.
  virtual void greet(int number) noexcept = 0;
};

/// Has `watcher` greet the calling thread's workers from their next region on, while it lives.
void watch_team(const std::shared_ptr<TeamWatcher>& watcher);

/// Those of the thread that makes it, kept alive for one parallel region.
class TeamWatchers {
 public:
  TeamWatchers();

  void greet(int number) const {
    if (number == 0) return;
    for (const auto& watcher : watchers_) watcher->greet(number);
  }

 private:
  std::vector<std::shared_ptr<TeamWatcher>> watchers_;
};

}  // namespace levada::runtime
