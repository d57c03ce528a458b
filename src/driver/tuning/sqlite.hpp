#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

// SQLite, for files that anyone may have written. Every failure is a `Refusal` with the cause
// alone.
namespace levada::driver::sqlite {

/// A null or a blob is `std::monostate`.
using Cell = std::variant<std::monostate, std::int64_t, double, std::string>;

class Rows {
 public:
  /// Goes to the next row, or at first to the first, and says whether there is one.
  bool next();
  Cell operator[](int column) const;

 private:
  friend class Connection;
  explicit Rows(sqlite3_stmt* statement);

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

/// Closing it rolls back a transaction that was not committed.
class Connection {
 public:
  enum class Mode : std::uint8_t { Read, Write };

  /// To write, it creates the file if need be. It waits some seconds for another's lock.
  Connection(const std::filesystem::path& path, Mode mode);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// `values` fill each `?`.
  Rows query(std::string_view sql, std::initializer_list<Cell> values = {}) const;
  /// Runs a statement to its end, and gives the first cell of its answer, if it has one.
  Cell run(std::string_view sql, std::initializer_list<Cell> values = {}) const;

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  int rounds_left_;
};

}  // namespace levada::driver::sqlite
