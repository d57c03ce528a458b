// Comes before a CUDA or HIP kernel, so that a C++ compiler builds it for vendor_double.cpp.
#pragma once

#include <math.h>

#include <cstring>
#include <type_traits>
#include <utility>

struct Triple {
  unsigned x, y, z;
};

/// One of an `asm` statement's.
struct Operand {
  const char* constraint;
  void* place;
};

/// What the double tells a kernel about the thread that is running. Threads take turns, and one
/// gives way only when it has to wait.
struct Machine {
  Triple thread, threads, block, blocks;
  /// Waits for `count` threads from the one with rank `first`.
  void (*wait_for)(unsigned first, unsigned count);
  void (*fail)(const char* cause);
  bool (*is_device_memory)(const void* address);
  void (*execute)(const char* instruction, const Operand* operands);
  long long slots[1024];
};

#ifndef IS_THE_DOUBLE
static Machine* machine;

#define threadIdx machine->thread
#define blockDim machine->threads
#define blockIdx machine->block
#define gridDim machine->blocks
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

inline unsigned own_rank() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
inline void __syncthreads() { machine->wait_for(0, blockDim.x * blockDim.y * blockDim.z); }

inline void __syncwarp(unsigned mask) {
  if ((mask >> own_rank() % 32 & 1) == 0) machine->fail("a thread is not in its own mask");
  machine->wait_for(own_rank() / 32 * 32 + __builtin_ctz(mask), __builtin_popcount(mask));
}

inline long long __shfl(long long word, int from, int width) {
  const unsigned first = own_rank() / width * width;
  machine->slots[own_rank()] = word;
  machine->wait_for(first, width);
  word = machine->slots[first + from % width];
  machine->wait_for(first, width);
  return word;
}

inline long long __shfl_sync(unsigned mask, long long word, int from, int width) {
  __syncwarp(mask);
  if (__builtin_popcount(mask) != width) machine->fail("a shuffle's mask is not its group");
  return __shfl(word, from, width);
}

template <class T>
T __shfl_xor(T value, int distance) {
  long long word = 0;
  std::memcpy(&word, &value, sizeof value);
  word = __shfl(word, own_rank() % 32 ^ distance, 32);
  std::memcpy(&value, &word, sizeof value);
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  if (mask != ~0U) machine->fail("a shuffle's mask is not its warp");
  return __shfl_xor(value, distance);
}

// What `with_calls_for_asm` writes.
struct Constraint {
  const char* text;
  template <class T>
  Operand operator()(const T& value) const {
    return {text, const_cast<T*>(&value)};
  }
};
inline Constraint operator""_bound(const char* text, std::size_t) { return {text}; }
template <class... Operands>
void ptx(const char* instruction, Operands... operands) {
  const Operand all[] = {operands...};
  machine->execute(instruction, all);
}

// The threads of a team run in step on a wavefront.
#define __builtin_amdgcn_wave_barrier() machine->wait_for(own_rank() / LV_TEAM * LV_TEAM, LV_TEAM)
inline void __threadfence_block() {}

template <class T>
T atomicCAS(T* place, std::type_identity_t<T> old, std::type_identity_t<T> next) {
  return std::exchange(*place, *place == old ? next : *place);
}
template <class T>
T atomicAdd(T* place, T value) {
  return std::exchange(*place, *place + value);
}
template <class T>
T atomicMin(T* place, T value) {
  return std::exchange(*place, value < *place ? value : *place);
}
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline long long __mul64hi(long long a, long long b) { return static_cast<__int128>(a) * b >> 64; }
inline int __clzll(unsigned long long bits) { return bits == 0 ? 64 : __builtin_clzll(bits); }

template <class Parameter>
Parameter unpack(const void* argument) {
  const Parameter value = *static_cast<const Parameter*>(argument);
  if constexpr (std::is_pointer_v<Parameter>) {
    if (value != nullptr && !machine->is_device_memory(value))
      machine->fail("a pointer is not the device's");
  }
  return value;
}

template <class... Parameters>
void run_with(void (*kernel)(Parameters...), Machine* given, void** arguments) {
  machine = given;
  [&]<std::size_t... n>(std::index_sequence<n...>) { kernel(unpack<Parameters>(arguments[n])...); }
  (std::index_sequence_for<Parameters...>{});
}
#endif
