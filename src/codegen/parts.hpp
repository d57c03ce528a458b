#pragma once

#include <string>
#include <vector>

// The C compiler takes most of a first call, so a long file is built in parts at the same time.
namespace levada::codegen {

/// A C function.
struct Definition {
  std::string types = {};    ///< Those that its signature needs.
  std::string inlined = {};  ///< The definition of a function that only this one calls.
  std::string signature;
  std::string body;
  bool is_exported = false;
  /// Whether it is never inlined, and so loses nothing in an object of its own.
  bool stands_alone = false;
};

struct DealtText {
  std::string text;
  int parts;
};

/// Declarations of all the functions, and then their definitions, as `CSource::parts` describes.
DealtText deal_into_parts(const std::vector<Definition>& definitions, int most_parts);

}  // namespace levada::codegen
