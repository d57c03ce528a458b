#include "support/hash.hpp"

#include <fmt/core.h>
#include <xxhash.h>

namespace levada {

std::string digest(const std::vector<std::string_view>& parts) {
  std::vector<XXH128_hash_t> hashes;
  hashes.reserve(parts.size());
  for (const std::string_view part : parts)
    hashes.push_back(XXH3_128bits(part.data(), part.size()));
  const XXH128_hash_t whole = XXH3_128bits(hashes.data(), hashes.size() * sizeof(XXH128_hash_t));
  return fmt::format("{:016x}{:016x}", whole.high64, whole.low64);
}

}  // namespace levada
