#include "runtime/profile/work.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace levada::runtime::profile {
namespace {

struct Buffer {
  long start, span, read, written;
};

void add_overlapping(std::span<const Buffer> buffers, long end, Work& work) {
  long read = 0;
  long written = 0;
  long touched = 0;
  for (auto next = buffers.begin(); next != buffers.end();) {
    Buffer same = *next++;  // one array under several names
    for (; next != buffers.end() && next->start == same.start && next->span == same.span; ++next)
      same = {same.start, same.span, std::max(same.read, next->read),
              std::max(same.written, next->written)};
    read += same.read;
    written += same.written;
    touched += std::max(same.read, same.written);
  }
  const long hull = end - buffers.front().start;
  work.bytes += std::min(read, hull) + std::min(written, hull);
  work.read_bytes += std::min(read, hull);
  work.working_set += std::min(touched, hull);
}

}  // namespace

Work work_from(int buffers, const long* words) {
  Work work{.single_flops = words[0], .double_flops = words[1], .doubtful_bytes = words[2]};
  std::array<Buffer, 16> few;
  std::vector<Buffer> many(buffers > std::ssize(few) ? buffers : 0);
  Buffer* const placed = many.empty() ? few.data() : many.data();
  Buffer* last = placed;
  for (words += 3; buffers-- > 0; words += 4) {
    const Buffer buffer{words[0], words[1], words[2], words[3]};
    if (buffer.span > 0) {
      *last++ = buffer;
    } else {
      work.bytes += buffer.read + buffer.written;
      work.read_bytes += buffer.read;
      work.working_set += std::max(buffer.read, buffer.written);
    }
  }
  std::ranges::sort(placed, last, {}, &Buffer::start);
  for (Buffer *first = placed, *next = placed; first != last; first = next) {
    long end = first->start + first->span;
    for (++next; next != last && next->start < end; ++next)
      end = std::max(end, next->start + next->span);
    add_overlapping({first, next}, end, work);
  }
  return work;
}

}  // namespace levada::runtime::profile
