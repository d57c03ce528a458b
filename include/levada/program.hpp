#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "levada/array.hpp"

namespace levada {

/// An argument or a result, to be read with `std::get`. A number has the widest type of its kind,
/// and only a `uint64` result is unsigned. `std::monostate` is Python's `None`, and a vector is a
/// tuple or a list.
struct Value : std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double,
                            std::complex<double>, std::string, Array, std::vector<Value>> {
  using variant::variant;
  /// A narrow one would fit both kinds of integer.
  template <std::unsigned_integral Narrow>
  Value(Narrow number) requires(sizeof(Narrow) < 8 && !std::same_as<Narrow, bool>)
      : variant(std::int64_t{number}) {}
};

struct Parameter {
  std::string name;
  DType dtype;
  std::optional<std::size_t> rank;  ///< None for a number.
  bool is_written;
};

/// An exception of the program itself. What it wrote before that stays written.
struct Raised : std::runtime_error {
  Raised(const std::string& message, std::string its_type, std::string its_file, int its_line)
      : std::runtime_error(message),
        type(std::move(its_type)),
        file(std::move(its_file)),
        line(its_line) {}

  std::string type;  ///< Python's name for it, such as "IndexError".
  std::string file;  ///< Empty if no line is to blame.
  int line;
};

/// A program in machine code. Copies share it, and any thread may call.
class CompiledProgram {
 public:
  const std::vector<Parameter>& parameters() const;

  /// Takes an array or a number for each parameter. Throws `std::invalid_argument`, before anything
  /// has run, if the program does not serve them. A run throws `Raised`, `std::bad_alloc`, or
  /// `std::runtime_error` if a device or a library fails.
  Value call(const std::vector<Value>& arguments) const;

  template <class... Arguments>
  Value operator()(const Arguments&... arguments) const {
    return call({Value(arguments)...});
  }

 private:
  friend class Program;
  struct State;
  explicit CompiledProgram(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// A program that `levada.Program.save` or a capture has stored.
class Program {
 public:
  /// Runs nothing. Throws `std::runtime_error` if the file holds no valid program.
  static Program load(const std::filesystem::path& path);

  /// Builds native code, which runs with all of this process's rights, or finds it in the disk
  /// cache. `target` is "cpu", "cuda", "hip" or "opencl", or a numbered device such as "cuda:1".
  /// Throws `std::runtime_error` if the program needs Python or is scheduled for another kind of
  /// target, and if the C compiler or the device is missing.
  CompiledProgram compile(const std::string& target = "cpu") const;

 private:
  struct State;
  explicit Program(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace levada
