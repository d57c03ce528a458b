#include "runtime/kernels/tiles.hpp"

namespace levada::runtime::kernels {
namespace {

struct Portable {
  static constexpr int kVectorBytes = 16;
  static constexpr int kRegisters = 16;
  using Bits [[gnu::vector_size(kVectorBytes)]] = int;

  struct Part {
    explicit Part(unsigned long count) : bytes(count) {}
    Bits load(const void* from) const {
      Bits bits{};
      if (bytes == sizeof bits) {
        __builtin_memcpy(&bits, from, sizeof bits);
        return bits;
      }
      const auto word = [&](unsigned long offset) {
        int value = 0;
        if (offset < bytes) __builtin_memcpy(&value, static_cast<const char*>(from) + offset, 4);
        return value;
      };
      return Bits{word(0), word(4), word(8), 0};
    }
    void store(void* to, Bits bits) const { __builtin_memcpy(to, &bits, bytes); }

    unsigned long bytes;
  };
};

}  // namespace

constinit const Routines kPortable = kRoutinesFor<Portable>;

}  // namespace levada::runtime::kernels
