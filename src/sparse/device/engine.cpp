#include "sparse/engine.hpp"

#include <fmt/core.h>

#include <bit>
#include <vector>

#include "driver/executable.hpp"
#include "runtime/device/generation.hpp"
#include "sparse/device/panels.hpp"
#include "sparse/device/staging.hpp"
#include "support/error.hpp"

namespace levada::sparse {
namespace {

using namespace device;
using runtime::device::Dialect;
using runtime::device::Gpu;
using runtime::device::Grid;
using runtime::device::Handle;
using Memory = Panels::Memory;

Handle handle_of(const Memory& memory) { return memory ? memory->handle : 0; }

long part_bytes(Type type) {
  return static_cast<long>(bytes_of(type)) / (is_complex(type) ? 2 : 1);
}

/// The numbers that a kernel takes after its buffers.
struct Words {
  std::vector<long> all;

  Words& add(std::initializer_list<long> words) {
    all.insert(all.end(), words);
    return *this;
  }
  Words& dense(const View& view) {
    return add({static_cast<long>(view.first.offset), view.row_stride, view.column_stride});
  }
  Words& factors(const Operands& operands, Type type) {
    const auto& [alpha, beta] = std::tie(operands.alpha, operands.beta);
    for (const double part : {alpha.real(), alpha.imag(), beta.real(), beta.imag()}) {
      all.push_back(part_bytes(type) == 8 ? std::bit_cast<long>(part)
                                          : std::bit_cast<int>(static_cast<float>(part)));
    }
    return *this;
  }
};

Grid helper_grid(long blocks) {
  return {.blocks = {static_cast<std::size_t>(blocks), 1, 1}, .threads = {kHelperThreads, 1, 1}};
}

/// Each row of X is read once for each block in its column. If a wide row is scattered over as many
/// cache lines as it has elements, it is cheaper to gather it once.
bool needs_row_major_copy(const View& x, long count) { return count > 4 && x.column_stride != 1; }

driver::Executable attached_to(std::string_view target) {
  driver::Executable device;
  driver::attach_device(device, target, true);
  if (device.gpu == nullptr) throw DeviceError(fmt::format("there is no device {:?}", target));
  return device;
}

class DeviceEngine final : public Engine {
 public:
  DeviceEngine(const Blocks& matrix, const driver::Executable& device, DeviceOptions options)
      : matrix_(matrix),
        gpu_(*device.gpu),
        binaries_(device.binaries),
        hardware_{gpu_.capabilities().dialect, runtime::device::cuda_generation(gpu_.adapter()),
                  options.allows_tf32},
        panels_(gpu_, matrix) {}

  void refresh() override {
    gpu_.require_same_process();
    panels_.upload_values(gpu_, matrix_);
  }

  void apply(const Operands& operands) const override {
    gpu_.require_same_process();
    if (matrix_.rows() == 0 || operands.count == 0) return;
    if (operands.is_on_device) {
      queue(operands, lent_x(operands), lent_y(operands));
      return gpu_.adapter().finish();
    }
    Staged x = staged_x(operands);
    Staged y = staged_y(operands);
    if (multiplies(operands)) x.allocate(gpu_), x.upload(gpu_);
    y.allocate(gpu_);
    if (operands.beta != 0.0) y.upload(gpu_);
    queue(operands, x.view(), y.view());
    y.download(gpu_);
  }

  std::string explain(const Operands& operands) const override {
    const std::string device =
        fmt::format("device: {} ({})\n", gpu_.capabilities().name, title(hardware_.dialect));
    if (operands.count == 0 || !multiplies(operands))
      return device + "kernel: none, since there is nothing to multiply";
    View x = operands.is_on_device ? lent_x(operands) : staged_x(operands).view();
    const View y = operands.is_on_device ? lent_y(operands) : staged_y(operands).view();
    const bool is_copied = needs_row_major_copy(x, operands.count);
    if (is_copied) x = {{}, operands.count, 1};
    const Problem problem = problem_of(operands, x, y);
    return device + describe(problem, schedule_for(problem)) +
           (is_copied ? "\nX is first copied into row-major order, on the device" : "");
  }

