#include "llvm/driver/command_line.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>

namespace levada::cc {
namespace {

/// `list` has a space on both sides of each word.
bool is_in(std::string_view list, std::string_view word) {
  return !word.empty() && word.find(' ') == std::string_view::npos &&
         list.find(' ' + std::string(word) + ' ') != std::string_view::npos;
}

bool takes_next(std::string_view option) {
  return (option.starts_with("-X") && option.size() > 2) ||
         is_in(
             " -A -B -D -F -G -I -L -MF -MJ -MQ -MT -T -U -arch -b -ccc-gcc-name"
             " -ccc-install-dir -cxx-isystem -dependency-dot -dependency-file -dumpdir -e"
             " -fdebug-compilation-dir -fmodules-user-build-path -framework -ftrapv-handler"
             " -gen-cdb-fragment-path -idirafter -iframework -imacros -imultilib -include"
             " -include-pch -iprefix -iquote -isysroot -isystem -isystem-after -ivfsoverlay"
             " -iwithprefix -iwithprefixbefore -iwithsysroot -l -meabi -mllvm"
             " -module-dependency-dir -mthread-model -o -resource-dir -rpath"
             " -serialize-diagnostics -specs -stdlib++-isystem -target -u -vfsoverlay"
             " -working-directory -x -z --analyzer-output --config --define-macro"
             " --for-linker --force-link --imacros --include --include-directory --language"
             " --library-directory --no-system-header-prefix --output --param --prefix"
             " --print-file-name --print-prog-name --rtlib --serialize-diagnostics --std"
             " --stdlib --sysroot --system-header-prefix --undefine-macro ",
             option);
}

bool is_levada_target(std::string_view target) {
  const std::size_t colon = target.find(':');
  const std::string_view number = colon == std::string_view::npos ? "0" : target.substr(colon + 1);
  return target == "cpu" ||
         (is_in(" cuda hip opencl ", target.substr(0, colon)) && !number.empty() &&
          number.find_first_not_of("0123456789") == std::string_view::npos);
}

bool has_runtime(std::string_view triple) {
  return triple.starts_with("x86_64-") &&
         (triple.ends_with("-linux-gnu") || triple.ends_with("-linux"));
}

bool is_stream(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

class Reader {
 public:
  explicit Reader(CommandLine& line) : line_(line) {}

  void read(const Arguments& arguments) {
    bool has_only_inputs = false;
    for (std::size_t n = 0; n < arguments.size(); ++n) {
      const std::string& word = arguments[n];
      if (!has_only_inputs && word.starts_with("--levada-")) {
        own_option(word);
        is_respelled_ = true;
      } else if (word == "--" && !has_only_inputs) {
        // It would make inputs of what we add. clang cannot compile a file that needs it anyway.
        has_only_inputs = is_respelled_ = true;
        end_of_options_ = line_.for_clang.size();
      } else if (has_only_inputs || !word.starts_with('-') || word == "-") {
        line_.is_for_clang_alone |= word.starts_with('-') && word != "-";
        input(line_.for_clang.emplace_back(word));
      } else if (!takes_next(word)) {
        option(word);
        line_.for_clang.push_back(word);
      } else if (n + 1 < arguments.size()) {
        option(word + (word == "-target" || word.starts_with("--") ? "=" : "") + arguments[++n]);
        line_.for_clang.insert(line_.for_clang.end(), {word, arguments[n]});
      } else {
        line_.is_for_clang_alone = true;
        line_.for_clang.push_back(word);
      }
    }
  }

  /// Response files stay as they are if they can, since the words in them may be too many to pass.
  void finish(const Arguments& given) {
    line_.is_for_clang_alone |= is_foreign_ || is_narrow_;
    line_.compiles = has_source_ && !stops_at_text_;
    line_.links = has_linker_input_ && !stops_at_text_ && !stops_at_object_ &&
                  (!lacks_c_library_ || c_library_);
    if (!is_respelled_ && !c_library_) line_.for_clang = given;
    line_.end_of_inputs = c_library_.value_or(line_.for_clang.size());
    if (end_of_options_ && line_.is_for_clang_alone)
      line_.for_clang.insert(line_.for_clang.begin() + static_cast<long>(*end_of_options_), "--");
  }

 private:
  void own_option(const std::string& word) {
    if (word == "--levada-reorder") {
      line_.reorder = true;
    } else if (word == "--levada-explain") {
      line_.explain = true;
    } else if (word == "--levada-instrument") {
      line_.instrument = true;
    } else if (word.starts_with("--levada-target=")) {
      line_.target = word.substr(word.find('=') + 1);
      if (!is_levada_target(line_.target)) {
        throw std::invalid_argument("invalid value '" + line_.target + "' in '" + word +
                                    "'; the targets are cpu, cuda, hip and opencl, or one with a "
                                    "number, as in cuda:1");
      }
    } else {
      throw std::invalid_argument("unknown argument '" + word +
                                  "'; Levada's are --levada-explain, --levada-instrument, "
                                  "--levada-reorder and --levada-target=");
    }
  }

  void option(const std::string& word) {
    const std::string value = word.substr(word.find('=') + 1);
    const auto starts = [&](auto... beginnings) { return (word.starts_with(beginnings) || ...); };
    stops_at_text_ |= is_in(
        " -E -M -MM -fsyntax-only -emit-ast -module-file-info -verify-pch --analyze"
        " --dependencies --precompile --preprocess --user-dependencies ",
        word);
    stops_at_object_ |= is_in(" -c -S -r --assemble --compile --emit-static-lib ", word);
    lacks_c_library_ |= is_in(" -nostdlib -nodefaultlibs -nolibc --no-standard-libraries ", word);
    line_.asks_for_help |= is_in(" --help -help --help-hidden ", word);
    line_.is_static |= is_in(" -static --static -static-pie ", word);
    line_.writes_output |= is_in(" -o- -o/dev/stdout -MF- --output=- ", word);
    line_.is_for_clang_alone |= starts("-cc1", "--driver-mode=cl", "--driver-mode=cpp") ||
                                is_in(" -ffreestanding -mkernel ", word);
    has_linker_input_ |= starts("-l", "-Wl,", "-Xlinker");
    if (word == "-lc" && !c_library_) c_library_ = line_.for_clang.size();
    if (is_in(" -m16 -m32 -mx32 -m64 ", word)) is_narrow_ = word != "-m64";
    if (starts("-target=", "--target=")) is_foreign_ = !has_runtime(value);
    if (starts("-march=")) line_.is_for_this_machine = value == "native";
    if (starts("-O") && !starts("-ObjC")) line_.optimizes = word != "-O0";
    if (starts("--optimize")) line_.optimizes = value != "0";
    if (starts("-x")) language_ = word.substr(2);
    if (starts("--language=")) language_ = value;
    if (starts("-Rpass")) line_.remark_options.push_back(word);
  }

  void input(const std::string& path) {
    const bool is_standard = path == "-" || path == "/dev/stdin";
    line_.reads_input |= is_standard;
    line_.writes_output |= is_standard;
    line_.is_for_clang_alone |= path.starts_with('@') || (!is_standard && is_stream(path));
    const std::string ending = path.substr(path.rfind('.') + 1);
    const bool is_by_name = language_ == "none";
    if (is_by_name ? is_in(" h hh hpp hxx H ", ending) : language_.ends_with("-header")) return;
    has_linker_input_ = true;
    line_.has_early_c_library |= c_library_.has_value();
    has_source_ |= is_by_name
                       ? is_in(" c i C cc CC cp cpp CPP cxx CXX c++ C++ ii cppm pcm ", ending)
                       : is_in(" c c++ cpp-output c++-cpp-output c++-module ", language_);
  }

  CommandLine& line_;
  std::string language_ = "none";
  std::optional<std::size_t> c_library_;
  std::optional<std::size_t> end_of_options_;
  bool is_respelled_ = false;
  bool has_source_ = false;
  bool has_linker_input_ = false;
  bool stops_at_text_ = false;
  bool stops_at_object_ = false;
  bool lacks_c_library_ = false;
  bool is_foreign_ = false;
  bool is_narrow_ = false;
};

}  // namespace

CommandLine::CommandLine(const Arguments& given) {
  Reader reader(*this);
  reader.read(expand_response_files(given));
  reader.finish(given);
}

}  // namespace levada::cc
