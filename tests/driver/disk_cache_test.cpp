#include "driver/disk_cache.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/scoped_variable.hpp"

namespace levada::driver {
namespace {

namespace fs = std::filesystem;

class DiskCacheTest : public testing::Test {
 protected:
  /// Room for three values of `value`'s size.
  static constexpr std::uint64_t kCapacity = 3500;

  fs::path entry(const std::string& key) const { return folder / (key + ".levada"); }
  void age(const fs::path& file, int hours) const {
    fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::hours(hours));
  }

  const TemporaryFolder root;
  const fs::path folder = root.path() / "nested" / "cache";
  const DiskCache cache = DiskCache::open(folder, kCapacity).value();
  const std::string a = digest({"a"}), b = digest({"b"}), c = digest({"c"}), d = digest({"d"});
  const std::string value = std::string(1000, 'v');
};

TEST_F(DiskCacheTest, FindsWhatWasStoredAndKeepsItPrivate) {
  EXPECT_EQ(cache.find(a), std::nullopt);
  cache.store(a, value);
  EXPECT_EQ(DiskCache::open(folder, kCapacity).value().find(a), value);
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(entry(a)).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(DiskCacheTest, ADamagedEntryIsAMissUntilItIsStoredAgain) {
  cache.store(a, value);
  const std::string good = read_file(entry(a));
  std::string flipped = good;
  flipped[500] ^= 1;
  for (const std::string& bad :
       {std::string(), good.substr(0, 9), good.substr(0, 700), flipped, good + "v"}) {
    replace_file(entry(a), bad);
    EXPECT_EQ(cache.find(a), std::nullopt);
  }
  cache.store(a, value);
  EXPECT_EQ(cache.find(a), value);
}

TEST_F(DiskCacheTest, AnotherKeysEntryOrAnotherKindOfFileIsAMiss) {
  cache.store(a, value);
  fs::rename(entry(a), entry(b));
  ASSERT_EQ(mkfifo(entry(c).c_str(), S_IRWXU), 0);
  fs::create_directory(entry(d));
  for (const std::string& key : {b, c, d}) EXPECT_EQ(cache.find(key), std::nullopt);
}

TEST_F(DiskCacheTest, DistrustsWhatOthersCanWrite) {
  for (const fs::perms extra : {fs::perms::group_write, fs::perms::others_write}) {
    cache.store(a, value);
    fs::permissions(entry(a), extra, fs::perm_options::add);
    EXPECT_EQ(cache.find(a), std::nullopt);
    fs::permissions(folder, fs::perms::owner_all | extra);
    EXPECT_FALSE(DiskCache::open(folder, kCapacity));
  }
}

TEST_F(DiskCacheTest, DistrustsWhatBelongsToSomeoneElse) {
  cache.store(a, value);
  const uid_t other = geteuid() + 1;
  if (chown(entry(a).c_str(), other, getegid()) != 0) GTEST_SKIP() << "cannot give a file away";
  EXPECT_EQ(cache.find(a), std::nullopt);
  ASSERT_EQ(chown(folder.c_str(), other, getegid()), 0);
  EXPECT_FALSE(DiskCache::open(folder, kCapacity));
}

TEST_F(DiskCacheTest, EvictsWhatWasUsedLongestAgo) {
  int hours = 3;
  for (const std::string& key : {a, b, c}) {
    cache.store(key, value);
    age(entry(key), hours--);
  }
  ASSERT_EQ(cache.find(a), value);
  cache.store(d, value);
  EXPECT_EQ(cache.find(b), std::nullopt);
  for (const std::string& key : {a, c, d}) EXPECT_EQ(cache.find(key), value);
}

TEST_F(DiskCacheTest, EvictsAbandonedDraftsButNoStrangersFile) {
  const fs::path draft = entry(a).native() + ".x1Y2z3";
  const fs::path stranger = folder / (b + ".txt");
  for (const fs::path& file : {draft, stranger}) replace_file(file, std::string(kCapacity, 'x'));
  age(stranger, 1);
  cache.store(c, value);
  EXPECT_FALSE(fs::exists(draft));
  EXPECT_TRUE(fs::exists(stranger));
}

TEST_F(DiskCacheTest, AValueThatCannotFitDisplacesNothing) {
  cache.store(a, value);
  cache.store(b, std::string(kCapacity, 'x'));
  EXPECT_FALSE(fs::exists(entry(b)));
  EXPECT_EQ(cache.find(a), value);
}

TEST_F(DiskCacheTest, AWriteThatRunsOutOfRoomLeavesNothing) {
  rlimit saved{};
  getrlimit(RLIMIT_FSIZE, &saved);
  const rlimit small{100, saved.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  cache.store(a, value);
  setrlimit(RLIMIT_FSIZE, &saved);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST_F(DiskCacheTest, TheEnvironmentPicksTheFolder) {
  const auto stores_in = [&](const fs::path& expected) {
    DiskCache::from_environment().value().store(a, value);
    return fs::remove(root.path() / expected / (a + ".levada"));
  };
  const ScopedVariable size("LEVADA_CACHE_SIZE", std::nullopt);
  const ScopedVariable unchosen("LEVADA_CACHE_DIR", "");
  const ScopedVariable relative("XDG_CACHE_HOME", "relative");
  const ScopedVariable home("HOME", root.path());
  EXPECT_TRUE(stores_in(".cache/levada"));
  const ScopedVariable xdg("XDG_CACHE_HOME", root.path() / "xdg");
  EXPECT_TRUE(stores_in("xdg/levada"));
  const ScopedVariable chosen("LEVADA_CACHE_DIR", root.path() / "chosen/");
  EXPECT_TRUE(stores_in("chosen"));
}

TEST(CacheSize, TakesBinaryUnits) {
  EXPECT_EQ(parse_cache_size("0"), 0U);
  EXPECT_EQ(parse_cache_size("4096"), 4096U);
  EXPECT_EQ(parse_cache_size("3k"), 3U << 10);
  EXPECT_EQ(parse_cache_size("500MB"), 500U << 20);
  EXPECT_EQ(parse_cache_size("8GiB"), 8ULL << 30);
}

TEST(CacheSize, RefusesAnythingElseByName) {
  for (const char* text :
       {"big", "-1", "1.5G", "G", "1X", "1Gi", " 1", "99999999999999999999", "16777216T"}) {
    EXPECT_THAT([&] { parse_cache_size(text); },
                testing::ThrowsMessage<Refusal>(
                    testing::HasSubstr(std::string("LEVADA_CACHE_SIZE is '") + text)));
  }
}

}  // namespace
}  // namespace levada::driver
