#pragma once

#include "support/error.hpp"

namespace levada::runtime::counters {

/// Why a counter with a valid name cannot be read here.
class Unavailable : public Refusal {
 public:
  using Refusal::Refusal;
};

}  // namespace levada::runtime::counters
