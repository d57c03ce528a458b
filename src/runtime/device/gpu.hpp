#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "runtime/device/adapter.hpp"
#include "runtime/device/pool.hpp"

namespace levada::runtime::device {

/// Where kernels' binaries are kept between processes. Both are empty if nowhere.
struct BinaryStore {
  std::function<std::optional<std::string>(const std::string& key)> find = nullptr;
  std::function<void(const std::string& key, std::string_view binary)> store = nullptr;
};

/// What all the devices of this process have been asked to do so far.
struct Traffic {
  std::atomic<long> kernels_built, launches, library_calls, bytes_to_device, bytes_to_host;
};
Traffic& traffic();

class Gpu;

enum class Activity : std::uint8_t { Build, Kernel, Copy, Wait };

/// Sees all that one thread asks of any device.
class Observer {
 public:
  /// This thread's, or null.
  static Observer*& current();
  /// Must call `work` once. `bytes` are those of a copy.
  virtual void observe(Gpu& gpu, Activity activity, std::size_t bytes,
                       const std::function<void()>& work) = 0;

 protected:
  ~Observer() = default;
};

/// An open device, with its memory and its kernels. It lasts as long as the process.
class Gpu {
 public:
  /// For a target such as "opencl" or "cuda:1". Throws `DeviceError` if there is no such device.
  static Gpu& open(std::string_view target);

  Gpu(std::unique_ptr<Adapter> adapter, int number);

  int number() const { return number_; }
  const Capabilities& capabilities() const { return adapter_->capabilities(); }
  /// Throws `DeviceError` in a process that was forked after the device was opened.
  void require_same_process() const;
  Adapter& adapter() { return *adapter_; }
  Pool::Memory allocate(std::size_t bytes) { return pool_.take(bytes); }

  static constexpr std::size_t kMostKernels = 2048;
  /// Compiled on first need, and kept while it is among the `kMostKernels` that were used last.
  /// `name` differs for each text.
  Adapter::Kernel kernel(std::string_view name, std::string_view text, Shape shape,
                         const BinaryStore& binaries);

  // As the adapter's, and counted.
  void upload(Place to, const void* from, std::size_t bytes);
  void download(void* to, Place from, std::size_t bytes);
  void launch(const Adapter::Kernel& kernel, const Grid& grid, std::span<const Handle> buffers,
              std::span<const long> words);
  /// Both say whether the vendor's BLAS was there to do it.
  bool multiply(const Gemm& call);
  bool dot(int length, Place x, int x_step, Place y, int y_step, double& sum);

 private:
  struct Loaded {
    Adapter::Kernel kernel;
    long last_use;
  };

  template <class Work>
  void observed(Activity activity, std::size_t bytes, const Work& work) {
    Observer* observer = Observer::current();
    observer != nullptr ? observer->observe(*this, activity, bytes, work) : work();
  }
  bool has_blas();

  std::unique_ptr<Adapter> adapter_;
  int number_;
  pid_t process_;
  Pool pool_;
  std::mutex mutex_;
  std::once_flag blas_is_sought_;
  std::map<std::tuple<std::string, int, int, long>, Loaded, std::less<>> kernels_;
  long uses_ = 0;
};

}  // namespace levada::runtime::device
