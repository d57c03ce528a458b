#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/counters/host_counters.hpp"
#include "runtime/device/gpu.hpp"
#include "runtime/profile/device_runs.hpp"
#include "runtime/profile/profile.hpp"

namespace levada::runtime::profile {

/// Records one call, on the calling thread. Each moment goes to the innermost region that is open,
/// or else to the table's first site. A recorder that is made meanwhile takes its time out of that.
class Recorder final : public device::Observer {
 public:
  Recorder(std::shared_ptr<Profile> profile, const std::shared_ptr<const SiteTable>& table);
  /// Regions that are still open have failed.
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  void enter(int site) noexcept;
  /// Without `work`, the region has failed.
  void leave(const std::optional<Work>& work) noexcept;
  void fail_open_regions() noexcept;
  /// Some of the flops that the innermost region will report were not needed. Any thread may say
  /// so.
  void spare_flops(long count, bool is_single) { spared_flops_.at(is_single) += count; }
  /// For a call that its program has declined.
  void discard() { is_discarded_ = true; }

  /// Runs `work`, and takes its time out of the region that this thread is in, if there is one.
  static void as_compilation(const std::function<void()>& work);
  /// Closes the counters that this thread keeps open between calls.
  static void release_counters();

 private:
  struct Frame {
    int site = 0;
    double start = 0;
    double seconds = 0;
    int threads = 1;
    std::array<long, 2> spared_flops = {};
    std::vector<double> counts = {};
  };

  void observe(device::Gpu& gpu, device::Activity activity, std::size_t bytes,
               const std::function<void()>& work) override;

  /// Gives the time and the counts since the last such moment to `frame`, if there is one.
  void charge(Frame* frame);
  void push(int site);
  void pop(std::optional<Work> work);
  void record_device_runs(std::size_t left) noexcept;
  bool is_on_device(int site) const;

  std::shared_ptr<Profile> profile_;
  const SiteTable& table_;
  Log& log_;
  std::vector<Tally>* tallies_;
  Recorder* outer_;
  device::Observer* outer_observer_;
  long thread_;
  std::shared_ptr<counters::HostCounters> counters_;
  std::vector<double> last_counts_;
  double last_time_ = 0;
  std::vector<Frame> frames_;
  std::array<std::atomic<long>, 2> spared_flops_ = {};  ///< In float64, and in float32.
  bool is_discarded_ = false;

  std::optional<int> device_site_;
  long bytes_moved_ = 0;
  std::optional<DeviceRuns> device_runs_;
};

}  // namespace levada::runtime::profile
