#include "full_runtime/stage.hpp"

#include <fmt/core.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "runtime/buffers.hpp"
#include "support/files.hpp"

namespace levada::full_runtime {
namespace {

using runtime::device::Strided;

constexpr std::size_t kPage = 4096;  // No system has smaller ones.
constexpr std::size_t kAlignment = 64;
// docs/native-tools.md has this limit.
constexpr std::size_t kMostUnreadableBytes = 64 << 20;

Strided strided(const driver::NestArray& array, const levada_cell* cells) {
  Strided made{static_cast<char*>(cells->reference.address), array.item_bytes, {}, {}};
  long span = array.item_bytes;
  bool overflows = false;
  for (std::size_t axis = 0; axis < array.rank; ++axis) {
    const long extent = made.shape.emplace_back(std::max(cells[1 + axis].integer, 0L));
    long& stride = made.byte_strides.emplace_back(0);
    long reach = 0;
    if (extent <= 1) continue;
    overflows |=
        __builtin_mul_overflow(cells[1 + array.rank + axis].integer, array.item_bytes, &stride) ||
        __builtin_mul_overflow(stride < 0 ? 1 - extent : extent - 1, stride, &reach) ||
        __builtin_add_overflow(span, reach, &span);
  }
  if (overflows && std::ranges::count(made.shape, 0) == 0)
    throw Refusal("the bounds of its subscripts are too wide for any memory");
  return made;
}

/// Whether a whole page may lie between two of its elements.
bool has_wide_gaps(const Strided& array) {
  std::vector<std::pair<long, long>> axes;
  axes.reserve(array.shape.size());
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis)
    axes.emplace_back(std::abs(array.byte_strides[axis]), array.shape[axis]);
  std::ranges::sort(axes);
  long covered = array.item_bytes;
  for (const auto& [stride, extent] : axes) {
    if (stride - covered >= static_cast<long>(kPage)) return true;
    covered += stride * (extent - 1);
  }
  return false;
}

/// The system does the reading, and so no fault is raised.
void copy_what_is_readable(std::span<char> from, char* to) {
  std::size_t unreadable = 0;
  for (std::size_t done = 0; done < from.size();) {
    const iovec target{to + done, from.size() - done};
    const iovec source{from.data() + done, from.size() - done};
    ssize_t count = process_vm_readv(getpid(), &target, 1, &source, 1, 0);
    if (count < 0 && errno != EFAULT) throw SystemRefusal("examine", "its arrays", errno);
    if (count <= 0) {
      // Some systems copy either all or nothing.
      const std::size_t rest = std::min(
          source.iov_len, kPage - reinterpret_cast<std::uintptr_t>(source.iov_base) % kPage);
      const iovec page{source.iov_base, rest};
      if (process_vm_readv(getpid(), &target, 1, &page, 1, 0) <= 0) {
        std::memset(target.iov_base, 0, rest);
        unreadable += rest;
      }
      count = static_cast<ssize_t>(rest);
    }
    if (unreadable > kMostUnreadableBytes) {
      throw Refusal(fmt::format("more than {} MiB within the bounds of an array cannot be read",
                                kMostUnreadableBytes >> 20U));
    }
    done += count;
  }
}

template <std::size_t kBytes>
void write_changes(char* to, const char* from, const char* before, long count, long stride) {
  for (long at = 0; count-- > 0; at += stride) {
    if (before == nullptr || std::memcmp(from + at, before + at, kBytes) != 0)
      std::memcpy(to + at, from + at, kBytes);
  }
}

void write_row(char* to, const char* from, const char* before, long count, long stride,
               long item_bytes) {
  if (before == nullptr && stride == item_bytes) return void(std::memcpy(to, from, count * stride));
  const auto write = item_bytes == 1   ? write_changes<1>
                     : item_bytes == 2 ? write_changes<2>
                     : item_bytes == 4 ? write_changes<4>
                     : item_bytes == 8 ? write_changes<8>
                                       : write_changes<16>;
  write(to, from, before, count, stride);
}

void write_elements(const Strided& array, const char* copy, const char* before, std::size_t axis,
                    long offset) {
  const long count = array.shape.empty() ? 1 : array.shape[axis];
  const long stride = array.shape.empty() ? 0 : array.byte_strides[axis];
  if (axis + 1 >= array.shape.size()) {
    return write_row(array.first + offset, copy + offset, before ? before + offset : nullptr, count,
                     stride, array.item_bytes);
  }
  for (long step = 0; step < count; ++step)
    write_elements(array, copy, before, axis + 1, offset + step * stride);
}

}  // namespace

Stage::Stage(const driver::NestManifest& nest, const levada_cell* arguments,
             const Choice& is_copied)
    : arguments_(arguments, arguments + nest.argument_cells) {
  for (const driver::NestArray& facts : nest.arrays) {
    Strided original = strided(facts, arguments + facts.cell);
    if (std::ranges::count(original.shape, 0) > 0) continue;
    const bool may_have_holes = facts.reach == ir::Reach::AsWritten || has_wide_gaps(original);
    if (is_copied(facts, may_have_holes))
      arrays_.push_back({&facts, std::move(original), may_have_holes});
  }
  // The fields of an array of structs share one copy.
  std::ranges::sort(arrays_, {}, [](const Array& array) { return array.original.span().data(); });
  for (auto first = arrays_.begin(), next = first; first != arrays_.end(); first = next) {
    char* const begin = first->original.span().data();
    char* end = begin + 1;
    for (; next != arrays_.end() && next->original.span().data() < end; ++next)
      end = std::max(end, std::to_address(next->original.span().end()));
    copy_together({first, next}, {begin, end});
  }
}

void Stage::copy_together(std::span<Array> arrays, std::span<char> span) {
  char* const copy = new_buffer(span);
  if (std::ranges::any_of(arrays, &Array::may_have_holes)) {
    copy_what_is_readable(span, copy);
  } else {
    std::memcpy(copy, span.data(), span.size());
  }
  const char* before = nullptr;
  for (Array& array : arrays) {
    const std::ptrdiff_t offset = array.original.first - span.data();
    array.copy = copy + offset;
    arguments_[array.facts->cell].reference.address = copy + offset;
    if (!array.facts->is_written || array.facts->reach == ir::Reach::Whole) continue;
    if (before == nullptr)
      before = static_cast<char*>(std::memcpy(new_buffer(span), copy, span.size()));
    array.before = before + offset;
  }
}

char* Stage::new_buffer(std::span<char> like) {
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(like.data()) % kAlignment;
  const auto most = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / 2;
  const levada_owner owner =
      like.size() <= most ? runtime::allocate(static_cast<long>(lead + like.size()), 0) : 0;
  if (owner == 0) throw Refusal("there is too little memory for a copy of its arrays");
  buffers_.emplace_back(runtime::buffer_data(owner), [owner](char*) { runtime::release(owner); });
  return buffers_.back().get() + lead;
}

void Stage::write_back() const {
  for (const Array& array : arrays_) {
    if (array.facts->is_written) write_elements(array.original, array.copy, array.before, 0, 0);
  }
}

}  // namespace levada::full_runtime
