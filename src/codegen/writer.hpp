#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

namespace levada::codegen {

/// A variable of the generated code. No two have the same name.
struct Variable {
  std::string name;
  std::string type;
  std::size_t depth = 0;  ///< How many functions were being written when it was declared.
  std::string place;      ///< How its own function spells it.
};

/// Writes the text of C functions. One may be begun in the middle of another, and then captures
/// the variables of the other that it reads.
///
/// Each function has `runtime` and `failure` as parameters, and one exit, which releases its holds.
class Writer {
 public:
  struct Body {
    std::string text;
    std::vector<Variable> captured;
  };

  void begin_function();
  /// A function that reaches the end of its body returns 0.
  Body end_function();
  /// Ends a function that has no status, holds or exit of the usual kind, and gives its lines.
  std::string end_bare_function();

  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    append(fmt::format(format, std::forward<Arguments>(arguments)...));
  }
  /// Writes `header {`.
  void open(std::string_view header = {});
  void close();
  void leave(std::string_view status);
  /// The way out is kept clear of the code around it.
  void leave_if(std::string_view condition, std::string_view status);
  /// Makes a call that returns a status, and leaves if that is a failure.
  void call_or_leave(std::string_view call);

  std::string fresh_name(std::string_view prefix);
  /// A variable whose declaration the caller writes.
  Variable variable(std::string_view prefix, std::string_view type);
  Variable declare(std::string_view prefix, std::string_view type, std::string_view initial);
  /// A `levada_owner` that starts as 0 and is released on exit.
  Variable hold();

  std::string read(const Variable& variable);
  /// Throws `InternalError` if the variable belongs to an outer function.
  std::string write(const Variable& variable) const;

 private:
  struct Function {
    Body body;
    std::size_t indent = 1;
    std::size_t holds = 0;
  };

  void append(std::string_view text);

  std::vector<Function> functions_;
  std::size_t names_ = 0;
};

}  // namespace levada::codegen
