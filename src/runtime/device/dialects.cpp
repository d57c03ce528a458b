#include "runtime/device/dialects.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace levada::runtime::device {
namespace {

struct Entry {
  std::string_view name;
  std::string_view title;
  int warp_threads;
  std::array<std::string_view, 2> spellings;
};

constexpr std::string_view kCudaAndHip =
    R"(#define LV_KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define LV_FUNCTION __device__
#define LV_GLOBAL
#define LV_LOCAL
#define LV_SHARED __shared__
#define LV_RESTRICT __restrict__
#define LV_AXIS(of, axis) (axis == 0 ? of.x : axis == 1 ? of.y : of.z)
#define LV_THREAD(axis) ((int)LV_AXIS(threadIdx, axis))
#define LV_THREADS(axis) ((int)LV_AXIS(blockDim, axis))
#define LV_GROUP(axis) ((long)LV_AXIS(blockIdx, axis))
#define LV_GROUPS(axis) ((long)LV_AXIS(gridDim, axis))
#define LV_BARRIER __syncthreads()
#define LV_SINGLE(name) name##f
#define LV_AS_DOUBLE(bits) __longlong_as_double(bits)
#define LV_AS_FLOAT(bits) __int_as_float(bits)
#define LV_HIGH_PRODUCT(a, b) ((long)__mul64hi(a, b))
#define LV_LEADING_ZEROS(a) __clzll(a)
#define LV_SWAP_IF_32(place, old, next) atomicCAS((unsigned*)(place), old, next)
#define LV_SWAP_IF_64(place, old, next) atomicCAS((unsigned long long*)(place), old, next)
#define LV_ADD_32(place, value) atomicAdd((unsigned*)(place), (unsigned)(value))
#define LV_ADD_64(place, value) atomicAdd((unsigned long long*)(place), (unsigned long long)(value))
#define LV_ADD_FLOAT(place, value) atomicAdd(place, value)
#define LV_LOWER(place, value) atomicMin((unsigned long long*)(place), (unsigned long long)(value))
#define _Bool bool
)";

constexpr std::string_view kCuda = R"(#define LV_ALIGNED(bytes) __align__(bytes)
#define LV_PART(width) ((width) < 32 ? (width) : 32)
#define LV_MASK(width) (0xffffffffU >> (32 - LV_PART(width)) << (LV_RANK & 31 & -LV_PART(width)))
#define LV_SHUFFLE(type, word, from, width) __shfl_sync(LV_MASK(width), (type)(word), from, LV_PART(width))
#define LV_SYNC_WARP(width) __syncwarp(LV_MASK(width))
)";

// A wavefront of 64 threads serves as two warps.
constexpr std::string_view kHip = R"(#define LV_ALIGNED(bytes) __attribute__((aligned(bytes)))
#define LV_SHUFFLE(type, word, from, width) __shfl((type)(word), from, (width) < 32 ? (width) : 32)
#define LV_SYNC_WARP(width) (__threadfence_block(), __builtin_amdgcn_wave_barrier(), __threadfence_block())
)";

// OpenCL C 1.2 has no subgroups, so a team is one thread or a whole block.
constexpr std::string_view kOpenCl = R"(#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#define LV_KERNEL(threads) __kernel void
#define LV_FUNCTION
#define LV_GLOBAL __global
#define LV_LOCAL __local
#define LV_SHARED __local
#define LV_RESTRICT restrict
#define LV_ALIGNED(bytes) __attribute__((aligned(bytes)))
#define LV_THREAD(axis) ((int)get_local_id(axis))
#define LV_THREADS(axis) ((int)get_local_size(axis))
#define LV_GROUP(axis) ((long)get_group_id(axis))
#define LV_GROUPS(axis) ((long)get_num_groups(axis))
#define LV_BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define LV_SHUFFLE(type, word, from, width) (word)
#define LV_SYNC_WARP(width) (void)0
#define LV_SINGLE(name) name
#define LV_AS_DOUBLE(bits) as_double(bits)
#define LV_AS_FLOAT(bits) as_float(bits)
#define LV_HIGH_PRODUCT(a, b) mul_hi(a, b)
#define LV_LEADING_ZEROS(a) (int)clz(a)
#define LV_SWAP_IF_32(place, old, next) atomic_cmpxchg((volatile __global unsigned*)(place), old, next)
#define LV_SWAP_IF_64(place, old, next) atom_cmpxchg((volatile __global unsigned long*)(place), old, next)
#define LV_ADD_32(place, value) atomic_add((volatile __global unsigned*)(place), (unsigned)(value))
#define LV_ADD_64(place, value) atom_add((volatile __global unsigned long*)(place), (unsigned long)(value))
#define LV_LOWER(place, value) atom_min((volatile __global unsigned long*)(place), (unsigned long)(value))
)";

