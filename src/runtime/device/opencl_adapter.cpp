#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "runtime/device/adapter.hpp"
#include "runtime/device/exactness.hpp"
#include "runtime/device/library.hpp"
#include "runtime/device/opencl_api.hpp"
#include "support/error.hpp"

namespace levada::runtime::device {
namespace {

using namespace opencl;

constexpr std::string_view kRemedy =
    "Install your GPU's OpenCL driver, or for the CPU, PoCL (on Debian and Ubuntu: apt install "
    "pocl-opencl-icd).";

bool is_exhaustion(int status) {
  return status == kAllocationFailure || status == kOutOfResources || status == kOutOfHostMemory;
}

void check(int status, std::string_view action) {
  if (status == 0) return;
  throw DeviceError(fmt::format(
      "OpenCL cannot {}: {}error {}", action,
      is_exhaustion(status) ? "the device is out of memory or other resources, " : "", status));
}

class OpenClAdapter final : public Adapter {
 public:
  explicit OpenClAdapter(int number) {
    const Library library{"libOpenCL.so.1"};
    library.required("the OpenCL loader", kRemedy);
#define LEVADA_FIND(name, result, parameters) library.find(#name, name);
    LEVADA_OPENCL_FUNCTIONS(LEVADA_FIND)
#undef LEVADA_FIND
    const std::vector<void*> devices = all_devices();
    if (devices.empty()) throw DeviceError(fmt::format("OpenCL finds no device. {}", kRemedy));
    if (number >= std::ssize(devices))
      throw DeviceError(
          fmt::format("there is no OpenCL device {}: the loader finds {}", number, devices.size()));
    device_ = devices[number];
    describe();
    int status = 0;
    context_ = clCreateContext(nullptr, 1, &device_, nullptr, nullptr, &status);
    check(status, "open the device");
    queue_ = clCreateCommandQueue(context_, device_, kKeepsTimes, &status);
    check(status, "create a queue");
  }

  const Capabilities& capabilities() const override { return capabilities_; }

  bool has_exact_float32() const {
    constexpr std::uint64_t kExact = kKeepsSubnormals | kRoundsDivision;
    return (number_of<std::uint64_t>(device_, kSingleConfig) & kExact) == kExact;
  }

  Handle allocate(std::size_t bytes) override {
    if (const auto most = number_of<std::uint64_t>(device_, kLargestBuffer); bytes > most) {
      throw DeviceError(
          fmt::format("{} is out of memory: its driver allows {} bytes in one buffer, not {}",
                      capabilities_.name, most, bytes));
    }
    int status = 0;
    const Handle memory = clCreateBuffer(context_, kReadWrite, bytes, nullptr, &status);
    // A driver may find room only at the first use, when the pool could no longer give way.
    if (status == 0)
      status = clEnqueueMigrateMemObjects(queue_, 1, &memory, kNoContents, 0, nullptr, nullptr);
    if (status == 0) return memory;
    if (memory != 0) free(memory);
    if (!is_exhaustion(status)) check(status, "allocate memory");
    finish();  // queued kernels hold on to the buffers that the pool is about to release
    return 0;
  }

  void free(Handle memory) noexcept override { clReleaseMemObject(memory); }

  void upload(Place to, const void* from, std::size_t bytes) override {
    check(
        clEnqueueWriteBuffer(queue_, to.memory, true, to.offset, bytes, from, 0, nullptr, nullptr),
        "copy to the device");
  }

  void download(void* to, Place from, std::size_t bytes) override {
    check(
        clEnqueueReadBuffer(queue_, from.memory, true, from.offset, bytes, to, 0, nullptr, nullptr),
        "copy from the device");
  }

  void fill(Handle memory, std::uint8_t byte, std::size_t bytes) override {
    check(clEnqueueFillBuffer(queue_, memory, &byte, 1, 0, bytes, 0, nullptr, nullptr),
          "fill memory");
  }

  Kernel build(const std::string& source, std::string* binary) override {
    constexpr std::size_t kMostLogShown = 4000;
    int status = 0;
    const char* text = source.c_str();
    const Program program(clCreateProgramWithSource(context_, 1, &text, nullptr, &status),
                          clReleaseProgram);
    check(status, "read a kernel");
    Kernel kernel = kernel_of(program, status);
    if (kernel == nullptr) {
      const std::string log = text_from([&](auto... rest) {
        return clGetProgramBuildInfo(program.get(), device_, kBuildLog, rest...);
      });
      throw DeviceError(fmt::format("the OpenCL compiler failed with error {}:\n{}", status,
                                    log.substr(0, kMostLogShown)));
    }
    if (binary != nullptr) {
      std::size_t size = 0;
      check(clGetProgramInfo(program.get(), kBinarySizes, sizeof size, &size, nullptr),
            "save a kernel");
      binary->resize(size);
      char* bytes = binary->data();
      check(clGetProgramInfo(program.get(), kBinaries, sizeof bytes, &bytes, nullptr),
            "save a kernel");
    }
    return kernel;
  }

  Kernel load(const std::string& binary) override {
    int status = 0;
    const char* bytes = binary.data();
    const std::size_t size = binary.size();
    const Program program(
        clCreateProgramWithBinary(context_, 1, &device_, &size, &bytes, nullptr, &status),
        clReleaseProgram);
    return status == 0 ? kernel_of(program, status) : nullptr;
  }

