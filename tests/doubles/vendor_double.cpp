// Stands in for the drivers, compilers and BLAS libraries of CUDA and HIP, and runs kernels on the
// CPU. It is as strict as their manuals, but it is no GPU: it knows nothing of speed, of a weak
// memory order or of the vendors' math functions.
//
// DOUBLE_LOG names a file that gets a line for each call. DOUBLE_FAILS names a function that fails.
// DOUBLE_BYTES limits the device's memory. DOUBLE_GENERATIONS has CUDA's compute capability for
// each of the two devices, such as "90 80". DOUBLE_RELEASE is the major release of the driver.
#include <dlfcn.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <complex>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#define IS_THE_DOUBLE
#include "kernel_support.hpp"
#include "matrix_instructions.hpp"

namespace {

constexpr int kDevices = 2;
constexpr int kInvalidValue = 1;
constexpr int kOutOfMemory = 2;
constexpr int kNotInitialized = 3;
constexpr int kInvalidImage = 200;
constexpr int kNoContext = 201;
constexpr int kLaunchFailed = 719;

struct Allocation {
  std::size_t bytes;
  int device;
};

std::recursive_mutex mutex;
std::map<const char*, Allocation> allocations;
std::size_t allocated_bytes = 0;
thread_local std::vector<int> cuda_contexts;
thread_local int hip_device = 0;
thread_local int last_hip_error = 0;
pid_t first_process = 0;
constexpr std::array kArchitectures{75, 80, 90};
int streams[kDevices];

const Allocation* find(const void* address, std::size_t bytes = 0) {
  const auto* start = static_cast<const char*>(address);
  auto after = allocations.upper_bound(start);
  if (after-- == allocations.begin()) return nullptr;
  return start + bytes <= after->first + after->second.bytes ? &after->second : nullptr;
}

std::string variable(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }

int generation_of(int device) {
  const std::string both = variable("DOUBLE_GENERATIONS");
  return both.empty() ? 75 : std::stoi(device == 0 ? both : both.substr(both.find(' ')));
}

int release_or(int usual) {
  return variable("DOUBLE_RELEASE").empty() ? usual : std::stoi(variable("DOUBLE_RELEASE"));
}

int initialize() {
  if (first_process == 0) first_process = getpid();
  return first_process == getpid() ? 0 : kNotInitialized;
}

int attribute_of(int device, int which) {
  constexpr int kMajor = 75;
  constexpr int kMinor = 76;
  return which == kMajor   ? generation_of(device) / 10
         : which == kMinor ? generation_of(device) % 10
                           : 1;
}

/// Logs a call, and runs `body` unless the call is to fail.
template <class Body>
int call(const std::string& name, Body body) {
  const std::lock_guard lock(mutex);
  if (!variable("DOUBLE_LOG").empty())
    std::ofstream(variable("DOUBLE_LOG"), std::ios::app) << name << '\n';
  const int status = variable("DOUBLE_FAILS") == name ? kLaunchFailed : body();
  if (status != 0 && !name.starts_with("cu") && name.find("rtc") == std::string::npos)
    last_hip_error = status;
  return status;
}

/// The same for a call that needs a current device, which `body` gets.
template <class Body>
int on_device(const std::string& name, Body body) {
  const bool is_cuda = name.starts_with("cu");
  if (is_cuda && cuda_contexts.empty()) return kNoContext;
  return call(name, [&] { return body(is_cuda ? cuda_contexts.back() : hip_device); });
}

bool is_on(int device, const void* address, std::size_t bytes) {
  const Allocation* found = find(address, bytes);
  return found != nullptr && found->device == device;
}

// One block's threads, as fibers.

using Entry = void(Machine*, void**);

struct Block {
  Machine machine;
  Entry* entry;
  void** arguments;
  ucontext_t scheduler;
  std::vector<ucontext_t> fibers;
  std::vector<bool> can_run;
  std::map<std::pair<unsigned, unsigned>, unsigned> arrivals;
  unsigned current;
  unsigned finished;
  const char* failure;
  int generation;
  // The matrix instruction that each thread waits at.
  std::array<const char*, 1024> instructions;
  std::array<const Operand*, 1024> operands;
  std::set<unsigned> useful_warps;
} block;

/// Of the launches that ran a matrix instruction. A multiply-add is useful if neither factor is
/// zero.
struct MatrixCounts {
  long multiply_adds, useful_multiply_adds, warps, useful_warps;
} matrix_counts;

void give_way() {
  block.can_run[block.current] = false;
  swapcontext(&block.fibers[block.current], &block.scheduler);
}

void wait_for(unsigned first, unsigned count) {
  if (++block.arrivals[{first, count}] < count) return give_way();
  block.arrivals.erase({first, count});
  for (unsigned rank = first; rank < first + count; ++rank) block.can_run[rank] = true;
}

void fail(const char* cause) {
  block.failure = cause;
  give_way();
}

/// The last thread of a warp to arrive does the work of all.
void multiply_in_warp(const char* text, const Operand* operands) {
  using instructions::kLanes;
  const unsigned first = block.current / kLanes * kLanes;
  block.instructions[block.current] = text;
  block.operands[block.current] = operands;
  if (block.arrivals[{first, kLanes}] == kLanes - 1) {
    const instructions::Statement statement(text);
    if (statement.mma == nullptr || block.generation < statement.mma->least_generation)
      fail("the device has no such instruction");
    if (!statement.fits(operands)) fail("an instruction has the wrong operands");
    for (unsigned rank = first; rank < first + kLanes; ++rank) {
      if (std::exchange(block.instructions[rank], nullptr) != text)
        fail("the threads of a warp are at different instructions");
    }
    const long useful = statement.run(std::span(block.operands).subspan(first).first<kLanes>());
    matrix_counts.multiply_adds += 8L * statement.mma->m * statement.mma->k;
    matrix_counts.useful_multiply_adds += useful;
    if (useful > 0) block.useful_warps.insert(first);
  }
  wait_for(first, kLanes);
}

void execute(const char* text, const Operand* operands) {
  using instructions::value_of;
  if (text == std::string_view("cvt.f32.f16 %0, %1;")) {
    value_of<float>(operands[0]) = instructions::from_half(value_of<std::uint16_t>(operands[1]));
  } else if (text == std::string_view("cvt.rna.tf32.f32 %0, %1;")) {
    value_of<unsigned>(operands[0]) = instructions::to_tf32(value_of<float>(operands[1]));
  } else {
    multiply_in_warp(text, operands);
  }
}

void run_fiber() {
  block.entry(&block.machine, block.arguments);
  ++block.finished;
  give_way();
}

void run_block(unsigned size) {
  constexpr std::size_t kStackBytes = 64 << 10;
  static std::vector<char> stacks(1024 * kStackBytes);
  block.fibers.resize(size);
  block.can_run.assign(size, true);
  block.arrivals.clear();
  block.finished = 0;
  for (unsigned rank = 0; rank < size; ++rank) {
    getcontext(&block.fibers[rank]);
    block.fibers[rank].uc_stack = {&stacks[rank * kStackBytes], 0, kStackBytes};
    makecontext(&block.fibers[rank], run_fiber, 0);
  }
  // The last thread goes first, so that relying on the order of threads shows.
  for (bool has_run = true; std::exchange(has_run, false) && !block.failure;) {
    for (unsigned rank = size; rank-- > 0;) {
      if (!block.can_run[rank]) continue;
      const Triple shape = block.machine.threads;
      block.machine.thread = {rank % shape.x, rank / shape.x % shape.y, rank / shape.x / shape.y};
      block.current = rank;
      has_run = true;
      swapcontext(&block.scheduler, &block.fibers[rank]);
    }
  }
  if (block.finished < size && !block.failure) block.failure = "threads wait at different barriers";
  matrix_counts.useful_warps += std::ssize(std::exchange(block.useful_warps, {}));
}

int launch(int device, Entry* entry, Triple blocks, Triple threads, void** arguments) {
  const unsigned size = threads.x * threads.y * threads.z;
  if (size == 0 || size > 1024 || threads.z > 64 || blocks.x * blocks.y * blocks.z == 0 ||
      blocks.y > 65535 || blocks.z > 65535)
    return kInvalidValue;
  block.machine = {{},
                   threads,
                   {},
                   blocks,
                   wait_for,
                   fail,
                   [](const void* address) { return find(address) != nullptr; },
                   execute,
                   {}};
  block.generation = generation_of(device);
  const long earlier_multiply_adds = matrix_counts.multiply_adds;
  block.entry = entry;
  block.arguments = arguments;
  block.failure = nullptr;
  for (std::size_t rank = std::size_t{blocks.x} * blocks.y * blocks.z;
       rank-- > 0 && !block.failure;) {
    const auto narrow = static_cast<unsigned>(rank);
    block.machine.block = {narrow % blocks.x, narrow / blocks.x % blocks.y,
                           narrow / blocks.x / blocks.y};
    run_block(size);
  }
  if (matrix_counts.multiply_adds > earlier_multiply_adds)
    matrix_counts.warps += long{blocks.x} * blocks.y * blocks.z * ((size + 31) / 32);
  return block.failure ? kLaunchFailed : 0;
}

const char* error_text(int status) {
  return status == kLaunchFailed && block.failure ? block.failure : "the double refuses";
}

using Moment = std::chrono::steady_clock::time_point;

// A binary is its length and a shared library.

struct Program {
  std::string source;
  std::string log = {};
  std::string binary = {};
  bool is_virtual = false;  ///< NVRTC then has PTX, and no cubin.
};

bool takes_architecture(Program& program, std::span<const char*> options) {
  const std::string_view last = options.back();
  if (!last.starts_with("--gpu-architecture=")) return true;
  program.is_virtual = last.find("compute_") != std::string_view::npos;
  return std::ranges::count(kArchitectures, std::atoi(&last[last.find('_') + 1])) > 0;
}

std::string contents(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

int compile(Program& program) {
  std::string folder = std::filesystem::temp_directory_path() / "double-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return kInvalidValue;
  std::ofstream(folder + "/kernel.cpp")
      << contents(std::filesystem::path(__FILE__).replace_filename("kernel_support.hpp"))
      << instructions::with_calls_for_asm(program.source)
      << "extern \"C\" void run_thread(Machine* m, void** a) { run_with(kernel_main, m, a); }\n";
  const int status = std::system(
      ("cd '" + folder +
       "' && g++ -std=c++20 -w -ffp-contract=off -fsanitize=alignment "
       "-fsanitize-undefined-trap-on-error -fPIC -shared kernel.cpp -o kernel.so 2> log")
          .c_str());
  program.log = contents(folder + "/log");
  const std::string image = contents(folder + "/kernel.so");
  const std::size_t size = image.size();
  program.binary = std::string(reinterpret_cast<const char*>(&size), sizeof size) + image;
  std::filesystem::remove_all(folder);
  return status == 0 ? 0 : kInvalidValue;
}

int load(void** module, const std::size_t* binary) {
  const int file = memfd_create("kernel", MFD_CLOEXEC);
  if (write(file, binary + 1, *binary) < 0) return kInvalidImage;
  *module = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
  return *module != nullptr ? 0 : kInvalidImage;
}

/// Column-major, as the BLAS defines it. `plain` is the library's number for no transposition.
template <class T>
int gemm(int device, int plain, int left_form, int right_form, long m, long n, long k, T alpha,
         const T* a, long lda, long a_stride, const T* b, long ldb, long b_stride, T beta, T* c,
         long ldc, long c_stride, long batches) {
  const bool a_turned = left_form == plain + 1;
  const bool b_turned = right_form == plain + 1;
  if ((!a_turned && left_form != plain) || (!b_turned && right_form != plain) ||
      lda < (a_turned ? k : m) || ldb < (b_turned ? n : k) || ldc < m || !is_on(device, a, 1) ||
      !is_on(device, b, 1))
    return kInvalidValue;
  for (; batches-- > 0; a += a_stride, b += b_stride, c += c_stride) {
    for (long j = 0; j < n; ++j) {
      for (long i = 0; i < m; ++i) {
        T sum{};
        for (long p = 0; p < k; ++p)
          sum += a[a_turned ? p + i * lda : i + p * lda] * b[b_turned ? j + p * ldb : p + j * ldb];
        c[i + j * ldc] = beta == T{} ? alpha * sum : alpha * sum + beta * c[i + j * ldc];
      }
    }
  }
  return 0;
}

}  // namespace

/// For tests: the row and column of element `i` in a lane's fragment of A, B or C, if it has one.
extern "C" int fragment_position(const char* name, int matrix, int lane, int i,
                                 instructions::Position* position) {
  const instructions::Mma* mma = instructions::mma_named(name);
  if (mma == nullptr || i >= mma->elements(matrix)) return 0;
  *position = mma->position(matrix, lane, i);
  return 1;
}

/// For tests: the counts since the last call.
extern "C" void take_matrix_counts(MatrixCounts* counts) {
  *counts = std::exchange(matrix_counts, {});
}

// Defines a function under CUDA's name and HIP's. `name` is the one in use.
#define ONE(function, parameters, ...)  \
  extern "C" int function parameters {  \
    const std::string name = #function; \
    return __VA_ARGS__;                 \
  }
#define BOTH(cuda, hip, parameters, ...) \
  ONE(cuda, parameters, __VA_ARGS__) ONE(hip, parameters, __VA_ARGS__)
#define SUCCEEDS(...) call(name, [&] { return __VA_ARGS__, 0; })
#define IF_ON_DEVICE(condition, ...) \
  on_device(name, [&](int device) { return (condition) ? (__VA_ARGS__, 0) : kInvalidValue; })

// clang-format off
BOTH(cuInit, hipInit, (unsigned), call(name, initialize))
ONE(cuDriverGetVersion, (int* version), SUCCEEDS(*version = 1000 * release_or(13) + 20))
ONE(hipRuntimeGetVersion, (int* version), SUCCEEDS(*version = 10'000'000 * release_or(7) + 200'000))
BOTH(cuDeviceGetCount, hipGetDeviceCount, (int* count), SUCCEEDS(*count = kDevices))
BOTH(cuDeviceGet, hipDeviceGet, (int* device, int number), SUCCEEDS(*device = number))
BOTH(cuDeviceGetName, hipDeviceGetName, (char* text, int room, int), SUCCEEDS(std::strncpy(text, "A double", room)))
BOTH(cuDeviceGetAttribute, hipDeviceGetAttribute, (int* value, int which, int device), SUCCEEDS(*value = attribute_of(device, which)))
BOTH(cuDeviceTotalMem_v2, hipDeviceTotalMem, (std::size_t* bytes, int), SUCCEEDS(*bytes = 1 << 30))
ONE(cuDevicePrimaryCtxRetain, (int** context, int device), SUCCEEDS(*context = &streams[device]))
extern "C" int cuCtxPushCurrent_v2(int* context) { return cuda_contexts.push_back(context - streams), 0; }
extern "C" int cuCtxPopCurrent_v2(void**) { return cuda_contexts.pop_back(), 0; }
extern "C" int hipGetDevice(int* device) { return *device = hip_device, 0; }
extern "C" int hipSetDevice(int device) { return hip_device = device, 0; }
extern "C" int hipGetLastError() { return std::exchange(last_hip_error, 0); }
extern "C" int cuGetErrorString(int status, const char** text) { return *text = error_text(status), 0; }
extern "C" const char* hipGetErrorString(int status) { return error_text(status); }
/// For tests: whether Levada has left the thread's device as it was.
extern "C" int is_untouched() { return cuda_contexts.empty() && hip_device == 0; }

BOTH(cuStreamCreate, hipStreamCreateWithFlags, (void** stream, unsigned), IF_ON_DEVICE(true, *stream = &streams[device]))
BOTH(cuStreamSynchronize, hipStreamSynchronize, (void*), IF_ON_DEVICE(device >= 0, void()))
BOTH(cuCtxSynchronize, hipDeviceSynchronize, (), IF_ON_DEVICE(device >= 0, void()))

// An event is the time at which it was recorded.
BOTH(cuEventCreate, hipEventCreateWithFlags, (Moment** event, unsigned), IF_ON_DEVICE(device >= 0, *event = new Moment))
BOTH(cuEventRecord, hipEventRecord, (Moment* event, void* stream), IF_ON_DEVICE(stream == &streams[device], *event = Moment::clock::now()))
BOTH(cuEventSynchronize, hipEventSynchronize, (Moment*), IF_ON_DEVICE(device >= 0, void()))
BOTH(cuEventElapsedTime, hipEventElapsedTime, (float* time, const Moment* from, const Moment* to),
     IF_ON_DEVICE(device >= 0, *time = std::chrono::duration<float, std::milli>(*to - *from).count()))
BOTH(cuEventDestroy_v2, hipEventDestroy, (Moment* event), IF_ON_DEVICE(device >= 0, delete event))

BOTH(cuMemAlloc_v2, hipMalloc, (char** memory, std::size_t bytes), on_device(name, [&](int device) {
  if (!variable("DOUBLE_BYTES").empty() && allocated_bytes + bytes > std::stoul(variable("DOUBLE_BYTES"))) return kOutOfMemory;
  *memory = static_cast<char*>(std::memset(std::aligned_alloc(256, (bytes + 255) / 256 * 256), 0xcd, bytes));
  allocations[*memory] = {bytes, device};
  allocated_bytes += bytes;
  return 0;
}))
BOTH(cuMemFree_v2, hipFree, (char* memory), IF_ON_DEVICE(is_on(device, memory, 0), allocated_bytes -= allocations.extract(memory).mapped().bytes, std::free(memory)))
BOTH(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, (void* to, const void* from, std::size_t bytes, void* stream),
     IF_ON_DEVICE(is_on(device, to, bytes) && !find(from) && stream == &streams[device], std::memcpy(to, from, bytes)))
BOTH(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, (void* to, const void* from, std::size_t bytes, void* stream),
     IF_ON_DEVICE(is_on(device, from, bytes) && !find(to) && stream == &streams[device], std::memcpy(to, from, bytes)))
BOTH(cuMemsetD8Async, hipMemsetD8Async, (void* to, unsigned char byte, std::size_t bytes, void* stream),
     IF_ON_DEVICE(is_on(device, to, bytes) && stream == &streams[device], std::memset(to, byte, bytes)))
BOTH(cuPointerGetAttribute, hipPointerGetAttribute, (int* home, int, const void* address),
     IF_ON_DEVICE(device >= 0 && find(address), *home = find(address)->device))

BOTH(cuModuleLoadData, hipModuleLoadData, (void** module, const std::size_t* binary), on_device(name, [&](int) { return load(module, binary); }))
BOTH(cuModuleUnload, hipModuleUnload, (void* module), IF_ON_DEVICE(device >= 0, dlclose(module)))
BOTH(cuModuleGetFunction, hipModuleGetFunction, (void** function, void* module, const char* wanted),
     IF_ON_DEVICE(device >= 0 && dlsym(module, wanted), *function = dlsym(module, "run_thread")))
BOTH(cuLaunchKernel, hipModuleLaunchKernel,
     (Entry* entry, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned, void* stream, void** arguments, void**),
     on_device(name, [&](int device) { return stream == &streams[device] ? launch(device, entry, {gx, gy, gz}, {bx, by, bz}, arguments) : kInvalidValue; }))

BOTH(nvrtcVersion, hiprtcVersion, (int* major, int* minor), SUCCEEDS(*major = *minor = 1))
BOTH(nvrtcCreateProgram, hiprtcCreateProgram, (Program** program, const char* source, const char*, int, void*, void*), SUCCEEDS(*program = new Program{source}))
BOTH(nvrtcCompileProgram, hiprtcCompileProgram, (Program* program, int count, const char** options),
     call(name, [&] { return takes_architecture(*program, {options, options + count}) ? compile(*program) : kInvalidValue; }))
ONE(nvrtcGetNumSupportedArchs, (int* count), SUCCEEDS(*count = kArchitectures.size()))
ONE(nvrtcGetSupportedArchs, (int* list), SUCCEEDS(std::ranges::copy(kArchitectures, list)))
BOTH(nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, (Program* program, std::size_t* size), SUCCEEDS(*size = program->log.size() + 1))
BOTH(nvrtcGetProgramLog, hiprtcGetProgramLog, (Program* program, char* log), SUCCEEDS(std::strcpy(log, program->log.c_str())))
BOTH(nvrtcGetCUBINSize, hiprtcGetCodeSize, (Program* program, std::size_t* size), SUCCEEDS(*size = program->is_virtual ? 0 : program->binary.size()))
BOTH(nvrtcGetCUBIN, hiprtcGetCode, (Program* program, char* binary), SUCCEEDS(program->binary.copy(binary, std::string::npos)))
ONE(nvrtcGetPTXSize, (Program* program, std::size_t* size), SUCCEEDS(*size = program->binary.size()))
ONE(nvrtcGetPTX, (Program* program, char* binary), SUCCEEDS(program->binary.copy(binary, std::string::npos)))
BOTH(nvrtcDestroyProgram, hiprtcDestroyProgram, (Program** program), SUCCEEDS(delete *program))

// A handle is the stream that it has been given.
BOTH(cublasCreate_v2, rocblas_create_handle, (void*** handle), IF_ON_DEVICE(device >= 0, *handle = new void*()))
BOTH(cublasSetAtomicsMode, rocblas_set_atomics_mode, (void**, int are_allowed), IF_ON_DEVICE(device >= 0 && are_allowed == 0, void()))
BOTH(cublasSetStream_v2, rocblas_set_stream, (void** handle, void* stream), SUCCEEDS(*handle = stream))
BOTH(cublasDdot_v2, rocblas_ddot, (void** handle, int n, const double* x, int x_step, const double* y, int y_step, double* sum),
     on_device(name, [&](int device) {
       return *handle == &streams[device] ? gemm(device, 0, 0, 1, 1, 1, n, 1.0, x, x_step, 0, y, y_step, 0, 0.0, sum, 1, 0, 1) : kInvalidValue;
     }))
#define GEMM(cuda, hip, T)                                                                              \
  BOTH(cuda, hip, (void** handle, int left, int right, int m, int n, int k, const T* alpha, const T* a, int lda, long long a_stride, \
                   const T* b, int ldb, long long b_stride, const T* beta, T* c, int ldc, long long c_stride, int batches), \
       on_device(name, [&](int device) {                                                                \
         if (*handle != &streams[device] || !is_on(device, c, 1)) return kInvalidValue;                 \
         return gemm<T>(device, name.starts_with("cu") ? 0 : 111, left, right, m, n, k, *alpha, a, lda, a_stride, b, ldb, b_stride, \
                        *beta, c, ldc, c_stride, batches);                                              \
       }))
GEMM(cublasSgemmStridedBatched, rocblas_sgemm_strided_batched, float)
GEMM(cublasDgemmStridedBatched, rocblas_dgemm_strided_batched, double)
GEMM(cublasCgemmStridedBatched, rocblas_cgemm_strided_batched, std::complex<float>)
GEMM(cublasZgemmStridedBatched, rocblas_zgemm_strided_batched, std::complex<double>)
// clang-format on
