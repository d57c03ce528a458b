#include "runtime/device/session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <utility>

#include "runtime/buffers.hpp"
#include "runtime/device/geometry.hpp"
#include "runtime/device/product.hpp"
#include "support/environment.hpp"
#include "support/error.hpp"

namespace levada::runtime::device {
namespace {

// A model, in the IR's units of work: a launch takes about 5 microseconds, a unit 50 picoseconds of
// the host's vector code, and a byte about as long to cross the bus.
constexpr double kLaunchWork = 100'000;
constexpr double kCopyWork = 2 * kLaunchWork;
/// How much longer one thread of a device takes than the whole host.
constexpr double kThreadSlowness = 100;

struct Mirrored final : Attachment {
  explicit Mirrored(std::shared_ptr<Mirror> made) : mirror(std::move(made)) {}
  std::shared_ptr<Mirror> mirror;
};

/// Small work is done where its arrays are, until that has cost as much as a trip to the host and
/// back. So neither a time loop nor a scalar loop pays much more than the better choice would have.
double cost_of_leaving(const Mirror& mirror) {
  return std::max(2 * (kCopyWork + static_cast<double>(mirror.host().size())) - mirror.rent, 0.0);
}

double configured_threshold() {
  const auto text = environment_variable("_LEVADA_OFFLOAD_THRESHOLD");
  double work = kLaunchWork;
  if (!text) return work;
  const char* end = text->data() + text->size();
  if (std::from_chars(text->data(), end, work).ptr != end || !(work >= 0))
    throw DeviceError(
        fmt::format("_LEVADA_OFFLOAD_THRESHOLD must be a number from 0 up, not {:?}", *text));
  return work;
}

/// The failure that a kernel has reported, if any. See `levada_kernel`.
int failure_in(std::span<const long> report, const levada_kernel& kernel, levada_cell* values) {
  if (report[0] == -1) return 0;
  const auto payload = [&](int word) { return report[word] & ((1UL << LEVADA_PAYLOAD_BITS) - 1); };
  for (int value = 0; value < LEVADA_MAX_FAILURE_VALUES; ++value) {
    unsigned long bits = 0;
    for (int piece = 0; piece < 3; ++piece)
      bits |= payload(1 + 3 * value + piece) << (piece * LEVADA_PAYLOAD_BITS);
    values[value].integer = static_cast<long>(bits);
  }
  return LEVADA_FIRST_FAILURE - kernel.first_failure - static_cast<int>(payload(0));
}

}  // namespace

std::atomic<double>& offload_threshold() {
  static std::atomic<double> threshold = configured_threshold();
  return threshold;
}

template <auto member, class... Arguments>
int Session::guarded(const levada_runtime* runtime, Arguments... arguments) noexcept {
  Session& self = *static_cast<const Table*>(runtime->device)->session;
  try {
    return (self.*member)(arguments...);
  } catch (const std::exception&) {
    if (!self.error_) self.error_ = std::current_exception();
    return LEVADA_HOST_ERROR;
  }
}

Session::Session(Gpu& gpu, const BinaryStore& binaries)
    : gpu_(gpu),
      binaries_(binaries),
      table_{{guarded<&Session::admit>, guarded<&Session::prefers>, guarded<&Session::transfer>,
              guarded<&Session::launch>, guarded<&Session::product>, guarded<&Session::dot>},
             this} {
  gpu.require_same_process();
  // A callback may run other programs, which have no part in the loan.
  loan_ = std::exchange(Loan::current(), nullptr);
}

Session::~Session() { Loan::current() = loan_; }

std::exception_ptr Session::finish() noexcept {
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const std::exception&) {
      if (!error_) error_ = std::current_exception();
    }
  };
  attempt([&] { mirror_arguments(); });
  for (const Argument& argument : arguments_) {
    if (!argument.mirror || (loan_ && loan_->find(argument.array.first) == argument.mirror))
      continue;
    attempt([&] { argument.mirror->bring_to_host(false); });
    if (loan_) loan_->note_host_argument(argument.mirror->host());
  }
  // The buffers that are left are those of the results.
  for (const auto& [owner, weak] : buffers_) {
    const std::shared_ptr<Mirror> mirror = weak.lock();
    if (!mirror) continue;
    attempt([&] { loan_ ? loan_->keep(mirror) : mirror->bring_to_host(false); });
    delete std::exchange(attachment_of(owner), nullptr);
  }
  return error_;
}

