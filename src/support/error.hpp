#pragma once

#include <stdexcept>

namespace levada {

/// A program, file or environment that Levada declines. The message is written for the user.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A device or its driver is missing, or has failed. The message is written for the user.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A broken invariant: a fault in Levada itself.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace levada
