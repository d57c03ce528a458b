#include "runtime/native/reader.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "runtime/native/abi.h"

namespace levada::runtime::native {
namespace {

bool ends_at(const iovec& range, const void* address) {
  return static_cast<const char*>(range.iov_base) + range.iov_len == address;
}

}  // namespace

void Reader::copy(void* to, long from, long bytes) {
  void* source = reinterpret_cast<void*>(from);
  const auto length = static_cast<std::size_t>(bytes);
  if (!is_careful_) {
    std::memcpy(to, source, length);
    return;
  }
  if (count_ > 0 && ends_at(targets_[count_ - 1], to) && ends_at(sources_[count_ - 1], source)) {
    targets_[count_ - 1].iov_len += length;
    sources_[count_ - 1].iov_len += length;
  } else {
    if (count_ == kBatch) finish();
    targets_[count_] = {to, length};
    sources_[count_++] = {source, length};
  }
  bytes_ += bytes;
}

bool Reader::finish() {
  if (count_ > 0 && !has_failed_) {
    has_failed_ =
        process_vm_readv(getpid(), targets_.data(), count_, sources_.data(), count_, 0) != bytes_;
  }
  count_ = 0;
  bytes_ = 0;
  return !has_failed_;
}

}  // namespace levada::runtime::native

int levada_native_peek(void* copy, const void* address, long bytes) {
  const int error = errno;
  levada::runtime::native::Reader reader(true);
  reader.copy(copy, reinterpret_cast<long>(address), bytes);
  const bool is_read = reader.finish();
  errno = error;
  return is_read;
}