int Session::admit(levada_reference first, long item_bytes, int rank, const long* layout,
                   int is_written) {
  if (!is_input(first.owner)) return 0;
  Strided array{static_cast<char*>(first.address), item_bytes, {layout, layout + rank}, {}};
  for (int axis = 0; axis < rank; ++axis)
    array.byte_strides.push_back(layout[axis] > 1 ? layout[rank + axis] * item_bytes : 0);
  arguments_.resize(std::max(arguments_.size(), input_number(first.owner) + 1));
  arguments_[input_number(first.owner)] = {std::move(array), is_written != 0};
  return 0;
}

// Arguments that may overlap share one mirror.
void Session::mirror_arguments() {
  if (std::exchange(has_mirrored_arguments_, true)) return;
  std::vector<Argument*> sorted;
  for (Argument& argument : arguments_) {
    if (loan_) argument.mirror = loan_->find(argument.array.first);
    if (!argument.mirror) sorted.push_back(&argument);
  }
  std::ranges::sort(sorted, {}, [](const Argument* one) { return one->array.span().data(); });
  for (auto first = sorted.begin(), next = first; first != sorted.end(); first = next) {
    char* const begin = (*first)->array.span().data();
    char* end = begin;
    std::vector<Strided> written;
    for (; next != sorted.end() && (next == first || (*next)->array.span().data() < end); ++next) {
      const std::span<char> span = (*next)->array.span();
      end = std::max(end, span.data() + span.size());
      if ((*next)->is_written && !span.empty()) written.push_back((*next)->array);
    }
    const auto mirror = std::make_shared<Mirror>(gpu_, std::span(begin, end));
    mirror->limit_writes_to(std::move(written));
    std::for_each(first, next, [&](Argument* one) { one->mirror = mirror; });
  }
}

Mirror* Session::find(levada_owner owner) {
  if (is_input(owner)) {
    mirror_arguments();
    return arguments_.at(input_number(owner)).mirror.get();
  }
  const Attachment* attached = owner != 0 ? attachment_of(owner) : nullptr;
  return attached != nullptr ? static_cast<const Mirrored*>(attached)->mirror.get() : nullptr;
}

Mirror& Session::mirror_of(levada_owner owner) {
  if (Mirror* known = find(owner)) return *known;
  if (buffers_.size() == buffers_.capacity()) {
    std::erase_if(buffers_, [](const auto& entry) { return entry.second.expired(); });
    buffers_.reserve(2 * buffers_.size() + 16);
  }
  const auto mirror =
      std::make_shared<Mirror>(gpu_, std::span(buffer_data(owner), buffer_bytes(owner)));
  attachment_of(owner) = new Mirrored(mirror);
  buffers_.emplace_back(owner, mirror);
  return *mirror;
}

Place Session::place_of(levada_reference reference) {
  // A run-time array is null on the paths that do not use it.
  return reference.owner == 0 ? Place{} : mirror_of(reference.owner).place_of(reference.address);
}

// What must first go to the device does not count, since it can then stay there.
int Session::prefers(double work, double width, int read, int written, const levada_owner* owners) {
  const double threshold = offload_threshold();
  const auto most = static_cast<double>(resident_threads(gpu_.capabilities()));
  const double slow_work = work * kThreadSlowness / std::clamp(width, 1.0, most);
  const bool gains = threshold == 0 ? width > 0 : threshold + slow_work < work;
  const auto for_each_stranded = [&](const auto& visit) {
    for (int n = 0; n < read + written; ++n) {
      Mirror* mirror = find(owners[n]);
      if (mirror != nullptr &&
          (n < read && !gains ? mirror->is_only_on_device() : mirror->is_on_device()))
        visit(*mirror);
    }
  };
  if (gains) {
    for_each_stranded([](Mirror& mirror) { mirror.rent = 0; });
    return 1;
  }
  double copying = 0;
  for_each_stranded([&](const Mirror& mirror) { copying += cost_of_leaving(mirror); });
  if (kLaunchWork + slow_work >= work + copying) return 0;
  for_each_stranded([&](Mirror& mirror) { mirror.rent += kLaunchWork + slow_work; });
  return 1;
}

void Session::fetch_element(levada_reference place, long bytes) {
  Mirror* mirror = find(place.owner);
  if (mirror == nullptr || !mirror->is_only_on_device()) return;
  if (cost_of_leaving(*mirror) == 0) return mirror->bring_to_host(false);
  mirror->rent += kLaunchWork;
  mirror->fetch_element(place.address, bytes);
}

