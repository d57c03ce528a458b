#include <gmock/gmock.h>

#include <csignal>

#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/process.hpp"
#include "support/scoped_variable.hpp"

namespace levada {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

long file_count(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
}

TEST(Digest, DependsOnTheBytesAndOnTheirBoundaries) {
  EXPECT_EQ(digest({"ab", "c"}), digest({"ab", "c"}));
  EXPECT_NE(digest({"ab", "c"}), digest({"ab", "d"}));
  EXPECT_NE(digest({"ab", "c"}), digest({"a", "bc"}));
  EXPECT_NE(digest({}), digest({""}));
  EXPECT_THAT(digest({"ab"}), testing::MatchesRegex("[0-9a-f]{32}"));
}

TEST(Files, KeepEveryByte) {
  const TemporaryFolder folder;
  const std::string bytes = std::string(100'000, '\0') + "\xff\r\n";
  replace_file(folder.path() / "file", bytes);
  EXPECT_EQ(read_file(folder.path() / "file"), bytes);
}

TEST(Files, ReplacementLeavesAReaderTheOldContents) {
  const TemporaryFolder folder;
  const fs::path path = folder.path() / "file";
  replace_file(path, "old");
  const File reader = File::open(path);
  replace_file(path, "new");
  EXPECT_EQ(reader.contents(), "old");
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(file_count(folder.path()), 1);
}

TEST(Files, AFailedReplacementLeavesNoDraft) {
  const TemporaryFolder folder;
  fs::create_directory(folder.path() / "taken");
  EXPECT_THROW(replace_file(folder.path() / "taken", "text"), SystemRefusal);
  EXPECT_EQ(file_count(folder.path()), 1);
}

TEST(Files, AnErrorNamesTheFileAndTheCause) {
  const TemporaryFolder folder;
  EXPECT_THAT([&] { read_file(folder.path() / "absent"); },
              ThrowsMessage<SystemRefusal>(HasSubstr("absent: No such file")));
}

TEST(TemporaryFolder, IsPrivateAndGoesWithItsContents) {
  fs::path path;
  {
    const TemporaryFolder folder;
    path = folder.path();
    replace_file(path / "file", "text");
    EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
  }
  EXPECT_FALSE(fs::exists(path));
}

TEST(Process, ArgumentsMeetNoShell) {
  const ProcessResult result = run_program("/bin/echo", {"$HOME; *", "a  b"});
  EXPECT_EQ(result.output, "$HOME; * a  b\n");
  EXPECT_EQ(result.failure, std::nullopt);
}

TEST(Process, ReportsBothStreamsAndHowItEnded) {
  const ProcessResult result = run_program("/bin/sh", {"-c", "echo one; echo two >&2; exit 3"});
  EXPECT_EQ(result.output, "one\ntwo\n");
  EXPECT_EQ(result.failure, "exited with status 3");
  EXPECT_EQ(run_program("/bin/sh", {"-c", "kill -9 $$"}).failure, "was killed by signal 9");
}

TEST(Process, WaitsEvenIfTheHostIgnoresItsChildren) {
  const auto saved = std::signal(SIGCHLD, SIG_IGN);
  const ProcessResult result = run_program("/bin/sh", {"-c", "sleep 0.02; echo done"});
  std::signal(SIGCHLD, saved);
  EXPECT_EQ(result.output, "done\n");
}

TEST(Process, AMissingProgramIsRefused) {
  const TemporaryFolder folder;
  EXPECT_THROW(run_program(folder.path() / "absent", {}), SystemRefusal);
}

TEST(FindProgram, TakesTheFirstExecutableFileInAnAbsoluteFolder) {
  const TemporaryFolder plain, relative, first, second;
  for (const TemporaryFolder* folder : {&plain, &relative, &first, &second}) {
    replace_file(folder->path() / "tool", "");
    if (folder != &plain) fs::permissions(folder->path() / "tool", fs::perms::owner_all);
  }
  const ScopedVariable path("PATH", plain.path().native() + ":" +
                                        fs::relative(relative.path()).native() + ":" +
                                        first.path().native() + ":" + second.path().native());
  EXPECT_EQ(find_program("tool"), first.path() / "tool");
  EXPECT_EQ(find_program(second.path() / "tool"), second.path() / "tool");
  EXPECT_EQ(find_program("absent"), std::nullopt);
}

}  // namespace
}  // namespace levada
