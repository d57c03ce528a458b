#include "runtime/device/loan.hpp"

#include <algorithm>

namespace levada::runtime::device {

Loan*& Loan::current() {
  thread_local Loan* loan = nullptr;
  return loan;
}

void Loan::add(std::span<char> shadow, Handle address) {
  mirrors_.push_back(lent_.emplace_back(std::make_shared<Mirror>(gpu_, shadow, address)));
}

std::shared_ptr<Mirror> Loan::find(const void* address) const {
  // The latest first, since a result may take the place of an earlier run's.
  const auto found = std::find_if(mirrors_.rbegin(), mirrors_.rend(),
                                  [&](const auto& mirror) { return mirror->holds(address); });
  return found == mirrors_.rend() ? nullptr : *found;
}

bool Loan::is_host_argument(const char* address) const {
  return std::ranges::any_of(host_arguments_, [&](std::span<char> span) {
    return !std::less{}(address, span.data()) && std::less{}(address, span.data() + span.size());
  });
}

void Loan::settle() {
  for (const auto& mirror : lent_) mirror->bring_to_device(false);
  gpu_.adapter().finish();
}

}  // namespace levada::runtime::device