void Session::bring_to_host(levada_owner owner, bool will_write) {
  if (is_buffer(owner) && holds_references(owner)) {
    const std::span references(reinterpret_cast<const levada_reference*>(buffer_data(owner)),
                               buffer_bytes(owner) / sizeof(levada_reference));
    for (const levada_reference& reference : references) bring_to_host(reference.owner, will_write);
  } else if (Mirror* mirror = find(owner)) {
    mirror->bring_to_host(will_write);
  }
}

int Session::transfer(int to_device, int need, levada_reference place, long bytes) {
  if (place.owner == 0) return 0;
  if (need == LEVADA_ELEMENT) {
    fetch_element(place, bytes);
  } else if (to_device == 0) {
    bring_to_host(place.owner, need != LEVADA_READ);
  } else {
    Mirror& mirror = mirror_of(place.owner);
    if (need == LEVADA_RESERVE || (need == LEVADA_REPLACE && bytes == std::ssize(mirror.host())))
      mirror.forget();
    if (!mirror.is_on_device()) mirror.rent = 0;
    if (need != LEVADA_RESERVE) mirror.bring_to_device(need != LEVADA_READ);
  }
  return 0;
}

int Session::launch(const levada_kernel* kernel, const levada_extent* extent,
                    const levada_reference* arrays, const long* words, const long** partials,
                    levada_cell* failure) {
  const Geometry geometry = geometry_for(*kernel, *extent, gpu_.capabilities());
  const Adapter::Kernel compiled =
      gpu_.kernel(kernel->digest, kernel->source, geometry.shape, binaries_);
  std::vector<Handle> buffers;
  std::vector<long> numbers;
  for (const levada_reference& array : std::span(arrays, kernel->arrays)) {
    const Place place = place_of(array);
    buffers.push_back(place.memory);
    numbers.push_back(static_cast<long>(place.offset));
  }
  numbers.insert(numbers.end(), words, words + kernel->words);
  numbers.insert(numbers.end(), {extent->team_bytes, extent->lane_bytes});

  const bool may_fail = (kernel->flags & LEVADA_MAY_FAIL) != 0;
  const std::size_t blocks = kernel->partial_words > 0 ? geometry.grid.block_count() : 0;
  const std::size_t report_bytes =
      sizeof(long) * (LEVADA_REPORT_WORDS + blocks * kernel->partial_words);
  const Pool::Memory report = may_fail || blocks > 0 ? gpu_.allocate(report_bytes) : nullptr;
  const Pool::Memory scratch =
      geometry.global_scratch > 0 ? gpu_.allocate(geometry.global_scratch) : nullptr;
  for (const Pool::Memory& memory : {report, scratch})
    buffers.push_back(memory ? memory->handle : 0);
  if (may_fail || ((kernel->flags & LEVADA_SEARCHES) != 0 && report))
    gpu_.adapter().fill(report->handle, 0xff, sizeof(long) * LEVADA_REPORT_WORDS);
  gpu_.launch(compiled, geometry.grid, buffers, numbers);
  if (!report) return 0;

  report_.resize(report_bytes / sizeof(long));
  gpu_.download(report_.data(), {report->handle}, report_bytes);
  *partials = report_.data() + LEVADA_REPORT_WORDS;
  const int status = may_fail ? failure_in(report_, *kernel, failure) : 0;
  return status < 0 ? status : static_cast<int>(blocks);
}

int Session::product(int type, long batches, long m, long n, long k, const levada_stack* stacks) {
  const auto on_device = [&](const levada_stack& stack) {
    return Matrices{place_of(stack.first), stack.batch_stride, stack.row_stride,
                    stack.column_stride};
  };
  multiply(gpu_, binaries_,
           {type % LEVADA_ACCUMULATE, type >= LEVADA_ACCUMULATE, batches, m, n, k,
            on_device(stacks[0]), on_device(stacks[1]), on_device(stacks[2])});
  return 0;
}

int Session::dot(long length, const levada_stack* vectors, double* sum) {
  const levada_stack& x = vectors[0];
  const levada_stack& y = vectors[1];
  // The libraries compute offsets in 32 bits.
  if (std::min({length, x.row_stride, y.row_stride}) < 1 ||
      std::max(x.row_stride, y.row_stride) > INT_MAX / length)
    return 0;
  return gpu_.dot(static_cast<int>(length), place_of(x.first), static_cast<int>(x.row_stride),
                  place_of(y.first), static_cast<int>(y.row_stride), *sum);
}

}  // namespace levada::runtime::device
