// The PTX instructions that kernels spell out, for vendor_double.cpp. The layouts are those of the
// PTX manual's sections "Matrix Fragments for mma...". doubled_sparse.py holds them against
// CUTLASS's.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernel_support.hpp"

namespace instructions {

constexpr int kLanes = 32;

struct Position {
  int row, column;
};
/// Where element `i` of a thread's fragment lies in the matrix. A thread is `member` of `group`.
using Layout = Position (*)(int group, int member, int i);

enum class Input : std::uint8_t { F16, Tf32, F64 };

struct Mma {
  std::string_view name;
  int least_generation;
  Input input;
  int m, k;
  std::array<Layout, 3> layouts;  ///< Of A, of B, and of C and D.

  int elements(int matrix) const { return std::array{m * k, k * 8, m * 8}[matrix] / kLanes; }
  Position position(int matrix, int lane, int i) const {
    return layouts[matrix](lane >> 2, lane % 4, i);
  }
};

inline Position of_sums(int group, int member, int i) {
  return {i < 2 ? group : group + 8, member * 2 + (i & 1)};
}
inline Position of_wide_a(int group, int member, int i) {
  return {i % 2 == 0 ? group : group + 8, i < 2 ? member : member + 4};
}
inline Position of_wide_b(int group, int member, int i) { return {member + 4 * i, group}; }
inline Position of_half_a(int group, int member, int i) {
  return {i % 4 < 2 ? group : group + 8, member * 2 + (i & 1) + (i < 4 ? 0 : 8)};
}
inline Position of_half_b(int group, int member, int i) {
  return {member * 2 + (i & 1) + (i < 2 ? 0 : 8), group};
}

// clang-format off
inline constexpr Mma kMmas[] = {
    {"mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64", 80, Input::F64, 8, 4, {of_wide_a, of_wide_b, of_sums}},
    {"mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64", 90, Input::F64, 16, 4, {of_wide_a, of_wide_b, of_sums}},
    {"mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", 80, Input::Tf32, 16, 8, {of_wide_a, of_wide_b, of_sums}},
    {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", 80, Input::F16, 16, 16, {of_half_a, of_half_b, of_sums}}};
// clang-format on

inline const Mma* mma_named(std::string_view name) {
  for (const Mma& mma : kMmas) {
    if (mma.name == name) return &mma;
  }
  return nullptr;
}

template <class T>
T& value_of(const Operand& operand) {
  return *static_cast<T*>(operand.place);
}

inline float from_half(unsigned bits) {
  const int exponent = bits >> 10 & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  const float size = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                     : exponent == 0 ? std::ldexp(fraction, -24)
                                     : std::ldexp(1024 + fraction, exponent - 25);
  return (bits & 0x8000) != 0 ? -size : size;
}

constexpr unsigned kTf32Bits = 0xffffe000;

/// To the nearest, with ties away from zero.
inline unsigned to_tf32(float value) {
  return std::isnan(value) ? 0x7fffe000 : (std::bit_cast<unsigned>(value) + 0x1000) & kTf32Bits;
}

/// The text of an `mma`: which one it is, and the operands' numbers for A, B, C and D.
struct Statement {
  const Mma* mma;
  std::array<std::vector<int>, 4> operands;

  explicit Statement(std::string_view text) : mma(mma_named(text.substr(0, text.find(' ')))) {
    std::size_t list = 2;  // D is written first
    for (std::size_t at = 0; at < text.size(); ++at) {
      if (text[at] == '{') list = (list + 1) % 4;
      if (text[at] == '%') operands[list].push_back(std::atoi(&text[at + 1]));
    }
  }

  /// Whether each fragment has as many registers as it should, of the right kind.
  bool fits(const Operand* given) const {
    for (int list = 0; list < 4; ++list) {
      const bool is_factor = list < 2;
      const int per_register = is_factor && mma->input == Input::F16 ? 2 : 1;
      const char kind = mma->input == Input::F64 ? 'd' : is_factor ? 'r' : 'f';
      if (std::ssize(operands[list]) * per_register != mma->elements(std::min(list, 2)))
        return false;
      for (const int number : operands[list]) {
        const std::string_view constraint = given[number].constraint;
        if (constraint.back() != kind || (!is_factor && constraint.front() != '+')) return false;
      }
    }
    return true;
  }

  double read(const Operand* given, int matrix, int i) const {
    const std::vector<int>& numbers = operands[matrix];
    if (mma->input == Input::F64) return value_of<double>(given[numbers[i]]);
    if (matrix == 2) return value_of<float>(given[numbers[i]]);
    if (mma->input == Input::Tf32)
      return std::bit_cast<float>(value_of<unsigned>(given[numbers[i]]) & kTf32Bits);
    return from_half(value_of<unsigned>(given[numbers[i / 2]]) >> i % 2 * 16 & 0xffff);
  }

  /// Runs it for a warp. Gives the number of multiply-adds in which neither factor was zero.
  long run(std::span<const Operand* const, kLanes> warp) const {
    double matrices[3][16][16];
    for (int matrix = 0; matrix < 3; ++matrix) {
      for (int lane = 0; lane < kLanes; ++lane) {
        for (int i = 0; i < mma->elements(matrix); ++i) {
          const auto [row, column] = mma->position(matrix, lane, i);
          matrices[matrix][row][column] = read(warp[lane], matrix, i);
        }
      }
    }
    const auto& [a, b, c] = matrices;
    long useful = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int i = 0; i < mma->elements(2); ++i) {
        const auto [row, column] = mma->position(2, lane, i);
        double sum = c[row][column];
        for (int k = 0; k < mma->k; ++k) {
          sum += a[row][k] * b[k][column];
          useful += a[row][k] != 0 && b[k][column] != 0;
        }
        const Operand& result = warp[lane][operands[3][i]];
        if (mma->input == Input::F64) {
          value_of<double>(result) = sum;
        } else {
          value_of<float>(result) = static_cast<float>(sum);
        }
      }
    }
    return useful;
  }
};

/// Turns each `asm("text" : "=r"(a) : "f"(b));` into `ptx("text" , "=r"_bound(a) , "f"_bound(b));`,
/// so that the double runs a kernel's own instruction on the kernel's own operands.
inline std::string with_calls_for_asm(std::string source) {
  for (const std::string_view keyword : {"asm volatile(\"", "asm(\""}) {
    for (std::size_t at = 0; (at = source.find(keyword, at)) != std::string::npos;) {
      source.replace(at, keyword.size(), "ptx(\"");
      for (at = source.find('"', at + 5) + 1; source[at] != ';'; ++at) {
        if (source[at] == ':') source[at] = ',';
        if (source.compare(at, 2, "\"(") == 0) source.insert(at + 1, "_bound");
      }
    }
  }
  return source;
}

}  // namespace instructions
