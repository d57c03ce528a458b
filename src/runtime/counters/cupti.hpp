#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/counters/cupti_api.hpp"
#include "runtime/counters/unavailable.hpp"

// NVIDIA's profiling library, loaded on first need. Whatever fails throws `Unavailable`.
namespace levada::runtime::counters::cupti {

/// A call that CUPTI turned down, in plain words.
class Failure : public Unavailable {
 public:
  Failure(const char* function, int status);
  /// Whether another try could go better.
  bool may_pass() const;

 private:
  int status_;
};

using Function = int(void*);
Function* function_named(const char* name);

/// Returns `parameters` as CUPTI has left them.
template <class Parameters>
Parameters call(Parameters parameters) {
  if (const int status = function_named(Parameters::kFunction)(&parameters))
    throw Failure(Parameters::kFunction, status);
  return parameters;
}

/// For destructors, which have nobody to tell of a failure.
template <class Parameters>
void call_quietly(Parameters parameters) noexcept {
  try {
    function_named(Parameters::kFunction)(&parameters);
  } catch (const Unavailable&) {
    return;
  }
}

using Image = std::vector<std::uint8_t>;

std::vector<const char*> c_strings(std::span<const std::string> strings);

/// What CUPTI knows of one chip. It needs no GPU.
class Host {
 public:
  /// `availability` narrows it to the counters of one device.
  explicit Host(const std::string& chip, const Image& availability = {});
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host() { call_quietly(CloseHost{.pHostObject = object_}); }

  void* object() const { return object_; }
  /// Adds native metrics, and returns the schedule of all that have been added.
  Image schedule(std::span<const std::string> metrics);

 private:
  void* object_;
};

int passes_of(Image schedule);

}  // namespace levada::runtime::counters::cupti
