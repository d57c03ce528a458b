#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "machine/foreign.hpp"

// What the compiler tells the recorder about code that it has instrumented.
namespace levada::runtime::capture {

inline constexpr unsigned char kUnwrittenByte = 0xA5;

enum class Scope : std::uint8_t { Region, Function };

/// `Enter` is followed by an `Item` for each input, and `Leave` by one for each output.
/// So is a `Lap` whose answer wants the state, for each output of its excerpt.
enum class Event : std::uint8_t { Enter, Leave, Lap, Item };

/// What a time loop and the recorder tell each other before each stretch of its steps.
struct Lap {
  std::int64_t done;
  std::int64_t steps;  ///< In all, at most.
  // The answer.
  std::int64_t next;
  std::int64_t wants_state;
};

/// The last input of an excerpt.
inline constexpr const char* kStepsName = "the steps that are recorded";
/// More than any loop will live to take. All its bits are ones.
inline constexpr std::int64_t kMostSteps = (std::int64_t{1} << 60) - 1;

struct ItemPlan {
  std::string name;
  std::string dtype;
  int item_bytes;
  bool is_array;
  std::size_t rank;
  bool is_routine;
  bool is_written = false;  ///< No element of it can be marked as unwritten.
};

struct StoredProgram {
  std::string digest;
  std::string text;
};

/// A region up to some step of one of its time loops.
struct Excerpt {
  StoredProgram program;
  std::vector<ItemPlan> outputs;
};

struct RegionPlan {
  std::uint32_t node = 0;
  std::string file;
  std::uint32_t first_line = 0;
  std::uint32_t last_line = 0;
  StoredProgram program;
  /// The name of an input that cannot be saved, if there is one.
  std::optional<std::string> handle;
  std::vector<ItemPlan> inputs;
  std::vector<std::vector<ItemPlan>> exits;
  std::vector<Excerpt> excerpts;
};

struct Plan {
  std::string function;
  Scope scope;
  std::string target;
  bool reorder;
  std::vector<RegionPlan> regions;
  std::optional<machine::Foreign> processor = {};  ///< Of a loop nest of C or C++.
};

}  // namespace levada::runtime::capture
