#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace levada::ir {

/// Writes DOT. Labels are plain text, whose lines it cuts short and quotes.
class DotWriter {
 public:
  enum class Shape : std::uint8_t { Array, Scalar, Tasklet, Library, Note, Summary, Exit };
  enum class Box : std::uint8_t { Function, Ordered, Parallel, Region };
  using Id = std::size_t;
  using Label = std::vector<std::string>;

  Id shape(Shape kind, const Label& label);
  /// An arrow for data.
  void flow(Id from, Id to, std::string_view label = {});
  /// Puts `later` in line under `earlier`, at least `rows` further down.
  void order(Id earlier, Id later, std::size_t rows);
  void open(Box kind, const Label& label, std::string_view id = {});
  void close() { shapes_ += "}\n"; }

  /// The number of shapes and boxes.
  std::size_t size() const { return size_; }
  std::string finish(std::string_view title) const;

 private:
  std::string shapes_;
  std::string edges_;  ///< Kept apart, since an edge would pull its ends into the open box.
  std::size_t size_ = 0;
};

}  // namespace levada::ir