 private:
  long x_rows() const { return matrix_.block_columns * matrix_.width; }
  long x_bytes() const { return static_cast<long>(bytes_of(matrix_.type)); }
  long y_bytes() const { return static_cast<long>(bytes_of(result_type(matrix_.type))); }
  bool multiplies(const Operands& o) const { return o.alpha != 0.0 && panels_.pattern.tasks > 0; }

  Staged staged_x(const Operands& o) const { return {o.x, x_rows(), o.count, x_bytes()}; }
  Staged staged_y(const Operands& o) const { return {o.y, matrix_.rows(), o.count, y_bytes()}; }
  View lent_x(const Operands& o) const { return lent(o.x, o.count, matrix_.type); }
  View lent_y(const Operands& o) const { return lent(o.y, o.count, result_type(matrix_.type)); }

  View lent(const Dense& dense, long count, Type type) const {
    if (hardware_.dialect == Dialect::OpenCl)
      throw DeviceError("an OpenCL target cannot take device arrays");
    const auto address = reinterpret_cast<Handle>(dense.data);
    if (address % part_bytes(type) != 0)
      throw DeviceError("a device array is not aligned as its elements must be");
    return {{address}, dense.row_stride, count == 1 ? 1 : dense.column_stride};
  }

  Problem problem_of(const Operands& operands, const View& x, const View& y) const {
    return {panels_.pattern, hardware_, operands.count, x, y, operands.conjugates};
  }

  void launch(const KernelText& text, const Grid& grid, std::initializer_list<Handle> buffers,
              const Words& words) const {
    gpu_.launch(gpu_.kernel(text.definitions, text.whole(), {}, binaries_), grid, buffers,
                words.all);
  }

  /// Scratch memory goes back to the pool while its kernels are queued, which one stream allows.
  void queue(const Operands& operands, View x, const View& y) const {
    if (!multiplies(operands)) return queue_sum_of_parts(operands, y, nullptr, nullptr);
    const long count = operands.count;
    Memory copy;
    if (needs_row_major_copy(x, count)) {
      copy = gpu_.allocate(x_rows() * count * x_bytes());
      launch(row_major_copy_kernel(matrix_.type, hardware_.dialect),
             helper_grid(pieces(x_rows(), kCopyTile) * pieces(count, kCopyTile)),
             {x.first.memory, copy->handle}, Words{}.dense(x).add({x_rows(), count}));
      x = {{copy->handle}, count, 1};
    }
    const Memory parts = panels_.parts > 0
                             ? gpu_.allocate(panels_.parts * matrix_.height * count * y_bytes())
                             : nullptr;
    const Problem problem = problem_of(operands, x, y);
    const Schedule schedule = schedule_for(problem);
    Words words;
    words.dense(x).dense(y).factors(operands, result_type(matrix_.type));
    words.add({count, panels_.pattern.tasks, panels_.targets != nullptr});
    launch(product_kernel(problem, schedule), schedule.grid,
           {panels_.starts->handle, handle_of(panels_.targets), panels_.x_rows->handle,
            panels_.values->handle, x.first.memory, y.first.memory, handle_of(parts)},
           words);
    if (panels_.listed) queue_sum_of_parts(operands, y, panels_.listed, parts);
  }

  void queue_sum_of_parts(const Operands& operands, const View& y, const Memory& listed,
                          const Memory& parts) const {
    const long block_rows = listed ? panels_.listed_rows : matrix_.block_rows;
    Words words;
    words.dense(y).factors(operands, result_type(matrix_.type));
    words.add({operands.count, matrix_.height, block_rows, listed != nullptr,
               std::abs(y.row_stride) < std::abs(y.column_stride)});
    launch(sum_of_parts_kernel(matrix_.type, hardware_.dialect),
           helper_grid(pieces(block_rows * matrix_.height * operands.count, kHelperThreads)),
           {handle_of(listed), handle_of(parts), y.first.memory}, words);
  }

  Blocks matrix_;
  Gpu& gpu_;
  runtime::device::BinaryStore binaries_;
  Hardware hardware_;
  Panels panels_;
};

}  // namespace

std::unique_ptr<Engine> device_engine(const Blocks& matrix, std::string_view target,
                                      DeviceOptions options) {
  return std::make_unique<DeviceEngine>(matrix, attached_to(target), options);
}

}  // namespace levada::sparse