constexpr std::array<Entry, 3> kDialects{{
    {"cuda", "CUDA", 32, {kCudaAndHip, kCuda}},
    {"hip", "HIP", 32, {kCudaAndHip, kHip}},
    {"opencl", "OpenCL", 1, {kOpenCl, ""}},
}};

// With teams, a block is LV_TEAM threads wide, and each row of it is one team.
constexpr std::string_view kCommon = R"(#if LV_TEAM == 1
#define LV_RANK ((LV_THREAD(2) * LV_THREADS(1) + LV_THREAD(1)) * LV_THREADS(0) + LV_THREAD(0))
#define LV_LANE 0
#define LV_TEAM_RANK LV_RANK
#define LV_ITEM(axis) (LV_GROUP(axis) * LV_THREADS(axis) + LV_THREAD(axis))
#define LV_ITEMS(axis) (LV_GROUPS(axis) * LV_THREADS(axis))
#define LV_SYNC_TEAM (void)0
#else
#define LV_RANK (LV_TEAM_RANK * LV_TEAM + LV_LANE)
#define LV_LANE LV_THREAD(0)
#define LV_TEAM_RANK (LV_TEAM == LV_BLOCK ? 0 : LV_THREAD(1))
#define LV_ITEM(axis) (axis == 0 ? LV_GROUP(0) * (LV_BLOCK / LV_TEAM) + LV_TEAM_RANK : LV_GROUP(axis))
#define LV_ITEMS(axis) (LV_GROUPS(axis) * (axis == 0 ? LV_BLOCK / LV_TEAM : 1))
#if LV_TEAM > LV_WARP
#define LV_SYNC_TEAM LV_BARRIER
#else
#define LV_SYNC_TEAM LV_SYNC_WARP(LV_TEAM)
#endif
#endif
#define LV_BLOCK_RANK ((LV_GROUP(2) * LV_GROUPS(1) + LV_GROUP(1)) * LV_GROUPS(0) + LV_GROUP(0))
#if LV_SHARED_SCRATCH
#define LV_SCRATCH LV_LOCAL
#else
#define LV_SCRATCH LV_GLOBAL
#endif
#define __builtin_inf() LV_AS_DOUBLE(0x7ff0000000000000L)
#define __builtin_inff() LV_AS_FLOAT(0x7f800000)
#define __builtin_nan(tag) LV_AS_DOUBLE(0x7ff8000000000000L)
#define __builtin_nanf(tag) LV_AS_FLOAT(0x7fc00000)
#define __builtin_ctzl(a) (63 - LV_LEADING_ZEROS((unsigned long)(a) & -(unsigned long)(a)))
)";

/// The C compilers' names for exact math functions, which the printer uses.
std::string builtins() {
  std::string text;
  const auto define = [&](std::string_view name, std::string_view parameters) {
    for (const std::string_view type : {"double", "float"}) {
      std::string arguments;
      for (const char letter : parameters)
        arguments += letter == ',' ? std::string(", ") : fmt::format("({})({})", type, letter);
      text += type == "float" ? fmt::format("#define __builtin_{0}f({1}) LV_SINGLE({0})({2})\n",
                                            name, parameters, arguments)
                              : fmt::format("#define __builtin_{0}({1}) {0}({2})\n", name,
                                            parameters, arguments);
    }
  };
  for (const char* name : {"fabs", "sqrt", "floor", "ceil", "trunc", "rint"}) define(name, "a");
  for (const char* name : {"copysign", "fmod"}) define(name, "a,b");
  define("fma", "a,b,c");
  return text;
}

const Entry& entry_of(Dialect dialect) { return kDialects.at(static_cast<std::size_t>(dialect)); }

}  // namespace

std::optional<Dialect> dialect_named(std::string_view name) {
  const auto* found = std::ranges::find(kDialects, name, &Entry::name);
  if (found == kDialects.end()) return std::nullopt;
  return static_cast<Dialect>(found - kDialects.begin());
}

std::string_view title(Dialect dialect) { return entry_of(dialect).title; }

int warp_threads(Dialect dialect) { return entry_of(dialect).warp_threads; }

std::string source_for(Dialect dialect, Shape shape, std::string_view kernel) {
  const Entry& entry = entry_of(dialect);
  return fmt::format(
      "#define LV_WARP {}\n#define LV_TEAM {}\n#define LV_BLOCK {}\n#define LV_SHARED_SCRATCH "
      "{}\n{}{}{}{}\n{}",
      entry.warp_threads, shape.team, shape.block, shape.shared_scratch, entry.spellings[0],
      entry.spellings[1], kCommon, builtins(), kernel);
}

std::vector<std::string> compiler_options(Dialect dialect) {
  if (dialect == Dialect::Cuda) return {"--std=c++17", "--fmad=false", "-w"};
  if (dialect == Dialect::Hip) return {"-std=c++17", "-O3", "-ffp-contract=off", "-w"};
  return {"-cl-std=CL1.2", "-w"};
}

}  // namespace levada::runtime::device
