#include "runtime/bit_generators.hpp"

#include <array>
#include <bit>
#include <new>
#include <optional>
#include <random>
#include <span>
#include <utility>

namespace levada::runtime {
namespace {

/// The layout of `bitgen_t` in numpy/random/bitgen.h.
template <class Engine>
struct BitGenerator {
  void* state = &engine;
  std::uint64_t (*next_uint64)(void*) = [](void* self) { return of(self).next_uint64(); };
  std::uint32_t (*next_uint32)(void*) = [](void* self) { return of(self).next_uint32(); };
  double (*next_double)(void*) = [](void* self) { return of(self).next_double(); };
  std::uint64_t (*next_raw)(void*) = nullptr;  // no distribution calls it
  Engine engine;

  explicit BitGenerator(const Engine& seeded) : engine(seeded) {}
  static Engine& of(void* self) { return *static_cast<Engine*>(self); }
};

/// O'Neill's seed_seq_fe with a pool of four words, which is NumPy's `SeedSequence`.
std::array<std::uint64_t, 4> spread(std::span<const std::uint32_t> entropy) {
  const auto hasher = [](std::uint32_t key, std::uint32_t multiplier) {
    return [key, multiplier](std::uint32_t word) mutable {
      word = (word ^ key) * (key * multiplier);
      key *= multiplier;
      return word ^ (word >> 16U);
    };
  };
  auto absorb = hasher(0x43b0d7e5, 0x931e8875);
  const auto mix_in = [&](std::uint32_t& target, std::uint32_t word) {
    target = 0xca01f9ddU * target - 0x4973f715U * absorb(word);
    target ^= target >> 16U;
  };
  std::array<std::uint32_t, 4> pool{};
  for (std::size_t k = 0; k < pool.size(); ++k)
    pool[k] = absorb(k < entropy.size() ? entropy[k] : 0);
  for (const std::uint32_t& source : pool) {
    for (std::uint32_t& target : pool) {
      if (&source != &target) mix_in(target, source);
    }
  }
  for (std::size_t k = pool.size(); k < entropy.size(); ++k) {
    for (std::uint32_t& target : pool) mix_in(target, entropy[k]);
  }
  auto squeeze = hasher(0x8b51f9dd, 0x58f38ded);
  std::array<std::uint64_t, 4> state{};
  for (std::size_t k = 0; k < 8; ++k)
    state[k / 2] |= std::uint64_t{squeeze(pool[k % 4])} << (k % 2 * 32);
  return state;
}

/// PCG XSL-RR 128/64.
class Pcg64 {
 public:
  explicit Pcg64(const std::array<std::uint64_t, 4>& seed)
      : increment_(wide(seed[2], seed[3]) << 1U | 1U) {
    step();
    state_ += wide(seed[0], seed[1]);
    step();
  }

  std::uint64_t next_uint64() {
    step();
    const auto high = static_cast<std::uint64_t>(state_ >> 64U);
    return std::rotr(high ^ static_cast<std::uint64_t>(state_), static_cast<int>(high >> 58U));
  }
  std::uint32_t next_uint32() {
    if (const auto spare = std::exchange(spare_, std::nullopt)) return *spare;
    const std::uint64_t both = next_uint64();
    spare_ = static_cast<std::uint32_t>(both >> 32U);
    return static_cast<std::uint32_t>(both);
  }
  double next_double() { return static_cast<double>(next_uint64() >> 11U) * 0x1p-53; }

 private:
  static __uint128_t wide(std::uint64_t high, std::uint64_t low) {
    return __uint128_t{high} << 64U | low;
  }
  void step() { state_ = state_ * wide(2549297995355413924U, 4865540595714422341U) + increment_; }

  __uint128_t state_ = 0;
  __uint128_t increment_;
  std::optional<std::uint32_t> spare_;
};

struct MersenneTwister {
  std::mt19937 words;

  std::uint32_t next_uint32() { return static_cast<std::uint32_t>(words()); }
  std::uint64_t next_uint64() {
    const std::uint64_t high = next_uint32();
    return high << 32U | next_uint32();
  }
  double next_double() {
    const std::uint64_t high = next_uint32() >> 5U;
    return static_cast<double>(high << 26U | next_uint32() >> 6U) * 0x1p-53;
  }
};

static_assert(sizeof(BitGenerator<Pcg64>) <= kPcg64Bytes);
static_assert(sizeof(BitGenerator<MersenneTwister>) <= kMersenneTwisterBytes);

}  // namespace

void make_pcg64(void* memory, const std::uint32_t* words, long count) {
  std::array<std::uint32_t, 4> fresh{};
  std::span entropy(words, static_cast<std::size_t>(count));
  if (entropy.empty()) {
    std::random_device system;
    for (std::uint32_t& word : fresh) word = system();
    entropy = fresh;
  }
  new (memory) BitGenerator(Pcg64(spread(entropy)));
}

void make_mersenne_twister(void* memory, long seed) {
  const auto word = seed < 0 ? std::random_device()() : static_cast<std::uint32_t>(seed);
  new (memory) BitGenerator(MersenneTwister{std::mt19937(word)});
}

}  // namespace levada::runtime