  void launch(const Kernel& kernel, const Grid& grid, std::span<const Handle> buffers,
              std::span<const long> words) override {
    std::array<std::size_t, 3> whole{};
    std::ranges::transform(grid.blocks, grid.threads, whole.begin(), std::multiplies{});
    const std::lock_guard lock(arguments_mutex_);
    unsigned position = 0;
    for (const Handle& buffer : buffers)
      check(clSetKernelArg(kernel.get(), position++, sizeof buffer, &buffer), "pass an array");
    for (const long& word : words)
      check(clSetKernelArg(kernel.get(), position++, sizeof word, &word), "pass a number");
    check(clEnqueueNDRangeKernel(queue_, kernel.get(), 3, nullptr, whole.data(),
                                 grid.threads.data(), 0, nullptr, nullptr),
          "launch a kernel");
  }

  void finish() override { check(clFinish(queue_), "finish its work"); }

  Mark mark() override {
    Mark made = nullptr;
    check(clEnqueueMarkerWithWaitList(queue_, 0, nullptr, &made), "record an event");
    return made;
  }

  double seconds_between(Mark from, Mark to) override {
    const auto nanoseconds = [&](Mark mark) {
      std::int64_t time = 0;
      check(clWaitForEvents(1, &mark), "finish its work");
      check(clGetEventProfilingInfo(mark, kEndTime, sizeof time, &time, nullptr), "time its work");
      return time;
    };
    return static_cast<double>(nanoseconds(to) - nanoseconds(from)) / 1e9;
  }

  void forget(Mark mark) noexcept override { clReleaseEvent(mark); }

 private:
  using Program = std::unique_ptr<void, int (*)(void*)>;

  /// From a query that takes the room, a buffer and a place for the length.
  static std::string text_from(const auto& query) {
    std::size_t size = 0;
    query(std::size_t{0}, nullptr, &size);
    std::string text(size, '\0');
    query(size, text.data(), nullptr);
    return text.substr(0, text.find('\0'));
  }

  /// From a query that takes the room, a buffer and a place for the count.
  static std::vector<void*> list_from(const auto& query) {
    unsigned count = 0;
    if (query(0U, nullptr, &count) != 0) return {};
    std::vector<void*> items(count);
    return count > 0 && query(count, items.data(), nullptr) == 0 ? items : std::vector<void*>{};
  }

  template <class Number>
  Number number_of(void* device, unsigned which) const {
    Number number = 0;
    check(clGetDeviceInfo(device, which, sizeof number, &number, nullptr), "describe the device");
    return number;
  }

  /// The GPUs come first.
  std::vector<void*> all_devices() const {
    std::vector<void*> devices;
    for (void* platform : list_from(clGetPlatformIDs)) {
      std::ranges::copy(
          list_from([&](auto... rest) { return clGetDeviceIDs(platform, kAllDevices, rest...); }),
          std::back_inserter(devices));
    }
    std::ranges::stable_partition(devices, [&](void* device) {
      return (number_of<std::uint64_t>(device, kType) & kGpu) != 0;
    });
    return devices;
  }

  void describe() {
    const auto text_of = [&](unsigned which) {
      return text_from([&](auto... rest) { return clGetDeviceInfo(device_, which, rest...); });
    };
    const std::string name = text_of(kName);
    if (const auto most = number_of<std::size_t>(device_, kLargestGroup); most < Shape{}.block) {
      throw DeviceError(fmt::format("{} allows {} threads in a work group, and Levada needs {}",
                                    name, most, Shape{}.block));
    }
    const std::string extensions = text_of(kExtensions);
    const auto has = [&](const char* extension) {
      return extensions.find(extension) != std::string::npos;
    };
    options_ = fmt::to_string(fmt::join(compiler_options(Dialect::OpenCl), " "));
    if ((number_of<std::uint64_t>(device_, kSingleConfig) & kRoundsDivision) != 0)
      options_ += " -cl-fp32-correctly-rounded-divide-sqrt";
    capabilities_ = {
        .dialect = Dialect::OpenCl,
        .name = name,
        .identity = fmt::format("{} {} {}", name, text_of(kDriverVersion), options_),
        .multiprocessors = static_cast<int>(number_of<unsigned>(device_, kComputeUnits)),
        .memory_bytes = number_of<std::uint64_t>(device_, kGlobalBytes),
        .shared_bytes = number_of<std::uint64_t>(device_, kLocalBytes),
        .has_float64 = has("cl_khr_fp64")};
  }

  /// The kernel keeps the program alive.
  Kernel kernel_of(const Program& program, int& status) const {
    status = clBuildProgram(program.get(), 1, &device_, options_.c_str(), nullptr, nullptr);
    void* kernel = status == 0 ? clCreateKernel(program.get(), "kernel_main", &status) : nullptr;
    return kernel != nullptr ? Kernel(kernel, clReleaseKernel) : nullptr;
  }

#define LEVADA_DECLARE(name, result, parameters) result(*name) parameters = nullptr;
  LEVADA_OPENCL_FUNCTIONS(LEVADA_DECLARE)
#undef LEVADA_DECLARE
  void* device_ = nullptr;
  void* context_ = nullptr;
  void* queue_ = nullptr;
  std::string options_;
  Capabilities capabilities_;
  std::mutex arguments_mutex_;  ///< A kernel holds its arguments until it is queued.
};

}  // namespace

bool has_exact_float32(const Adapter& adapter) {
  const auto* opencl = dynamic_cast<const OpenClAdapter*>(&adapter);
  return opencl == nullptr || opencl->has_exact_float32();
}

std::unique_ptr<Adapter> open_opencl(int number) { return std::make_unique<OpenClAdapter>(number); }

}  // namespace levada::runtime::device
