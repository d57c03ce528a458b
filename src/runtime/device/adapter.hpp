#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "runtime/device/dialects.hpp"

namespace levada::runtime::device {

/// A driver's name for an allocation: an address, or an OpenCL buffer. Zero is none.
using Handle = std::uintptr_t;

struct Place {
  Handle memory = 0;
  std::size_t offset = 0;
};

struct Capabilities {
  Dialect dialect;
  std::string name;
  /// Changes whenever a binary could differ, or could not run here.
  std::string identity;
  int multiprocessors;
  std::size_t memory_bytes;
  std::size_t shared_bytes;  ///< For one block.
  bool has_float64 = true;
};

struct Grid {
  std::array<std::size_t, 3> blocks = {1, 1, 1};
  std::array<std::size_t, 3> threads = {1, 1, 1};  ///< In each block.

  std::size_t block_count() const { return blocks[0] * blocks[1] * blocks[2]; }
};

/// A call of BLAS's strided batched GEMM, on column-major matrices.
struct Gemm {
  struct Matrix {
    Place first;
    int leading;
    long long batch_stride;
    bool is_transposed = false;
  };
  int type;  ///< One of runtime/abi.h's four inexact types.
  bool accumulates;
  int batches, m, n, k;
  Matrix result, left, right;
};

/// One device, through its vendor's driver. All work goes to one stream, in order. Any thread may
/// call, and each failure is a `DeviceError`.
class Adapter {
 public:
  /// It is unloaded with its last copy, which may go while its launches are still queued.
  using Kernel = std::shared_ptr<void>;
  using Mark = void*;

  virtual ~Adapter() = default;
  virtual const Capabilities& capabilities() const = 0;

  /// Zero if the memory is exhausted.
  virtual Handle allocate(std::size_t bytes) = 0;
  virtual void free(Handle memory) noexcept = 0;
  /// Both return when the host's memory is free to use.
  virtual void upload(Place to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, Place from, std::size_t bytes) = 0;
  virtual void fill(Handle memory, std::uint8_t byte, std::size_t bytes) = 0;

  /// The function `kernel_main` of a source. Where `binary` is given, it gets what `load` takes.
  virtual Kernel build(const std::string& source, std::string* binary) = 0;
  /// Null if the driver rejects the binary.
  virtual Kernel load(const std::string& binary) = 0;
  virtual void launch(const Kernel& kernel, const Grid& grid, std::span<const Handle> buffers,
                      std::span<const long> words) = 0;
  virtual void finish() = 0;

  /// Has the device note its time when it has done what is queued so far.
  virtual Mark mark() = 0;
  /// Waits until the device has reached `to`.
  virtual double seconds_between(Mark from, Mark to) = 0;
  virtual void forget(Mark mark) noexcept = 0;

  /// Loads the vendor's BLAS, if there is one.
  virtual bool has_blas() { return false; }
  // These two need it.
  virtual void multiply(const Gemm& /*call*/) {}
  virtual double dot(int /*length*/, Place /*x*/, int /*x_step*/, Place /*y*/, int /*y_step*/) {
    return 0;
  }
};

/// What a device needs besides to share its memory with other libraries.
class SharingAdapter : public Adapter {
 public:
  virtual std::uintptr_t stream() const = 0;
  virtual void finish_stream(std::uintptr_t stream) = 0;
  virtual void finish_all_streams() = 0;
  /// The number of the device that `address` is on, if it is on one.
  virtual std::optional<int> home_of(Handle address) = 0;
};

std::unique_ptr<Adapter> open_opencl(int number);
/// For CUDA and HIP.
std::unique_ptr<Adapter> open_vendor_device(Dialect dialect, int number);

}  // namespace levada::runtime::device
