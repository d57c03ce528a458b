#include <gmock/gmock.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <random>

#include "driver/tuning/database.hpp"
#include "support/files.hpp"
#include "support/scoped_variable.hpp"

namespace levada::driver {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::ThrowsMessage;

transform::Recipe depth(std::int64_t steps) {
  return {{"tile time", 0, true, {{"depth", steps}}, true}};
}

TuningEntry entry(const std::string& region, int size_class, double speedup, int steps = 8) {
  return {region,
          machine_key("cpu"),
          size_class,
          to_json(depth(steps)),
          speedup,
          0.25,
          "a b",
          "smooth",
          "it's here.py",
          3,
          7,
          1'700'000'000};
}

/// Another program, with the same file open.
class Stranger {
 public:
  explicit Stranger(const fs::path& path) { sqlite3_open(path.c_str(), &handle_); }
  ~Stranger() { sqlite3_close(handle_); }
  Stranger(const Stranger&) = delete;
  Stranger& operator=(const Stranger&) = delete;
  void run(const char* sql) const {
    EXPECT_EQ(sqlite3_exec(handle_, sql, nullptr, nullptr, nullptr), SQLITE_OK) << sql;
  }

 private:
  sqlite3* handle_ = nullptr;
};

class TuningDatabaseTest : public testing::Test {
 protected:
  static std::vector<Winner> find(const std::vector<std::string>& regions) {
    return find_winners(regions, "cpu");
  }
  void expect_ignored_and_untouched(const char* cause) const {
    const std::string before = read_file(path);
    const auto refuses = ThrowsMessage<Refusal>(HasSubstr(cause));
    EXPECT_THAT(find({"a"}), IsEmpty());
    EXPECT_THAT([&] { database.entries(); }, refuses);
    EXPECT_THAT([&] { database.store(entry("b", 1, 2), std::nullopt); }, refuses);
    EXPECT_THAT([&] { database.forget([](const TuningEntry&) { return true; }); }, refuses);
    EXPECT_TRUE(read_file(path) == before) << cause;
  }
  void start_again() const {
    fs::remove(path);
    database.store(entry("a", 20, 1.5), std::nullopt);
  }

  const TemporaryFolder root;
  const fs::path path = root.path() / "é ?#%20" / "tuning.db";
  const ScopedVariable variable{"LEVADA_TUNING_DB", path.native()};
  const TuningDatabase database{path};
};

TEST(SizeClassTest, IsTheNearestPowerOfTwo) {
  EXPECT_EQ(size_class(1024), 10);
  EXPECT_EQ(size_class(1448), 10);
  EXPECT_EQ(size_class(1449), 11);
  for (const double bytes : {0.0, 1.0, -5.0, std::nan("")}) EXPECT_EQ(size_class(bytes), 0);
  EXPECT_EQ(size_class(INFINITY), kLargestSizeClass);
}

TEST(TuningPathTest, IsInTheDataFolder) {
  const ScopedVariable unchosen("LEVADA_TUNING_DB", std::nullopt), home("HOME", "/home/me");
  const ScopedVariable relative("XDG_DATA_HOME", "data");
  EXPECT_EQ(tuning_database_path(), "/home/me/.local/share/levada/tuning.db");
  const ScopedVariable absolute("XDG_DATA_HOME", "/data");
  EXPECT_EQ(tuning_database_path(), "/data/levada/tuning.db");
}

TEST_F(TuningDatabaseTest, ReadingCreatesAndChangesNothing) {
  EXPECT_THAT(find({"a"}), IsEmpty());
  EXPECT_THAT(database.entries(), IsEmpty());
  EXPECT_THAT(database.forget([](const TuningEntry&) { return true; }), IsEmpty());
  EXPECT_TRUE(fs::is_empty(root.path()));

  start_again();
  const auto changed =
      std::pair(fs::last_write_time(path), fs::last_write_time(path.parent_path()));
  fs::permissions(path, fs::perms::owner_read);
  fs::permissions(path.parent_path(), fs::perms::owner_read | fs::perms::owner_exec);
  EXPECT_THAT(find({"a"}), SizeIs(1));
  EXPECT_THAT(database.entries(), ElementsAre(entry("a", 20, 1.5)));
  EXPECT_EQ(changed, std::pair(fs::last_write_time(path), fs::last_write_time(path.parent_path())));
  fs::permissions(path.parent_path(), fs::perms::owner_all);
}

TEST_F(TuningDatabaseTest, AFolderThatCannotBeWrittenIsNamedAsTheCause) {
  const bool is_root = geteuid() == 0;
  fs::create_directory(path.parent_path());
  fs::permissions(root.path(), fs::perms::others_exec, fs::perm_options::add);
  fs::permissions(path.parent_path(), fs::perms::owner_exec | fs::perms::others_exec);
  // Nothing is read-only to root.
  if (is_root && seteuid(65534) != 0) GTEST_SKIP() << "there is no other user";
  EXPECT_THAT([&] { database.prepare_to_write(); }, ThrowsMessage<Refusal>(HasSubstr("denied")));
  EXPECT_TRUE(!is_root || seteuid(0) == 0);
  fs::permissions(path.parent_path(), fs::perms::owner_all);
}

TEST_F(TuningDatabaseTest, FindsThoseOfTheRegionsOnThisMachineInOrder) {
  TuningEntry elsewhere = entry("a", 5, 9);
  elsewhere.machine = "another";
  database.merge(std::vector{entry("b", 12, 1.1), entry("a", 20, 1.2, 16), entry("a", 10, 1.3),
                             entry("c", 10, 1.4), elsewhere});
  const std::vector<Winner> winners = find({"b", "a", "b", "' OR 1 --"});
  ASSERT_THAT(winners, SizeIs(3));
  EXPECT_EQ(winners[0].speedup, 1.3);
  EXPECT_EQ(winners[1].size_class, 20);
  EXPECT_EQ(winners[1].recipe, depth(16));
  EXPECT_EQ(winners[2].region, "b");
  EXPECT_THAT(find_winners(std::vector<std::string>{"a"}, "opencl:999"), IsEmpty());
}

TEST_F(TuningDatabaseTest, AWinnerGivesWayOnlyToOneThatBeatIt) {
  start_again();
  EXPECT_FALSE(database.store(entry("a", 20, 1.2, 4), std::nullopt));
  EXPECT_FALSE(database.store(entry("a", 20, 1.2, 4), to_json(depth(2))));
  EXPECT_TRUE(database.store(entry("a", 20, 1.2, 4), to_json(depth(8))));
  EXPECT_THAT(database.entries(), ElementsAre(entry("a", 20, 1.2, 4)));
}

TEST_F(TuningDatabaseTest, MergingKeepsTheBetterInAnyOrderAndOnlyOnce) {
  const std::vector ours{entry("a", 1, 2, 2), entry("b", 1, 1.1, 2), entry("c", 1, 1.5, 2)};
  const std::vector theirs{entry("a", 1, 1.5, 4), entry("b", 1, 1.2, 4), entry("c", 1, 1.5, 4),
                           entry("d", 1, 3, 4)};
  database.merge(ours);
  const TuningDatabase::Merged first = database.merge(theirs);
  EXPECT_EQ(std::tuple(first.added, first.replaced, first.kept), std::tuple(1, 2, 1));
  EXPECT_THAT(database.entries(), ElementsAre(ours[0], theirs[1], theirs[2], theirs[3]));
  const std::string before = read_file(path);
  EXPECT_EQ(database.merge(theirs).kept, 4);
  EXPECT_TRUE(read_file(path) == before);

  const TuningDatabase other(root.path() / "other.db");
  other.merge(theirs);
  other.merge(ours);
  EXPECT_EQ(other.entries(), database.entries());
}

TEST_F(TuningDatabaseTest, AMergeThatFailsChangesNothing) {
  start_again();
  TuningEntry huge = entry("z", 1, 2);
  huge.file.assign(2'000'000, 'f');
  for (const TuningEntry& bad : {entry("z", 1, NAN), entry("z", 64, 2), huge})
    EXPECT_THROW(database.merge(std::vector{entry("a", 20, 9), entry("b", 1, 2), bad}), Refusal);
  EXPECT_THAT(database.entries(), ElementsAre(entry("a", 20, 1.5)));
}

TEST_F(TuningDatabaseTest, AReaderDoesNotSeeAnUnfinishedChange) {
  start_again();
  const Stranger writer(path);
  writer.run("BEGIN IMMEDIATE; DELETE FROM winners");
  EXPECT_THAT(find({"a"}), SizeIs(1));
  writer.run("COMMIT");
  EXPECT_THAT(find({"a"}), IsEmpty());
}

TEST_F(TuningDatabaseTest, AnEntryThatCannotBeReadIsIgnoredAndStays) {
  for (const char* damage :
       {"UPDATE winners SET recipe = '{'", "UPDATE winners SET speedup = 9e999",
        "UPDATE winners SET recipe = replace(recipe, '\"version\": 1', '\"version\": 2')",
        "UPDATE winners SET speedup = 'fast'", "UPDATE winners SET file = NULL",
        "UPDATE winners SET date = -1"}) {
    start_again();
    Stranger(path).run(damage);
    database.store(entry("b", 20, 2), std::nullopt);
    EXPECT_THAT(find({"a", "b"}), SizeIs(1)) << damage;
    const TuningEntry faulty = database.entries().at(0);
    EXPECT_NE(faulty.fault, "") << damage;
    EXPECT_FALSE(database.store(entry("a", 20, 99), faulty.recipe));
    EXPECT_EQ(database.merge(std::vector{entry("a", 20, 99)}).kept, 1);
    EXPECT_THAT(database.forget([](const TuningEntry& each) { return !each.fault.empty(); }),
                ElementsAre(faulty));
    EXPECT_THAT(database.entries(), ElementsAre(entry("b", 20, 2)));
  }
}

TEST_F(TuningDatabaseTest, AFileThatIsNotOursIsIgnoredAndStays) {
  const std::pair<const char*, const char*> cases[] = {
      {"PRAGMA user_version = 2", "format version 2"},
      {"PRAGMA application_id = 7", "another program"},
      {"PRAGMA application_id = 0", "another program"},
      {"DROP TABLE winners", "its tables"},
      {"ALTER TABLE winners RENAME TO old; CREATE VIEW winners AS SELECT * FROM old", "its tables"},
      {"CREATE TRIGGER t AFTER INSERT ON winners BEGIN DELETE FROM winners; END", "its tables"},
      {"CREATE INDEX i ON winners (length(recipe))", "its tables"}};
  for (const auto& [edit, cause] : cases) {
    start_again();
    Stranger(path).run(edit);
    expect_ignored_and_untouched(cause);
  }
  start_again();
  fs::resize_file(path, fs::file_size(path) / 2);
  expect_ignored_and_untouched("damaged");
  replace_file(path, "These are my notes.");
  expect_ignored_and_untouched("not an SQLite database");
}

TEST_F(TuningDatabaseTest, WhatIsNoOrdinaryFileIsNotOpened) {
  start_again();
  fs::resize_file(path, 65 << 20);
  EXPECT_THAT([&] { database.entries(); }, ThrowsMessage<Refusal>(HasSubstr("64 MiB")));
  fs::remove(path);
  ASSERT_EQ(mkfifo(path.c_str(), S_IRWXU), 0);
  EXPECT_THAT(find({"a"}), IsEmpty());
  EXPECT_THAT([&] { database.prepare_to_write(); }, ThrowsMessage<Refusal>(HasSubstr("regular")));
}

TEST_F(TuningDatabaseTest, AnEmptyFileIsAnEmptyDatabase) {
  fs::create_directory(path.parent_path());
  replace_file(path, "");
  EXPECT_THAT(database.entries(), IsEmpty());
  EXPECT_TRUE(database.store(entry("a", 1, 2), std::nullopt));
}

TEST_F(TuningDatabaseTest, AnyDamageIsRefusedOrReadWithoutHarm) {
  std::vector<TuningEntry> entries(60);
  for (int place = 0; place < 60; ++place) entries[place] = entry(place % 2 ? "a" : "b", place, 2);
  database.merge(entries);
  const std::string whole = read_file(path);
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string bytes = whole;
    // The start of a page holds its structure.
    for (int count = 0; count < 3; ++count)
      bytes[random() % (bytes.size() / 4096) * 4096 + random() % 128] = static_cast<char>(random());
    replace_file(path, bytes);
    for (const Winner& winner : find({"a"})) EXPECT_EQ(winner.region, "a");
    try {
      EXPECT_LE(database.entries().size(), entries.size());
    } catch (const Refusal&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace levada::driver
