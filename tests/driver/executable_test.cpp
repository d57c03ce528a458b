#include "driver/executable.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <thread>

#include "codegen/parts.hpp"
#include "support/files.hpp"
#include "support/scoped_variable.hpp"

namespace levada::driver {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

codegen::CSource source_of(std::string text) {
  codegen::CSource source;
  source.text = std::move(text);
  return source;
}

codegen::CSource returning(int status) {
  return source_of(
      fmt::format("__attribute__((visibility(\"default\")))\n"
                  "int levada_main(const void* runtime, const void* arguments, void* results) {{ "
                  "return {}; }}\n",
                  status));
}

int run(const Executable& executable) { return executable.entry(nullptr, nullptr, nullptr); }

/// Builds through a wrapper that logs each of its runs, into a cache of its own.
class Loading : public testing::Test {
 protected:
  Loading() {
    replace_file(log, "");
    set_compiler(forwarding);
  }

  void set_compiler(const std::string& script) const {
    replace_file(wrapper,
                 fmt::format("#!/bin/sh\necho \"$@\" >> '{}'\n{}\n", log.native(), script));
    fs::permissions(wrapper, fs::perms::owner_all);
  }
  int builds() const {
    const std::string text = read_file(log);
    int count = 0;
    for (std::size_t at = 0; (at = text.find(" -o ", at)) != std::string::npos; ++at) ++count;
    return count;
  }

  const std::string forwarding = "exec cc \"$@\"";
  const TemporaryFolder root;
  const fs::path wrapper = root.path() / "compiler";
  const fs::path log = root.path() / "log";
  const fs::path cache = root.path() / "cache";
  const ScopedVariable compiler_variable{"LEVADA_CC", wrapper};
  const ScopedVariable cache_variable{"LEVADA_CACHE_DIR", cache};
  const ScopedVariable size_variable{"LEVADA_CACHE_SIZE", std::nullopt};
};

TEST_F(Loading, ProgramsLoadedTogetherStayDistinct) {
  const Executable loaded[] = {load_source(returning(0), false), load_source(returning(1), false),
                               load_source(returning(2), false)};
  for (int n = 0; n < 3; ++n) EXPECT_EQ(run(loaded[n]), n);
  EXPECT_FALSE(fs::exists(cache));
}

TEST_F(Loading, TheLastCopyUnloadsTheCode) {
  Executable executable = load_source(returning(1), false);
  void* address = reinterpret_cast<void*>(executable.entry);
  Dl_info place;
  EXPECT_NE(dladdr(address, &place), 0);
  executable = {};
  EXPECT_EQ(dladdr(address, &place), 0);
}

TEST_F(Loading, ThreadsThatWantTheSameSourceShareOneBuild) {
  Executable loaded[4];
  {
    std::vector<std::jthread> threads;
    for (Executable& result : loaded) {
      threads.emplace_back([&result] { result = load_source(returning(7), false); });
    }
  }
  for (const Executable& executable : loaded) EXPECT_EQ(run(executable), 7);
  EXPECT_EQ(builds(), 1);
}

TEST_F(Loading, EachLoadKeepsItsOwnFailureTable) {
  codegen::CSource second = returning(1);
  second.failures.emplace_back();
  const Executable first = load_source(returning(1), false);
  EXPECT_EQ(load_source(second, false).source.failures.size(), 1U);
  EXPECT_EQ(builds(), 1);
}

TEST_F(Loading, ACacheHitNeedsNeitherTheCompilerNorATemporaryFolder) {
  load_source(returning(5), true);
  replace_file(log, "");
  const ScopedVariable temporary("TMPDIR", root.path() / "absent");
  EXPECT_EQ(run(load_source(returning(5), true)), 5);
  EXPECT_EQ(read_file(log), "");
}

TEST_F(Loading, CodeAlreadyLoadedStillReachesTheCache) {
  const Executable uncached = load_source(returning(5), false);
  load_source(returning(5), true);
  EXPECT_FALSE(fs::is_empty(cache));
  EXPECT_EQ(builds(), 1);
}

TEST_F(Loading, AChangedCompilerMisses) {
  load_source(returning(5), true);
  set_compiler("# upgraded\n" + forwarding);
  load_source(returning(5), true);
  EXPECT_EQ(builds(), 2);
}

TEST_F(Loading, ADamagedEntryIsRebuiltAndMended) {
  load_source(returning(5), true);
  for (const auto& entry : fs::directory_iterator(cache)) fs::resize_file(entry, 5000);
  EXPECT_EQ(run(load_source(returning(5), true)), 5);
  EXPECT_EQ(run(load_source(returning(5), true)), 5);
  EXPECT_EQ(builds(), 2);
}

TEST_F(Loading, AnUnusableCacheFolderCostsOnlyTheCaching) {
  const ScopedVariable inside_a_file("LEVADA_CACHE_DIR", log / "cache");
  EXPECT_EQ(run(load_source(returning(5), true)), 5);
}

TEST_F(Loading, AMalformedCacheSizeIsRefused) {
  const ScopedVariable size("LEVADA_CACHE_SIZE", "lots");
  EXPECT_THAT([] { load_source(returning(5), true); },
              ThrowsMessage<Refusal>(HasSubstr("LEVADA_CACHE_SIZE is 'lots'")));
}

TEST_F(Loading, AMissingCompilerSaysWhatToDo) {
  const auto attempt = [] { load_source(returning(5), false); };
  const ScopedVariable path("PATH", root.path());
  const ScopedVariable chosen("LEVADA_CC", "gcc -O2");
  EXPECT_THAT(attempt, ThrowsMessage<Refusal>(HasSubstr("LEVADA_CC is 'gcc -O2'")));
  const ScopedVariable unchosen("LEVADA_CC", std::nullopt);
  EXPECT_THAT(attempt, ThrowsMessage<Refusal>(HasSubstr("apt install gcc")));
}

TEST_F(Loading, AFailedBuildReportsTheOutputAndCachesNothing) {
  EXPECT_THAT([] { load_source(source_of("#error out of tune\n"), true); },
              ThrowsMessage<Refusal>(AllOf(HasSubstr("status 1"), HasSubstr("out of tune"))));
  EXPECT_THAT([] { load_source(source_of("int unrelated;\n"), true); },
              ThrowsMessage<Refusal>(HasSubstr("levada_main")));
  set_compiler("echo nothing to do");
  EXPECT_THAT([] { load_source(returning(5), true); },
              ThrowsMessage<Refusal>(HasSubstr("wrote no library:\nnothing to do")));
  EXPECT_TRUE(fs::is_empty(cache));
}

TEST_F(Loading, ALongProgramIsBuiltInParts) {
  const std::string filler = "/*" + std::string(7000, ' ') + "*/\n";
  const std::vector<codegen::Definition> definitions{
      {.signature = "int one(void)", .body = filler + "return 1;", .stands_alone = true},
      {.signature = "int two(void)", .body = filler + "return 2 * one();", .stands_alone = true},
      {.signature = "int levada_main(void* runtime, void* arguments, void* results)",
       .body = "return 10 * two() + one();",
       .is_exported = true}};
  const codegen::DealtText dealt = codegen::deal_into_parts(definitions, 3);
  ASSERT_EQ(dealt.parts, 3);
  codegen::CSource source = source_of(dealt.text);
  EXPECT_EQ(run(load_source(source, false)), 21) << "the text stands as one file too";
  source.parts = dealt.parts;
  EXPECT_EQ(run(load_source(source, false)), 21);
  EXPECT_EQ(builds(), 1 + 3 + 1);
}

}  // namespace
}  // namespace levada::driver
