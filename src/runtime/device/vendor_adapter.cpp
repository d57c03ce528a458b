#include <fmt/core.h>

#include <complex>
#include <mutex>
#include <vector>

#include "runtime/abi.h"
#include "runtime/device/adapter.hpp"
#include "runtime/device/generation.hpp"
#include "runtime/device/library.hpp"
#include "runtime/device/vendor_compiler.hpp"
#include "support/error.hpp"

// CUDA's driver API and HIP differ in little but names.
namespace levada::runtime::device {
namespace {

#define LEVADA_DECLARE(name, cuda, hip, parameters) int(*name) parameters = nullptr;
#define LEVADA_DECLARE_OWN(name, result, parameters) result(*name) parameters = nullptr;
#define LEVADA_FIND(name, cuda, hip, parameters) library.find(is_cuda ? #cuda : #hip, name);
#define LEVADA_FIND_OWN(name, result, parameters) library.find(#name, name);

struct Driver {
  explicit Driver(bool is_cuda) {
    const Library library = is_cuda ? Library{"libcuda.so.1"}
                                    : Library{"libamdhip64.so.7", "libamdhip64.so.6",
                                              "libamdhip64.so.5", "libamdhip64.so"};
    library.required(is_cuda ? "the CUDA driver" : "the HIP runtime",
                     is_cuda ? "Install NVIDIA's driver." : "Install ROCm.");
    LEVADA_DRIVER_FUNCTIONS(LEVADA_FIND)
    if (is_cuda) {
      LEVADA_CUDA_ONLY_FUNCTIONS(LEVADA_FIND_OWN)
    } else {
      LEVADA_HIP_ONLY_FUNCTIONS(LEVADA_FIND_OWN)
    }
  }
  LEVADA_DRIVER_FUNCTIONS(LEVADA_DECLARE)
  LEVADA_CUDA_ONLY_FUNCTIONS(LEVADA_DECLARE_OWN)
  LEVADA_HIP_ONLY_FUNCTIONS(LEVADA_DECLARE_OWN)
};

struct Blas {
  Blas(const Library& library, bool is_cuda){LEVADA_BLAS_FUNCTIONS(LEVADA_FIND)};
  LEVADA_BLAS_FUNCTIONS(LEVADA_DECLARE)
  void* handle = nullptr;
};

/// rocBLAS must belong to the runtime that made our stream, and has version numbers of its own.
Library open_blas(bool is_cuda, int release) {
  if (is_cuda) return Library(versions_of("libcublas.so", release, kCudaConstants.oldest_release));
  if (release == 5) return {"librocblas.so.3", "librocblas.so.0"};
  if (release == 6) return {"librocblas.so.4"};
  return {"librocblas.so.5", "librocblas.so"};
}

Handle address_of(Place place) { return place.memory + place.offset; }

class VendorAdapter final : public SharingAdapter {
 public:
  VendorAdapter(Dialect dialect, int number)
      : dialect_(dialect),
        constants_(is_cuda() ? kCudaConstants : kHipConstants),
        driver_(is_cuda()) {
    int count = 0;
    start();
    check(driver_.count_devices(&count), "count its devices");
    if (number >= count)
      throw DeviceError(fmt::format("there is no {} device {}: the driver finds {}", title(dialect),
                                    number, count));
    check(driver_.get_device(&device_, number), "open the device");
    if (is_cuda()) check(driver_.cuDevicePrimaryCtxRetain(&context_, device_), "open the device");
    const Current current(*this);
    check(driver_.create_stream(&stream_, kNonBlocking), "create a stream");
    choose_compiler();
    describe();
  }

  const Capabilities& capabilities() const override { return capabilities_; }
  int cuda_generation() const { return is_cuda() ? generation_ : 0; }

  Handle allocate(std::size_t bytes) override {
    const Current current(*this);
    Handle memory = 0;
    const int status = handled(driver_.allocate(&memory, bytes));
    if (status == kOutOfMemory) return 0;
    check(status, "allocate memory");
    return memory;
  }

  void free(Handle memory) noexcept override {
    const Current current(*this);
    handled(driver_.finish_stream(stream_));
    handled(driver_.free(memory));
  }

  void upload(Place to, const void* from, std::size_t bytes) override {
    const Current current(*this);
    check(driver_.upload(address_of(to), from, bytes, stream_), "copy to the device");
    finish();
  }

  void download(void* to, Place from, std::size_t bytes) override {
    const Current current(*this);
    check(driver_.download(to, address_of(from), bytes, stream_), "copy from the device");
    finish();
  }

  void fill(Handle memory, std::uint8_t byte, std::size_t bytes) override {
    const Current current(*this);
    check(driver_.fill(memory, byte, bytes, stream_), "fill memory");
  }

  Kernel build(const std::string& source, std::string* binary) override {
    const Current current(*this);
    const std::string built = compiler_->compile(source, architecture_);
    Kernel kernel = nullptr;
    check(load_into(kernel, built), "load a kernel");
    if (binary != nullptr) *binary = built;
    return kernel;
  }

