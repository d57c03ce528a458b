#if defined(__x86_64__)

#include <immintrin.h>

#include "runtime/kernels/tiles.hpp"

namespace levada::runtime::kernels {
namespace {

struct Avx512 {
  static constexpr int kVectorBytes = 64;
  static constexpr int kRegisters = 32;
  using Bits = __m512i;

  struct Part {
    explicit Part(unsigned long bytes) : mask((1U << bytes / 4) - 1) {}
    Bits load(const void* from) const { return _mm512_maskz_loadu_epi32(mask, from); }
    void store(void* to, Bits bits) const { _mm512_mask_storeu_epi32(to, mask, bits); }

    __mmask16 mask;
  };
};

}  // namespace

constinit const Routines kAvx512 = kRoutinesFor<Avx512>;

}  // namespace levada::runtime::kernels

#endif
