#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What the compiler tells the recorder about code that it has instrumented.
namespace levada::runtime::capture {

inline constexpr unsigned char kUnwrittenByte = 0xA5;

enum class Scope : std::uint8_t { Region, Function };

/// `Enter` is followed by an `Item` for each input, and `Leave` by one for each output.
enum class Event : std::uint8_t { Enter, Leave, Item };

struct ItemPlan {
  std::string name;
  std::string dtype;
  int item_bytes;
  bool is_array;
  std::size_t rank;
  bool is_routine;
};

struct RegionPlan {
  std::uint32_t node = 0;
  std::string file;
  std::uint32_t first_line = 0;
  std::uint32_t last_line = 0;
  std::string program;  ///< In JSON.
  std::string program_digest;
  /// The name of an input that cannot be saved, if there is one.
  std::optional<std::string> handle;
  std::vector<ItemPlan> inputs;
  std::vector<std::vector<ItemPlan>> exits;
};

struct Plan {
  std::string function;
  Scope scope;
  std::string target;
  bool reorder;
  std::vector<RegionPlan> regions;
};

}  // namespace levada::runtime::capture
