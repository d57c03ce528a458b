#include "runtime/native/overlap.hpp"

#include <algorithm>
#include <numeric>

namespace levada::runtime::native {
namespace {

/// Two pieces meet if a sum of multiples of their strides comes to the distance from the start of
/// one to the end of the other, or falls short of it by no more than their elements make up.
class Meeting {
 public:
  Meeting(const Shape& first, const Shape& second) : slack_(first.width + second.width - 2) {
    for (int a = 0, b = 0; a < first.rank || b < second.rank;) {
      const bool is_first =
          b == second.rank || (a < first.rank && first.steps[a].stride > second.steps[b].stride);
      const Shape::Step& step = is_first ? first.steps[a++] : second.steps[b++];
      if (count_ > 0 && terms_[count_ - 1].stride == step.stride) {
        terms_[count_ - 1].last += step.last;
      } else {
        terms_[count_++] = {step.stride, step.last, 0};
      }
    }
    long rest = slack_;
    for (int n = count_; n-- > 0;) {
      terms_[n].rest = rest;
      rest += terms_[n].stride * terms_[n].last;
    }
  }

  /// `distance` is within what the terms from `first` on can come to.
  bool may_reach(long distance, int first = 0) {
    if (first == count_) return true;
    const auto& [stride, last, rest] = terms_[first];
    const long fewest = distance > rest ? (distance - rest - 1) / stride + 1 : 0;
    const long most = std::min(distance / stride, last);
    if (most - fewest > 1 && distance % common_divisor(first) > slack_) return false;
    for (long count = most; count >= fewest; --count) {
      if (--tries_left_ < 0 || may_reach(distance - count * stride, first + 1)) return true;
    }
    return false;
  }

 private:
  struct Term {
    long stride;
    long last;
    long rest;  ///< The most that the later terms come to.
  };

  long common_divisor(int first) const {
    long divisor = 0;
    for (int n = first; n < count_; ++n) divisor = std::gcd(divisor, terms_[n].stride);
    return divisor;
  }

  std::array<Term, std::size_t{2} * kMostAxes> terms_;
  int count_ = 0;
  long slack_;
  int tries_left_ = 64;
};

bool may_meet(const Piece& first, const Piece& second) {
  return first.low < second.end() && second.low < first.end() &&
         Meeting(*first.shape, *second.shape).may_reach(second.end() - 1 - first.low);
}

/// `others` start no lower than `piece`, in rising order.
bool may_meet_later(const Piece& piece, std::span<const Piece> others, long& tests_left) {
  for (const Piece& other : others) {
    if (other.low >= piece.end()) break;
    if (--tests_left < 0 || may_meet(piece, other)) return true;
  }
  return false;
}

/// For rows through pointers, which are too many to take in pairs.
bool may_clash_in_order(std::span<Piece> written, std::span<Piece> read) {
  constexpr long kTestsForEachPiece = 32;
  long tests_left = kTestsForEachPiece * (std::ssize(written) + std::ssize(read));
  std::ranges::sort(written, {}, &Piece::low);
  std::ranges::sort(read, {}, &Piece::low);
  while (!written.empty()) {
    if (!read.empty() && read.front().low < written.front().low) {
      if (may_meet_later(read.front(), written, tests_left)) return true;
      read = read.subspan(1);
    } else {
      const Piece& piece = written.front();
      written = written.subspan(1);
      if (may_meet_later(piece, written, tests_left) || may_meet_later(piece, read, tests_left))
        return true;
    }
  }
  return false;
}

}  // namespace

bool Shape::assign(std::span<const levada_axis> axes, long element_bytes) {
  if (axes.size() > kMostAxes) return false;
  rank = 0;
  width = span = element_bytes;
  below = 0;
  revisits = false;
  for (const levada_axis& axis : axes) {
    const long last = axis.extent - 1;
    long reach = 0;
    if (__builtin_mul_overflow(last, axis.stride, &reach) || reach < -kFarthest ||
        reach > kFarthest)
      return false;
    if (reach == 0) {
      revisits |= last > 0;
      continue;
    }
    span += std::abs(reach);
    below += std::max(-reach, 0L);
    const Step step{std::abs(axis.stride), last};
    int place = rank++;
    for (; place > 0 && steps[place - 1].stride < step.stride; --place)
      steps[place] = steps[place - 1];
    steps[place] = step;
  }
  long inner = width;
  for (int n = rank; n-- > 0;) {
    revisits |= steps[n].stride < inner;
    inner += steps[n].stride * steps[n].last;
  }
  return span <= kFarthest;
}

bool Shape::is_dense() const {
  if (revisits) return false;
  long bytes = width;
  for (int n = 0; n < rank; ++n) bytes *= steps[n].last + 1;
  return bytes == span;
}

bool may_clash(std::span<Piece> pieces) {
  constexpr std::size_t kFewPieces = 48;
  const std::span<Piece> read = std::ranges::partition(pieces, &Piece::is_written);
  const std::span<Piece> written = pieces.first(pieces.size() - read.size());
  if (std::ranges::any_of(written, [](const Piece& piece) { return piece.shape->revisits; }))
    return true;
  if (pieces.size() > kFewPieces) return may_clash_in_order(written, read);
  for (std::size_t n = 0; n < written.size(); ++n) {
    for (const Piece& other : pieces.subspan(n + 1)) {
      if (may_meet(written[n], other)) return true;
    }
  }
  return false;
}

}  // namespace levada::runtime::native
