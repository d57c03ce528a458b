#include "runtime/profile/device_runs.hpp"

#include <algorithm>
#include <utility>

#include "runtime/profile/profile.hpp"

namespace levada::runtime::profile {

DeviceRuns::~DeviceRuns() {
  queued_.push_back(std::move(current_));
  for (const Queued& one : queued_) {
    for (const device::Adapter::Mark mark : one.marks) gpu_.adapter().forget(mark);
  }
  if (origin_ != nullptr) gpu_.adapter().forget(origin_);
}

void DeviceRuns::add_part(const std::function<void()>& queue,
                          std::span<const counters::Event> events) {
  device::Adapter& adapter = gpu_.adapter();
  if (origin_ == nullptr) {
    origin_ = adapter.mark();
    time_of_origin_ = now();
  }
  current_.marks.push_back(adapter.mark());
  if (events.empty()) {
    queue();
  } else {
    current_.run.readings.push_back(counters::read_on_gpu(gpu_, events, queue));
  }
  current_.marks.push_back(adapter.mark());
}

void DeviceRuns::end_run(int site, const std::optional<Work>& work) {
  if (current_.marks.empty()) return;
  current_.run.site = site;
  current_.run.work = work;
  queued_.push_back(std::exchange(current_, {}));
}

std::optional<DeviceRun> DeviceRuns::take_oldest(std::size_t left) {
  if (queued_.size() <= left) return std::nullopt;
  device::Adapter& adapter = gpu_.adapter();
  auto& [run, marks] = queued_.front();
  run.start = time_of_origin_ + adapter.seconds_between(origin_, marks.front());
  for (std::size_t part = 0; 2 * part + 1 < marks.size(); ++part) {
    const bool is_replayed = part < run.readings.size() && run.readings[part].seconds;
    run.seconds += is_replayed ? *run.readings[part].seconds
                               : adapter.seconds_between(marks[2 * part], marks[2 * part + 1]);
  }
  for (const device::Adapter::Mark mark : marks) adapter.forget(mark);
  std::optional taken = std::move(run);
  queued_.pop_front();
  return taken;
}

}  // namespace levada::runtime::profile
