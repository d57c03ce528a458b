// Wraps the OpenCL loader that REAL_OPENCL names. As NVIDIA's and AMD's drivers do, it finds room
// for a buffer only when a command first uses it, and has LAZY_BYTES in all.
#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <map>
#include <string_view>

#include "runtime/device/opencl_api.hpp"

namespace {

using Buffer = std::uintptr_t;
using levada::runtime::device::opencl::kAllocationFailure;

struct Size {
  std::size_t wanted, taken;
};
std::map<Buffer, Size> sizes;

void* real(const char* name) { return dlsym(dlopen(std::getenv("REAL_OPENCL"), RTLD_LAZY), name); }

template <class Result, class... Arguments>
Result forward(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(real(name))(arguments...);
}

bool finds_room(Buffer buffer) {
  std::size_t total = sizes.at(buffer).wanted;
  for (const auto& [other, size] : sizes) total += other == buffer ? 0 : size.taken;
  if (total > std::strtoul(std::getenv("LAZY_BYTES"), nullptr, 10)) return false;
  sizes.at(buffer).taken = sizes.at(buffer).wanted;
  return true;
}

Buffer create(void* context, std::uint64_t flags, std::size_t bytes, void* host, int* status) {
  const auto buffer = forward<Buffer>("clCreateBuffer", context, flags, bytes, host, status);
  sizes[buffer] = {bytes, 0};
  return buffer;
}

int release(Buffer buffer) {
  sizes.erase(buffer);
  return forward<int>("clReleaseMemObject", buffer);
}

int migrate(void* queue, unsigned count, const Buffer* buffers, std::uint64_t flags,
            unsigned awaited, const void* events, void* event) {
  if (!finds_room(*buffers)) return kAllocationFailure;
  return forward<int>("clEnqueueMigrateMemObjects", queue, count, buffers, flags, awaited, events,
                      event);
}

int write(void* queue, Buffer buffer, unsigned blocks, std::size_t offset, std::size_t bytes,
          const void* host, unsigned awaited, const void* events, void* event) {
  if (!finds_room(buffer)) return kAllocationFailure;
  return forward<int>("clEnqueueWriteBuffer", queue, buffer, blocks, offset, bytes, host, awaited,
                      events, event);
}

void* function_named(std::string_view name) {
  if (name == "clCreateBuffer") return reinterpret_cast<void*>(create);
  if (name == "clReleaseMemObject") return reinterpret_cast<void*>(release);
  if (name == "clEnqueueMigrateMemObjects") return reinterpret_cast<void*>(migrate);
  if (name == "clEnqueueWriteBuffer") return reinterpret_cast<void*>(write);
  return real(name.data());
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define EXPORT(name, result, parameters)                          \
  using name##_type = result parameters;                          \
  extern "C" name##_type* find_##name() {                         \
    return reinterpret_cast<name##_type*>(function_named(#name)); \
  }                                                               \
  extern "C" [[gnu::ifunc("find_" #name)]] name##_type name;
// NOLINTEND(bugprone-macro-parentheses)
LEVADA_OPENCL_FUNCTIONS(EXPORT)
