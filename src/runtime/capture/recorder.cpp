#include "runtime/capture/recorder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/error.hpp"

namespace levada::runtime::capture {
namespace {

/// Of the patience. A lap that takes so long is the last to be recorded.
constexpr double kShareToRecord = 0.01;

thread_local Recorder* current = nullptr;

}  // namespace

void hook(std::int64_t event, std::int64_t number, std::int64_t* numbers,
          const void* data) noexcept {
  try {
    if (static_cast<Event>(event) != Event::Lap)
      return current->handle(static_cast<Event>(event), number, numbers, data);
    Lap lap{numbers[0], numbers[1], 0, 0};
    current->answer(number, lap);
    std::memcpy(numbers, &lap, sizeof lap);
  } catch (const std::exception& error) {
    current->give_up(error.what());
  }
}

Recorder::Recorder(Folder& folder, const Plan& plan, std::int64_t call, double patience)
    : folder_(folder),
      plan_(plan),
      call_(call),
      patience_(patience),
      outer_(std::exchange(current, this)) {}

Recorder::~Recorder() { current = outer_; }

void Recorder::handle(Event event, std::size_t number, const std::int64_t* layout,
                      const void* data) {
  if (event == Event::Enter) {
    region_ = &plan_.regions[number];
    if (folder_.has_given_up(*region_)) return;
    if (region_->handle) {
      throw Refusal(fmt::format(
          "`{}` cannot be saved, since it holds addresses that mean nothing in another process",
          *region_->handle));
    }
    entry_.emplace(folder_, plan_, *region_, call_, *static_cast<const double*>(data));
    return;
  }
  if (!entry_) return;
  event == Event::Leave ? entry_->leave(number) : entry_->add(layout, data);
  if (!entry_->has_all_outputs()) return;
  entry_->publish(std::nullopt);
  entry_.reset();
}

/// Each lap is twice as long as the one before. The first may compile kernels, and is not timed.
void Recorder::answer(std::size_t excerpt, Lap& lap) {
  const auto now = std::chrono::steady_clock::now();
  const double seconds =
      std::chrono::duration<double>(now - std::exchange(lap_start_, now)).count();
  const std::int64_t left = std::min(lap.steps - lap.done, kMostSteps);
  lap.next = left;
  if (!entry_) return;
  if (lap.done <= 1 || seconds < patience_ * kShareToRecord) {
    lap.next = std::min(left, lap.done + 1);
    return;
  }
  const double steps_in_lap = static_cast<double>(lap.done + 1) / 2;
  if (seconds / steps_in_lap * static_cast<double>(left) <= patience_) return;
  entry_->stop(excerpt, lap.done);
  lap.wants_state = 1;
}

void Recorder::record_failure(const Raised& exception) {
  try {
    if (entry_) entry_->publish(exception);
    entry_.reset();
  } catch (const Refusal& refusal) {
    give_up(refusal.what());
  }
}

void Recorder::drop_open_region(std::string_view cause) {
  if (entry_) drop(cause);
}

void Recorder::give_up(std::string_view cause) {
  folder_.give_up(*region_);
  drop(fmt::format("{}; later calls are not tried", cause));
}

void Recorder::drop(std::string_view cause) {
  entry_.reset();
  warnings_.push_back(fmt::format("{}:{}: call {} of {} is not captured from here to line {}: {}",
                                  region_->file, region_->first_line, call_, plan_.function,
                                  region_->last_line, cause));
}

}  // namespace levada::runtime::capture
