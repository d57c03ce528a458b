#pragma once

#include <cstddef>
#include <cstdint>

// NumPy's two usual bit generators, for streams that compiled code makes itself. Each is built in
// place, and starts with the table of functions that NumPy's distributions take (`bitgen_t`).
namespace levada::runtime {

inline constexpr std::size_t kPcg64Bytes = 96;
inline constexpr std::size_t kMersenneTwisterBytes = 5056;

/// As `numpy.random.PCG64(seed)`, where `words` are the seed's 32-bit digits, lowest first. With no
/// words the seed comes from the system.
void make_pcg64(void* memory, const std::uint32_t* words, long count);

/// As the bit generator of `numpy.random.RandomState(seed)`. A negative seed asks the system.
void make_mersenne_twister(void* memory, long seed);

}  // namespace levada::runtime