  Kernel load(const std::string& binary) override {
    const Current current(*this);
    Kernel kernel = nullptr;
    return handled(load_into(kernel, binary)) == 0 ? kernel : nullptr;
  }

  void launch(const Kernel& kernel, const Grid& grid, std::span<const Handle> buffers,
              std::span<const long> words) override {
    std::vector<void*> arguments;
    arguments.reserve(buffers.size() + words.size());
    for (const Handle& buffer : buffers) arguments.push_back(const_cast<Handle*>(&buffer));
    for (const long& word : words) arguments.push_back(const_cast<long*>(&word));
    const Current current(*this);
    check(driver_.launch(kernel.get(), grid.blocks[0], grid.blocks[1], grid.blocks[2],
                         grid.threads[0], grid.threads[1], grid.threads[2], 0, stream_,
                         arguments.data(), nullptr),
          "launch a kernel");
  }

  void finish() override { finish_stream(stream()); }

  Mark mark() override {
    const Current current(*this);
    Mark made = nullptr;
    check(driver_.create_event(&made, 0), "create an event");
    const int status = driver_.record_event(made, stream_);
    if (status != 0) driver_.destroy_event(made);
    check(status, "record an event");
    return made;
  }

  double seconds_between(Mark from, Mark to) override {
    const Current current(*this);
    float milliseconds = 0;
    check(driver_.finish_event(to), "finish its work");
    check(driver_.time_events(&milliseconds, from, to), "time its work");
    return milliseconds / 1e3;
  }

  void forget(Mark mark) noexcept override {
    const Current current(*this);
    handled(driver_.destroy_event(mark));
  }

  bool has_blas() override {
    const std::lock_guard lock(blas_mutex_);
    const Current current(*this);
    return find_blas() != nullptr;
  }

  void multiply(const Gemm& call) override {
    const std::lock_guard lock(blas_mutex_);
    const Current current(*this);
    const Blas* blas = find_blas();
    // The real part of a complex number comes first, so these serve the real types too.
    const std::complex<float> singles[] = {0, 1};
    const std::complex<double> doubles[] = {0, 1};
    const bool is_single = call.type == LEVADA_FLOAT32 || call.type == LEVADA_COMPLEX64;
    const auto factor = [&](bool is_one) -> const void* {
      return is_single ? static_cast<const void*>(&singles[is_one]) : &doubles[is_one];
    };
    const auto operation = [&](const Gemm::Matrix& matrix) {
      return matrix.is_transposed ? constants_.transposed : constants_.plain;
    };
    const std::array routines{blas->sgemm, blas->dgemm, blas->cgemm, blas->zgemm};
    const auto& [result, left, right] = std::tie(call.result, call.left, call.right);
    check_blas(routines.at(call.type)(
        blas->handle, operation(left), operation(right), call.m, call.n, call.k, factor(true),
        address_of(left.first), left.leading, left.batch_stride, address_of(right.first),
        right.leading, right.batch_stride, factor(call.accumulates), address_of(result.first),
        result.leading, result.batch_stride, call.batches));
  }

  double dot(int length, Place x, int x_step, Place y, int y_step) override {
    double sum = 0;
    const std::lock_guard lock(blas_mutex_);
    const Current current(*this);
    const Blas* blas = find_blas();
    check_blas(blas->dot(blas->handle, length, address_of(x), x_step, address_of(y), y_step, &sum));
    return sum;
  }

  std::uintptr_t stream() const override { return reinterpret_cast<std::uintptr_t>(stream_); }

  void finish_stream(std::uintptr_t stream) override {
    const Current current(*this);
    check(driver_.finish_stream(reinterpret_cast<void*>(stream)), "finish its work");
  }

  void finish_all_streams() override {
    const Current current(*this);
    check(driver_.finish_device(), "finish its work");
  }

  std::optional<int> home_of(Handle address) override {
    const Current current(*this);
    int number = -1;
    const bool is_known = handled(driver_.describe_pointer(&number, kHomeAttribute, address)) == 0;
    return is_known ? std::optional(number) : std::nullopt;
  }

 private:
  /// Makes this the thread's device for a while. Other libraries rely on its being theirs again.
  class Current {
   public:
    explicit Current(const VendorAdapter& adapter) : adapter_(adapter) {
      if (adapter.is_cuda()) {
        is_set_ = adapter.driver_.cuCtxPushCurrent_v2(adapter.context_) == 0;
      } else {
        is_set_ = adapter.driver_.hipGetDevice(&previous_) == 0 && previous_ != adapter.device_ &&
                  adapter.driver_.hipSetDevice(adapter.device_) == 0;
      }
    }
    ~Current() {
      void* popped = nullptr;
      if (!is_set_) return;
      adapter_.is_cuda() ? adapter_.driver_.cuCtxPopCurrent_v2(&popped)
                         : adapter_.driver_.hipSetDevice(previous_);
    }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

