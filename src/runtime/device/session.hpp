#pragma once

#include <exception>
#include <memory>
#include <vector>

#include "runtime/abi.h"
#include "runtime/device/abi.h"
#include "runtime/device/loan.hpp"

namespace levada::runtime::device {

/// The work, in the IR's units, that one launch is worth. With zero, every parallel loop goes to
/// the device. It starts as `_LEVADA_OFFLOAD_THRESHOLD`, if that is set.
std::atomic<double>& offload_threshold();

/// One run of a program on a device. It knows which side has the current copy of each buffer.
class Session {
 public:
  /// Throws `DeviceError`. It takes the thread's loan, if there is one, until it ends.
  Session(Gpu& gpu, const BinaryStore& binaries);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// For `levada_runtime::device`.
  const levada_device* table() const { return &table_; }
  /// Brings back the results and the arguments that were written. Gives the run's first error, for
  /// which the program has had LEVADA_HOST_ERROR.
  std::exception_ptr finish() noexcept;

 private:
  struct Table : levada_device {
    Session* session;
  };
  struct Argument {
    Strided array = {};
    bool is_written = false;
    std::shared_ptr<Mirror> mirror = nullptr;
  };

  template <auto member, class... Arguments>
  static int guarded(const levada_runtime* runtime, Arguments... arguments) noexcept;

  int admit(levada_reference first, long item_bytes, int rank, const long* layout, int is_written);
  int prefers(double work, double width, int read, int written, const levada_owner* owners);
  int transfer(int to_device, int need, levada_reference place, long bytes);
  int launch(const levada_kernel* kernel, const levada_extent* extent,
             const levada_reference* arrays, const long* words, const long** partials,
             levada_cell* failure);
  int product(int type, long batches, long m, long n, long k, const levada_stack* stacks);
  int dot(long length, const levada_stack* vectors, double* sum);

  void mirror_arguments();
  /// Null for a buffer that has only ever been on the host.
  Mirror* find(levada_owner owner);
  Mirror& mirror_of(levada_owner owner);
  Place place_of(levada_reference reference);
  void fetch_element(levada_reference place, long bytes);
  void bring_to_host(levada_owner owner, bool will_write);

  Gpu& gpu_;
  const BinaryStore& binaries_;
  Table table_;
  Loan* loan_;
  std::vector<Argument> arguments_;
  bool has_mirrored_arguments_ = false;
  /// Each belongs to its buffer, and goes with it.
  std::vector<std::pair<levada_owner, std::weak_ptr<Mirror>>> buffers_;
  std::vector<long> report_;
  std::exception_ptr error_;
};

}  // namespace levada::runtime::device
