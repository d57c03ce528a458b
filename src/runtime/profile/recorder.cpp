#include "runtime/profile/recorder.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "runtime/threads.hpp"

namespace levada::runtime::profile {
namespace {

/// More than a device is ever let to fall behind, so that the oldest run is over.
constexpr std::size_t kMostUnreadRuns = 2048;

struct ThisThread {
  Recorder* recorder = nullptr;
  long profile = 0;  ///< The serial of the one that the rest is for.
  long id = 0;
  std::shared_ptr<counters::HostCounters> counters;
};
thread_local ThisThread this_thread;

}  // namespace

Recorder::Recorder(std::shared_ptr<Profile> profile, const std::shared_ptr<const SiteTable>& table)
    : profile_(std::move(profile)),
      table_(*table),
      log_(profile_->claim_log()),
      outer_observer_(std::exchange(device::Observer::current(), this)) {
  ThisThread& thread = this_thread;
  outer_ = std::exchange(thread.recorder, this);
  if (outer_ != nullptr) outer_->charge(&outer_->frames_.back());
  const auto& events = profile_->events();
  if (std::exchange(thread.profile, profile_->serial()) != profile_->serial()) {
    thread.id = gettid();
    thread.counters = events.empty() ? nullptr : std::make_shared<counters::HostCounters>(events);
  }
  thread_ = thread.id;
  counters_ = thread.counters;
  last_counts_.resize(events.size());
  {
    const std::lock_guard lock(log_.mutex);
    tallies_ = &log_.tallies.try_emplace(table, table->sites.size()).first->second;
  }
  frames_.reserve(4);
  push(kCallSite);
}

Recorder::~Recorder() {
  fail_open_regions();
  record_device_runs(0);
  if (!is_discarded_) pop(Work{});
  device::Observer::current() = outer_observer_;
  this_thread.recorder = outer_;
  if (outer_ != nullptr) outer_->charge(nullptr);
  log_.is_claimed = false;
}

void Recorder::as_compilation(const std::function<void()>& work) {
  Recorder* const recorder = this_thread.recorder;
  if (recorder == nullptr || recorder->table_.sites.size() <= kBuildSite) return work();
  recorder->push(kBuildSite);
  const std::unique_ptr<Recorder, void (*)(Recorder*)> popper(
      recorder, [](Recorder* self) { self->pop(Work{}); });
  work();
}

void Recorder::release_counters() {
  this_thread.profile = 0;
  this_thread.counters = nullptr;
}

bool Recorder::is_on_device(int site) const {
  const EventKind kind = table_.sites[site].kind;
  return kind == EventKind::Device || kind == EventKind::Transfer;
}

// Most transfers find nothing to move, and so a device's region reads no clock here.
void Recorder::enter(int site) noexcept {
  if (!is_on_device(site)) return push(site);
  device_site_ = site;
  bytes_moved_ = 0;
}

void Recorder::leave(const std::optional<Work>& work) noexcept {
  if (!device_site_) return pop(work);
  const int site = *std::exchange(device_site_, std::nullopt);
  if (!device_runs_) return;
  const bool is_transfer = table_.sites[site].kind == EventKind::Transfer;
  device_runs_->end_run(site, work && is_transfer ? Work{.bytes = bytes_moved_} : work);
  record_device_runs(kMostUnreadRuns);
}

void Recorder::fail_open_regions() noexcept {
  while (device_site_ || frames_.size() > 1) leave(std::nullopt);
}

void Recorder::observe(device::Gpu& gpu, device::Activity activity, std::size_t bytes,
                       const std::function<void()>& work) {
  using device::Activity;
  const bool is_transfer = device_site_ && table_.sites[*device_site_].kind == EventKind::Transfer;
  const bool is_timed =
      device_site_ && activity == (is_transfer ? Activity::Copy : Activity::Kernel);
  push(activity == Activity::Build ? kBuildSite : kWaitingSite);
  const std::unique_ptr<Recorder, void (*)(Recorder*)> popper(
      this, [](Recorder* self) { self->pop(Work{}); });
  if (!is_timed) return work();
  if (!device_runs_) device_runs_.emplace(gpu);
  bytes_moved_ += static_cast<long>(bytes);
  device_runs_->add_part(
      work, std::span(profile_->events()).first(is_transfer ? 0 : profile_->events().size()));
}

void Recorder::charge(Frame* frame) {
  const double time = now();
  const int threads = take_widest_team();
  if (frame != nullptr) {
    frame->seconds += time - last_time_;
    frame->threads = std::max(frame->threads, threads);
    for (std::size_t n = 0; n < spared_flops_.size(); ++n) {
      if (spared_flops_[n] != 0) frame->spared_flops[n] += spared_flops_[n].exchange(0);
    }
  }
  last_time_ = time;
  if (!counters_) return;
  const auto add = [&](double sign) {
    for (std::size_t n = 0; frame != nullptr && n < last_counts_.size(); ++n)
      frame->counts[n] += sign * last_counts_[n];
  };
  add(-1);
  counters_->read(last_counts_);
  add(1);
  last_time_ = now();
}

// Nothing is allocated once a region's counts have begun, since a fresh page would be among them.
void Recorder::push(int site) {
  frames_.push_back({.site = site, .start = 0, .counts = std::vector<double>(last_counts_.size())});
  charge(frames_.size() > 1 ? &frames_.end()[-2] : nullptr);
  frames_.back().start = last_time_;
}

void Recorder::pop(std::optional<Work> work) {
  Frame& frame = frames_.back();
  charge(&frame);
  if (work) {
    work->double_flops -= std::min(work->double_flops, frame.spared_flops[0]);
    work->single_flops -= std::min(work->single_flops, frame.spared_flops[1]);
  }
  const std::lock_guard lock(log_.mutex);
  Tally& tally = (*tallies_)[frame.site];
  tally.add_time(frame.seconds);
  work ? tally.add_work(*work, frame.threads) : void(++tally.failed_calls);
  profile_->add_span(tally, {thread_, frame.start, last_time_ - frame.start});
  for (std::size_t n = 0; n < frame.counts.size(); ++n)
    profile_->add_count(tally, n, frame.counts[n], counters_->obstacles()[n]);
  frames_.pop_back();
}

void Recorder::record_device_runs(std::size_t left) noexcept try {
  while (const auto run = device_runs_ ? device_runs_->take_oldest(left) : std::nullopt) {
    const std::lock_guard lock(log_.mutex);
    Tally& tally = (*tallies_)[run->site];
    tally.add_time(run->seconds);
    run->work ? tally.add_work(*run->work, 0) : void(++tally.failed_calls);
    profile_->add_span(tally, {0, run->start, run->seconds});
    for (const counters::GpuReading& reading : run->readings) {
      for (std::size_t n = 0; n < reading.values.size(); ++n)
        profile_->add_count(tally, n, reading.values[n], reading.obstacles[n]);
    }
  }
} catch (const std::exception&) {
  device_runs_.reset();  // the device has failed, which the call itself reports
}

}  // namespace levada::runtime::profile