   private:
    const VendorAdapter& adapter_;
    int previous_ = 0;
    bool is_set_;
  };

  bool is_cuda() const { return dialect_ == Dialect::Cuda; }

  /// HIP keeps a thread's last error, and PyTorch would take it for that of its next launch.
  int handled(int status) const noexcept {
    if (status != 0 && !is_cuda()) driver_.hipGetLastError();
    return status;
  }

  void check(int status, std::string_view action) const {
    if (handled(status) == 0) return;
    const char* cause = is_cuda() ? nullptr : driver_.hipGetErrorString(status);
    if (is_cuda()) driver_.cuGetErrorString(status, &cause);
    throw DeviceError(fmt::format("{} cannot {}: {} (error {})", title(dialect_), action,
                                  cause != nullptr ? cause : "the cause is unknown", status));
  }

  void check_blas(int status) const {
    if (handled(status) != 0)
      throw DeviceError(
          fmt::format("{} failed with status {}", is_cuda() ? "cuBLAS" : "rocBLAS", status));
  }

  void start() {
    const int status = handled(driver_.initialize(0));
    if (status == kNotInitialized) {
      throw DeviceError(fmt::format(
          "{} cannot start (error {}). The usual cause is a fork after another library began to "
          "use it; start workers with multiprocessing's \"spawn\" method",
          title(dialect_), status));
    }
    check(status, "start");
    check(driver_.get_version(&version_), "tell its version");
    release_ = version_ / constants_.release_weight;
    if (release_ < constants_.oldest_release) {
      throw DeviceError(fmt::format("the driver is that of {} {}, and Levada needs {} or later",
                                    title(dialect_), release_, constants_.oldest_release));
    }
  }

  int attribute(int which) const {
    int value = 0;
    check(driver_.get_attribute(&value, which, device_), "describe the device");
    return value;
  }

  void choose_compiler() {
    constexpr int kFirstGenerationOfCuda13 = 75;
    generation_ = 10 * attribute(constants_.major) + attribute(constants_.minor);
    if (is_cuda() && generation_ < kFirstGenerationOfCuda13) release_ = 12;
    const VendorCompiler& compiler = compiler_.emplace(dialect_, release_);
    if (is_cuda()) architecture_ = compiler.architecture_for(generation_);
  }

  void describe() {
    std::array<char, 256> name{};
    std::size_t memory = 0;
    check(driver_.get_name(name.data(), name.size() - 1, device_), "describe the device");
    check(driver_.get_memory(&memory, device_), "describe the device");
    capabilities_ = {.dialect = dialect_,
                     .name = name.data(),
                     .identity = fmt::format("{} {} {} {}", name.data(), generation_, version_,
                                             compiler_->version()),
                     .multiprocessors = attribute(constants_.multiprocessors),
                     .memory_bytes = memory,
                     .shared_bytes = 48 << 10};
  }

  int load_into(Kernel& kernel, const std::string& binary) {
    void* module = nullptr;
    int status = driver_.load_module(&module, binary.data());
    if (status != 0) return status;
    const std::shared_ptr<void> owner(module, [this](void* loaded) {
      const Current current(*this);
      handled(driver_.finish_stream(stream_));
      handled(driver_.unload_module(loaded));
    });
    void* function = nullptr;
    status = driver_.get_function(&function, module, "kernel_main");
    kernel = {owner, function};
    return status;
  }

  const Blas* find_blas() {
    if (blas_ || has_no_blas_) return blas_ ? &*blas_ : nullptr;
    const Library library = open_blas(is_cuda(), release_);
    has_no_blas_ = !library;
    if (has_no_blas_) return nullptr;
    Blas blas(library, is_cuda());
    check_blas(blas.create(&blas.handle));
    check_blas(blas.set_stream(blas.handle, stream_));
    // Before ROCm 7, the order of a sum could otherwise change from run to run.
    check_blas(blas.set_atomics(blas.handle, kNoAtomics));
    return &blas_.emplace(blas);
  }

  Dialect dialect_;
  VendorConstants constants_;
  Driver driver_;
  std::optional<VendorCompiler> compiler_;
  int device_ = 0;
  void* context_ = nullptr;
  void* stream_ = nullptr;
  int version_ = 0;
  /// The newest major release whose compiler and BLAS work with both the driver and the device.
  int release_ = 0;
  int generation_ = 0;
  std::string architecture_;
  Capabilities capabilities_;
  std::mutex blas_mutex_;
  std::optional<Blas> blas_;
  bool has_no_blas_ = false;
};

}  // namespace

int cuda_generation(const Adapter& adapter) {
  const auto* vendors = dynamic_cast<const VendorAdapter*>(&adapter);
  return vendors != nullptr ? vendors->cuda_generation() : 0;
}

std::unique_ptr<Adapter> open_vendor_device(Dialect dialect, int number) {
  return std::make_unique<VendorAdapter>(dialect, number);
}

}  // namespace levada::runtime::device
