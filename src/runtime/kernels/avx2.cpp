#if defined(__x86_64__)

#include <immintrin.h>

#include "runtime/kernels/tiles.hpp"

namespace levada::runtime::kernels {
namespace {

struct Avx2 {
  static constexpr int kVectorBytes = 32;
  static constexpr int kRegisters = 16;
  using Bits = __m256i;

  struct Part {
    explicit Part(unsigned long bytes)
        : is_whole(bytes == kVectorBytes),
          mask(_mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(bytes)),
                                  _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28))) {}
    Bits load(const void* from) const {
      if (is_whole) return _mm256_loadu_si256(static_cast<const Bits*>(from));
      return _mm256_maskload_epi32(static_cast<const int*>(from), mask);
    }
    void store(void* to, Bits bits) const {
      if (is_whole) return _mm256_storeu_si256(static_cast<Bits*>(to), bits);
      _mm256_maskstore_epi32(static_cast<int*>(to), mask, bits);
    }

    bool is_whole;  ///< A mask takes the last register, and AMD stores slowly under one.
    Bits mask;
  };
};

}  // namespace

constinit const Routines kAvx2 = kRoutinesFor<Avx2>;

}  // namespace levada::runtime::kernels

#endif
