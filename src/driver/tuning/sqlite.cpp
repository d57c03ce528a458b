#include "driver/tuning/sqlite.hpp"

#include <sqlite3.h>

#include <system_error>
#include <utility>

#include "support/error.hpp"
#include "support/overloaded.hpp"

namespace levada::driver::sqlite {
namespace {

constexpr int kReaderWaitMilliseconds = 3'000;
constexpr int kWriterWaitMilliseconds = 20'000;
// A damaged tree may have a cycle. Merging the largest file takes far fewer operations.
constexpr int kOperationsInRound = 10'000;
constexpr int kMostRounds = 100'000;

// After sqlite.org/security.html, and no lower than our own statements need.
constexpr std::pair<int, int> kLimits[] = {
    {SQLITE_LIMIT_LENGTH, 1'000'000},   {SQLITE_LIMIT_SQL_LENGTH, 100'000},
    {SQLITE_LIMIT_COLUMN, 100},         {SQLITE_LIMIT_EXPR_DEPTH, 10},
    {SQLITE_LIMIT_COMPOUND_SELECT, 3},  {SQLITE_LIMIT_VDBE_OP, 25'000},
    {SQLITE_LIMIT_FUNCTION_ARG, 8},     {SQLITE_LIMIT_ATTACHED, 0},
    {SQLITE_LIMIT_VARIABLE_NUMBER, 16}, {SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 50},
    {SQLITE_LIMIT_TRIGGER_DEPTH, 10}};
constexpr std::pair<int, int> kSwitches[] = {
    {SQLITE_DBCONFIG_DEFENSIVE, 1},      {SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0},
    {SQLITE_DBCONFIG_ENABLE_TRIGGER, 0}, {SQLITE_DBCONFIG_ENABLE_VIEW, 0},
    {SQLITE_DBCONFIG_ENABLE_FKEY, 0},    {SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0}};

std::string cause_in(sqlite3* handle) {
  const int code = sqlite3_extended_errcode(handle);
  if (code == SQLITE_READONLY_ROLLBACK)
    return "a change to it was cut short, which `levada tune` undoes when it next writes there";
  if (code == SQLITE_READONLY_DIRECTORY) return "its folder is read-only";
  switch (code & 0xff) {
    case SQLITE_NOTADB:
      return "it is not an SQLite database";
    case SQLITE_BUSY:
      return "another process keeps it locked";
    case SQLITE_READONLY:
      return "it is read-only";
    case SQLITE_CORRUPT:
    case SQLITE_INTERRUPT:
      return "it is damaged";
    case SQLITE_TOOBIG:
      return "an entry is larger than 1 MB";
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
      if (const int error = sqlite3_system_errno(handle))
        return std::generic_category().message(error);
      [[fallthrough]];
    default:
      // Not the connection's own message, which may quote the file.
      return sqlite3_errstr(code);
  }
}

void require(sqlite3* handle, int status) {
  if (status != SQLITE_OK) throw Refusal(cause_in(handle));
}

int bind(sqlite3_stmt* statement, int place, const Cell& value) {
  return std::visit(
      Overloaded{[&](std::monostate) { return sqlite3_bind_null(statement, place); },
                 [&](std::int64_t number) { return sqlite3_bind_int64(statement, place, number); },
                 [&](double number) { return sqlite3_bind_double(statement, place, number); },
                 [&](const std::string& text) {
                   return sqlite3_bind_text64(statement, place, text.data(), text.size(),
                                              SQLITE_TRANSIENT, SQLITE_UTF8);
                 }},
      value);
}

}  // namespace

Rows::Rows(sqlite3_stmt* statement) : statement_(statement, sqlite3_finalize) {}

bool Rows::next() {
  const int status = sqlite3_step(statement_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE)
    require(sqlite3_db_handle(statement_.get()), status);
  return status == SQLITE_ROW;
}

Cell Rows::operator[](int column) const {
  sqlite3_stmt* row = statement_.get();
  switch (sqlite3_column_type(row, column)) {
    case SQLITE_INTEGER:
      return std::int64_t{sqlite3_column_int64(row, column)};
    case SQLITE_FLOAT:
      return sqlite3_column_double(row, column);
    case SQLITE_TEXT: {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(row, column));
      if (text == nullptr) return {};
      return std::string(text, sqlite3_column_bytes(row, column));
    }
    default:
      return {};
  }
}

Connection::Connection(const std::filesystem::path& path, Mode mode)
    : handle_(nullptr, sqlite3_close_v2), rounds_left_(kMostRounds) {
  const bool writes = mode == Mode::Write;
  sqlite3* handle = nullptr;
  // A relative name could be taken for a URI, or for ":memory:".
  std::error_code error;
  const std::filesystem::path name = std::filesystem::absolute(path, error);
  if (error) throw Refusal(error.message());
  const int status = sqlite3_open_v2(
      name.c_str(), &handle,
      writes ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY, nullptr);
  handle_.reset(handle);
  require(handle, status);
  for (const auto& [limit, most] : kLimits) sqlite3_limit(handle, limit, most);
  for (const auto& [option, is_on] : kSwitches)
    require(handle, sqlite3_db_config(handle, option, is_on, static_cast<int*>(nullptr)));
  sqlite3_busy_timeout(handle, writes ? kWriterWaitMilliseconds : kReaderWaitMilliseconds);
  sqlite3_progress_handler(
      handle, kOperationsInRound, [](void* left) -> int { return --*static_cast<int*>(left) < 0; },
      &rounds_left_);
  run("PRAGMA cell_size_check = ON");
  run("PRAGMA mmap_size = 0");
}

Rows Connection::query(std::string_view sql, std::initializer_list<Cell> values) const {
  sqlite3_stmt* statement = nullptr;
  require(handle_.get(), sqlite3_prepare_v2(handle_.get(), sql.data(), static_cast<int>(sql.size()),
                                            &statement, nullptr));
  Rows rows(statement);
  int place = 0;
  for (const Cell& value : values) require(handle_.get(), bind(statement, ++place, value));
  return rows;
}

Cell Connection::run(std::string_view sql, std::initializer_list<Cell> values) const {
  Rows rows = query(sql, values);
  if (!rows.next()) return {};
  Cell first = rows[0];
  while (rows.next()) continue;
  return first;
}

}  // namespace levada::driver::sqlite
