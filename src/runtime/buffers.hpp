#pragma once

#include <cstddef>

#include "runtime/abi.h"

namespace levada::runtime {

/// See `levada_runtime`. Released memory is kept for reuse: small buffers by the releasing thread,
/// and the others in one pool.
levada_owner allocate(long bytes, int holds_references) noexcept;
void retain(levada_owner owner) noexcept;
void release(levada_owner owner) noexcept;

constexpr levada_owner input_owner(std::size_t array) { return 2 * array + 1; }
constexpr bool is_input(levada_owner owner) { return owner % 2 == 1; }
constexpr std::size_t input_number(levada_owner owner) { return owner / 2; }
constexpr bool is_buffer(levada_owner owner) { return owner != 0 && !is_input(owner); }

inline char* buffer_data(levada_owner buffer) { return reinterpret_cast<char*>(buffer); }
/// The size that was asked for.
long buffer_bytes(levada_owner buffer);

bool holds_references(levada_owner buffer);

/// Something that a buffer owns, and that goes with its last release.
class Attachment {
 public:
  virtual ~Attachment() = default;
};
Attachment*& attachment_of(levada_owner buffer);

/// How many buffers are in use. Exact only while no other thread allocates or releases.
long live_buffers();

}  // namespace levada::runtime
