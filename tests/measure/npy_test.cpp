#include "measure/capture/npy.hpp"

#include <gmock/gmock.h>

#include "support/error.hpp"

namespace levada::capture {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string npy(const std::string& dict, char version = 1) {
  std::string bytes = std::string("\x93NUMPY") + version + '\0';
  for (int place = 0; place < (version == 1 ? 2 : 4); ++place)
    bytes += static_cast<char>(dict.size() >> (8 * place));
  return bytes + dict;
}

std::string dict(const std::string& descr, const std::string& shape = "(3,)",
                 const std::string& order = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + order + ", 'shape': " + shape + ", }  \n";
}

std::string refusal(const std::string& bytes) try {
  parse_npy_header(bytes);
  return "read";
} catch (const Refusal& error) {
  return error.what();
}

TEST(Npy, ReadsEachVersion) {
  for (const char version : {1, 2, 3}) {
    const std::string bytes = npy(dict("'<c16'", "(30, 0, 4)"), version);
    const NpyHeader header = parse_npy_header(bytes + "elements");
    EXPECT_EQ(header.dtype, ir::DType::Complex128);
    EXPECT_THAT(header.shape, ElementsAre(30, 0, 4));
    EXPECT_EQ(header.bytes, bytes.size());
  }
}

TEST(Npy, ReadsTheSpellingOfOtherWriters) {
  const NpyHeader header =
      parse_npy_header(npy(R"({"shape":(),"fortran_order":False,"descr":"|b1"})"));
  EXPECT_EQ(header.dtype, ir::DType::Bool);
  EXPECT_THAT(header.shape, ElementsAre());
}

TEST(Npy, EveryPrefixIsCutShort) {
  const std::string whole = npy(dict("'<f8'"), 2);
  for (std::size_t length = 0; length < whole.size(); ++length)
    EXPECT_THAT(refusal(whole.substr(0, length)), HasSubstr("cut short")) << length;
}

TEST(Npy, RefusalsNameTheCause) {
  std::string many_axes = "(";
  for (int axis = 0; axis < 65; ++axis) many_axes += "1,";
  const std::pair<std::string, const char*> cases[] = {
      {"PK\3\4 an archive", "not a .npy file"},
      {npy(dict("'<f8'"), 4), "version 4.0"},
      {npy(dict("'|O'")), "pickled objects"},
      {npy(dict("[('x', '<f8')]")), "records"},
      {npy(dict("'>f8'")), "\">f8\""},
      {npy(dict("'<f16'")), "\"<f16\""},
      {npy(dict("'\x1b[2J'")), "\\x1b[2J"},
      {npy(dict("'<f8'", "(3,)", "True")), "Fortran order"},
      {npy(dict("'<f8'", "(-3,)")), "malformed"},
      {npy(dict("'<f8'", "(99999999999999999999,)")), "malformed"},
      {npy(dict("'<f8'", "(3,), 'shape': (4,)")), "malformed"},
      {npy(dict("'<f8'", "(2 + 1,)")), "malformed"},
      {npy(dict("'<f8'") + "x"), "malformed"},
      {npy("{'descr': '<f8'}"), "malformed"},
      {npy(dict("'<f8'", many_axes + ")")), "more than 64 axes"},
      {npy(dict("'<f8'") + std::string(20000, ' ')), "more than 16 KiB"},
  };
  for (const auto& [bytes, cause] : cases) EXPECT_THAT(refusal(bytes), HasSubstr(cause));
}

}  // namespace
}  // namespace levada::capture
