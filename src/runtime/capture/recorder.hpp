#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/capture/entry.hpp"

namespace levada::runtime::capture {

/// What instrumented code calls, with an `Event`. `number` is that of the region that it enters, of
/// the exit that it takes, or of the time loop's excerpt. `numbers` has an item's layout, or is a
/// `Lap`. On entry, `data` has the region's size as a double.
void hook(std::int64_t event, std::int64_t number, std::int64_t* numbers,
          const void* data) noexcept;

/// Gets what this thread tells the hook while it exists. No failure of its own reaches that code.
class Recorder {
 public:
  /// A time loop that has more than `patience` seconds to go is recorded only in part.
  Recorder(Folder& folder, const Plan& plan, std::int64_t call, double patience);
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  /// The call has ended with the program's own exception, which a replay should raise too.
  void record_failure(const Raised& exception);
  /// It has ended for a cause that is not the program's, such as Ctrl-C.
  void drop_open_region(std::string_view cause);

  /// One for each region that could not be recorded.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  friend void hook(std::int64_t, std::int64_t, std::int64_t*, const void*) noexcept;

  void handle(Event event, std::size_t number, const std::int64_t* layout, const void* data);
  void answer(std::size_t excerpt, Lap& lap);
  void give_up(std::string_view cause);
  void drop(std::string_view cause);

  Folder& folder_;
  const Plan& plan_;
  std::int64_t call_;
  double patience_;
  std::chrono::steady_clock::time_point lap_start_;
  Recorder* outer_;  ///< That of a call which is waiting for Python, on this thread.
  const RegionPlan* region_ = nullptr;
  std::optional<Entry> entry_;
  std::vector<std::string> warnings_;
};

}  // namespace levada::runtime::capture
