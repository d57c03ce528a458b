#include "runtime/native/rows.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/native/reader.hpp"

namespace levada::runtime::native {
namespace {

constexpr long kPointerBytes = sizeof(void*);

long count_of(std::span<const levada_axis> axes) {
  long count = 1;
  for (const levada_axis& axis : axes) {
    if (axis.extent <= 0) return 0;
    if (__builtin_mul_overflow(count, axis.extent, &count) || count > kFarthest) count = kFarthest;
  }
  return count;
}

int outer_rank_of(const levada_operand& operand) {
  int rank = operand.rank;
  while (rank > 0 && operand.axes[rank - 1].follows == 0) --rank;
  return rank;
}

/// Visits the address of each element, by rising subscripts.
template <class Visit>
void for_each_address(long origin, std::span<const levada_axis> axes, const Visit& visit) {
  if (axes.empty()) return visit(origin);
  for (long n = 0; n < axes[0].extent; ++n)
    for_each_address(origin + n * axes[0].stride, axes.subspan(1), visit);
}

bool is_near(long address) { return -kFarthest < address && address < kFarthest; }

constexpr long kLongestRecord = 128;

bool is_short_record(long bytes) { return kPointerBytes < bytes && bytes <= kLongestRecord; }

/// Takes the pointer from each of `count` records, such as vectors, that may not be readable. The
/// system copies a long stretch in the time of one pointer.
bool read_records(long* pointers, long first, long count, long stride) {
  std::array<char, 32 * kLongestRecord> records;
  const long most = std::ssize(records) / stride;
  for (long done = 0; done < count; done += most) {
    const long here = std::min(most, count - done);
    Reader reader(true);
    reader.copy(records.data(), first + done * stride, (here - 1) * stride + kPointerBytes);
    if (!reader.finish()) return false;
    for (long n = 0; n < here; ++n)
      std::memcpy(&pointers[done + n], &records[n * stride], kPointerBytes);
  }
  return true;
}

}  // namespace

long row_count(const levada_operand& operand) {
  const std::span axes(operand.axes, operand.rank);
  return count_of(axes) == 0 ? 0 : count_of(axes.first(outer_rank_of(operand)));
}

bool Rows::find(const levada_operand& operand, Reach reach) {
  operand_ = &operand;
  reach_ = reach;
  outer_rank_ = outer_rank_of(operand);
  if (operand.rank > kMostAxes || !origins_.make(1)) return false;
  origins_[0] = reinterpret_cast<long>(operand.origin);
  if (!is_near(origins_[0])) return false;

  const std::span axes(operand.axes, operand.rank);
  for (int first = 0, last = 0; last < outer_rank_; ++last) {
    if (axes[last].follows == 0) continue;
    if (!follow(axes.subspan(first, last + 1 - first))) return false;
    first = last + 1;
  }
  std::ranges::copy(axes, axes_.begin());
  is_strided_ = find_strides();
  return is_strided_ || shape_.assign(axes.subspan(outer_rank_), operand.element_bytes);
}

/// Goes one level down, through tables that have these axes.
bool Rows::follow(std::span<const levada_axis> axes) {
  if (depth_ == kMostLevels) return false;
  Level& level = levels_[depth_++];
  level.origins = std::move(origins_);
  const long entries = count_of(axes);
  const long offset = axes.back().offset;
  long count = 0;
  if (!is_near(offset) || !level.shape.assign(axes, kPointerBytes) ||
      __builtin_mul_overflow(level.origins.size(), entries, &count) || !origins_.make(count))
    return false;

  Reader reader(reach_ == Reach::AsWritten);
  long* next = origins_.items().data();
  for (const long table : level.origins.items()) {
    if (table == kAbsent) {
      next = std::fill_n(next, entries, 0);
    } else if (axes.size() == 1 && axes[0].stride == kPointerBytes) {
      reader.copy(std::exchange(next, next + entries), table, entries * kPointerBytes);
    } else if (reach_ == Reach::AsWritten && axes.size() == 1 && is_short_record(axes[0].stride)) {
      if (!read_records(std::exchange(next, next + entries), table, entries, axes[0].stride))
        return false;
    } else {
      for_each_address(table, axes, [&](long entry) { reader.copy(next++, entry, kPointerBytes); });
    }
  }
  if (!reader.finish()) return false;
  for (long& origin : origins_.items()) {
    const bool is_pointer = origin > 0 && is_near(origin);
    if (origin != 0 && !is_pointer) return false;
    origin = is_pointer ? origin + offset : kAbsent;
  }
  return true;
}

bool Rows::find_strides() {
  origin_ = origins_[0];
  if (origin_ == kAbsent) return false;
  long position = 1;
  for (int n = outer_rank_; n-- > 0; position *= axes_[n].extent) {
    axes_[n] = {axes_[n].extent, axes_[n].extent > 1 ? origins_[position] - origin_ : 0, 0, 0};
    if (axes_[n].stride % operand_->element_bytes != 0) return false;
  }
  const std::span<const levada_axis> axes(axes_.data(), operand_->rank);
  if (!shape_.assign(axes, operand_->element_bytes)) return false;
  bool is_even = true;
  position = 0;
  for_each_address(origin_, axes.first(outer_rank_),
                   [&](long expected) { is_even &= origins_[position++] == expected; });
  return is_even;
}

long Rows::piece_count() const {
  long count = is_strided_ ? 1 : origins_.size();
  for (int n = 0; n < depth_; ++n) count += levels_[n].origins.size();
  return count;
}

Piece* Rows::write_pieces(Piece* pieces) const {
  const auto write = [&](std::span<const long> origins, const Shape& shape, bool are_written) {
    for (const long origin : origins) {
      if (origin != kAbsent) *pieces++ = {origin - shape.below, &shape, are_written};
    }
  };
  for (int n = 0; n < depth_; ++n) write(levels_[n].origins.items(), levels_[n].shape, false);
  write(origins_.items().first(is_strided_ ? 1 : origins_.size()), shape_, is_written());
  return pieces;
}

long Rows::pitch() const {
  constexpr long kLine = 64;
  return shape_.span < kLine ? shape_.span : (shape_.span + kLine - 1) / kLine * kLine;
}

double Rows::packed_bytes() const {
  return static_cast<double>(pitch()) * static_cast<double>(origins_.size());
}

bool Rows::pack() {
  if (outer_rank_ == operand_->rank || packed_bytes() > static_cast<double>(kFarthest))
    return false;
  const long bytes = pitch() * origins_.size();
  if (!copy_.make(bytes)) return false;
  // The gaps between elements belong to someone else.
  const bool has_gaps = !shape_.is_dense();
  Reader reader(reach_ == Reach::AsWritten || has_gaps);
  for (long row = 0; row < origins_.size(); ++row) {
    char* place = &copy_[row * pitch()];
    if (origins_[row] == kAbsent) {
      std::memset(place, 0, shape_.span);
    } else {
      reader.copy(place, origins_[row] - shape_.below, shape_.span);
    }
  }
  if (!reader.finish()) return false;
  if (is_written() && (reach_ != Reach::Whole || has_gaps)) {
    if (!copy_before_.make(bytes)) return false;
    std::memcpy(&copy_before_[0], &copy_[0], bytes);
  }

  origin_ = reinterpret_cast<long>(&copy_[shape_.below]);
  long stride = pitch();
  for (int n = outer_rank_; n-- > 0; stride *= axes_[n].extent)
    axes_[n] = {axes_[n].extent, stride, 0, 0};
  return true;
}

void Rows::unpack() const {
  if (copy_.size() == 0 || !is_written()) return;
  const long width = shape_.width;
  for (long row = 0; row < origins_.size(); ++row) {
    if (origins_[row] == kAbsent) continue;
    char* original = reinterpret_cast<char*>(origins_[row] - shape_.below);
    const char* now = &copy_[row * pitch()];
    if (copy_before_.size() == 0) {
      std::memcpy(original, now, shape_.span);
      continue;
    }
    const char* before = &copy_before_[row * pitch()];
    if (std::memcmp(now, before, shape_.span) == 0) continue;
    for (long at = 0; at < shape_.span; at += width) {
      if (std::memcmp(now + at, before + at, width) != 0)
        std::memcpy(original + at, now + at, width);
    }
  }
}

bool Rows::make_table() {
  const auto first =
      std::ranges::find_if(origins_.items(), [](long origin) { return origin != kAbsent; });
  origin_ = first == origins_.items().end() ? 0 : *first;
  const int shift = __builtin_ctz(operand_->element_bytes);
  long offsets = 0;
  for (long& origin : origins_.items()) {
    const long distance = origin == kAbsent ? 0 : origin - origin_;
    offsets |= distance;
    origin = distance >> shift;
  }
  for (int n = 0; n < outer_rank_; ++n) axes_[n] = {axes_[n].extent, 0, 0, 0};
  axes_[outer_rank_ - 1].follows = 1;
  axes_[outer_rank_ - 1].offset = reinterpret_cast<long>(origins_.items().data());
  return (offsets & (operand_->element_bytes - 1)) == 0;
}

levada_operand Rows::placed() const {
  levada_operand result = *operand_;
  result.origin = reinterpret_cast<char*>(origin_);
  result.axes = axes_.data();
  return result;
}

}  // namespace levada::runtime::native
