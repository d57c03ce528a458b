#pragma once

#include <cstdint>
#include <filesystem>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include "llvm/variables.hpp"
#include "support/environment.hpp"
#include "support/files.hpp"

// What the plugin and the back end tell each other, in the files of a folder. Both come from one
// build, so the format has no version.
namespace levada::exchange {

/// A function's attributes, in clang's words.
struct Processor {
  std::string triple;
  std::string cpu;
  std::string tune;
  std::string features;  ///< Such as "+avx2,-sse4a".
  int vector_bytes = 16;
  bool has_fma = false;
  bool is_this_machine = false;

  void fields(auto& take) {
    take(triple, cpu, tune, features, vector_bytes, has_fma, is_this_machine);
  }
};

/// See `plugin::Order`.
struct Order {
  std::string program;  ///< In JSON.
  std::string function;
  std::string place;
  Processor processor;
  bool reorder = false;
  bool exact_math = true;
  bool contracts = false;
  bool is_survey = false;
  bool has_survey = false;

  void fields(auto& take) {
    take(program, function, place, processor, reorder, exact_math, contracts, is_survey,
         has_survey);
  }
};

struct Request {
  std::string clang;
  std::string source;  ///< The name of the user's file.
  std::string target;
  bool reorder = false;  ///< By Levada's own option, of which clang knows nothing.
  bool instrument = false;
  bool is_miniature = false;
  bool wants_remarks = false;
  std::int64_t instructions = 0;  ///< In the whole module: a measure of clang's own work.
  bool has_main = false;
  bool is_linked_now = false;  ///< By the same command.
  std::vector<Order> orders;

  void fields(auto& take) {
    take(clang, source, target, reorder, instrument, is_miniature, wants_remarks, instructions,
         has_main, is_linked_now, orders);
  }
};

struct Remark {
  std::string file;
  std::uint32_t line = 0;
  std::string text;

  void fields(auto& take) { take(file, line, text); }
};

struct Answer {
  std::string cause;  ///< Empty if the nest was compiled.
  /// The stems of its files of C and of bitcode. Together they define `nest_name`.
  std::vector<std::string> units;
  std::int64_t c_bytes = 0;  ///< In all of them.
  // As in `driver::NestCode`.
  std::int64_t least_work = 0;
  bool needs_threads = false;
  bool is_minor = false;
  std::vector<Remark> remarks;

  void fields(auto& take) {
    take(cause, units, c_bytes, least_work, needs_threads, is_minor, remarks);
  }
};

inline constexpr const char* kRequestFile = "request";
inline constexpr const char* kAnswersFile = "answers";

/// Of the symbols that a unit defines, only those that start with this are seen by others.
inline constexpr std::string_view kSharedPrefix = "levada_nest_";
inline std::string nest_name(std::size_t order) {
  return std::string(kSharedPrefix) + std::to_string(order);
}

/// The seconds that one step may take, before its loops are left as they are.
inline unsigned time_limit() {
  const auto text = environment_variable(variables::kTimeLimit);
  const int asked = text ? std::atoi(text->c_str()) : 0;
  return asked > 0 ? asked : 60;
}

/// Moves fields to a stream or from one. A number takes a line; a string or a list follows its
/// size.
template <class Stream>
struct Mover {
  static constexpr bool kReads = std::is_same_v<Stream, std::istringstream>;
  Stream stream;

  void operator()(auto&... fields) { (move(fields), ...); }

  template <class Field>
  void move(Field& field) {
    if constexpr (std::is_arithmetic_v<Field> && kReads) {
      (stream >> field).ignore();
    } else if constexpr (std::is_arithmetic_v<Field>) {
      stream << field << '\n';
    } else if constexpr (requires { field.size(); }) {
      std::size_t size = field.size();
      move(size);
      field.resize(size);
      move_items(field);
    } else {
      field.fields(*this);
    }
    if (!stream) throw Refusal("a file of the back end is cut short");
  }

  void move_items(std::string& text) {
    if constexpr (kReads) {
      stream.read(text.data(), std::ssize(text));
    } else {
      stream << text;
    }
  }
  void move_items(auto& items) {
    for (auto& item : items) move(item);
  }
};

void write(const std::filesystem::path& file, auto message) {
  Mover<std::ostringstream> writer;
  writer(message);
  replace_file(file, writer.stream.str());
}

template <class Message>
Message read(const std::filesystem::path& file) {
  Mover<std::istringstream> reader{std::istringstream(read_file(file))};
  Message message;
  reader(message);
  return message;
}

}  // namespace levada::exchange
