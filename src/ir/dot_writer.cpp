#include "ir/dot_writer.hpp"

#include <fmt/format.h>

#include <array>

namespace levada::ir {
namespace {

constexpr std::size_t kLongestLine = 64;
constexpr std::size_t kLongestMemlet = 32;

/// Each list follows its enumeration. The classes let a page choose other colors.
constexpr auto kShapes = std::to_array<std::string_view>({
    R"(class="array" shape=box style="rounded,filled" color="#2a6fbb" fillcolor="#dcebfb")",
    R"(class="scalar" shape=plaintext style="")",
    R"(class="tasklet" shape=octagon margin="0.02,0.01" color="#2f855a" fillcolor="#ddf3e4")",
    R"(class="library" shape=box3d margin="0.12,0.07" color="#7b4bb7" fillcolor="#ece2f9")",
    R"(class="note" shape=note color="#a9b1bb" fillcolor="#ffffff" fontsize=9)",
    R"(class="summary" shape=box style="dashed,filled" color="#6b7480" fillcolor="#eef0f3")",
    R"(class="exit" shape=box color="#b4462f" fillcolor="#fbe5df")",
});
constexpr auto kBoxes = std::to_array<std::string_view>({
    R"(class="function" color="#a9b1bb" fillcolor="#ffffff" penwidth=1)",
    R"(class="ordered" color="#a9b1bb" fillcolor="#f7f8fa" penwidth=1)",
    R"(class="parallel" color="#2a6fbb" fillcolor="#f2f7fd" penwidth=1)",
    R"(class="region" color="#d9730d" fillcolor="#fff4e5" penwidth=2.5)",
});

/// Graphviz reads backslashes and HTML's entities in a label.
std::string escaped(std::string_view line, std::size_t longest) {
  std::string text;
  std::size_t characters = 0;
  for (const char letter : line) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool continues_character = (byte & 0xc0U) == 0x80U;
    if (!continues_character && ++characters > longest) return text + "…";
    if (letter == '"' || letter == '\\') text += '\\';
    text += byte < ' ' || byte == 0x7f ? ' ' : letter;
    if (letter == '&') text += "amp;";
  }
  return text;
}

std::string joined(const DotWriter::Label& label, bool is_flush_left) {
  std::string text;
  for (const std::string& line : label)
    text += escaped(line, kLongestLine) + (is_flush_left ? "\\l" : "\\n");
  return text;
}

}  // namespace

DotWriter::Id DotWriter::shape(Shape kind, const Label& label) {
  shapes_ += fmt::format("n{} [label=\"{}\" {}]\n", size_, joined(label, kind == Shape::Note),
                         kShapes.at(static_cast<std::size_t>(kind)));
  return size_++;
}

void DotWriter::flow(Id from, Id to, std::string_view label) {
  edges_ += fmt::format("n{} -> n{}", from, to);
  edges_ +=
      label.empty() ? "\n" : fmt::format(" [label=\" {}\"]\n", escaped(label, kLongestMemlet));
}

void DotWriter::order(Id earlier, Id later, std::size_t rows) {
  edges_ += fmt::format("n{} -> n{} [style=invis weight=4 minlen={}]\n", earlier, later, rows);
}

void DotWriter::open(Box kind, const Label& label, std::string_view id) {
  const std::string own_id = id.empty() ? fmt::format("box-{}", size_) : escaped(id, kLongestLine);
  shapes_ += fmt::format("subgraph cluster{} {{\ngraph [id=\"{}\" label=\"{}\" {}]\n", size_++,
                         own_id, joined(label, true), kBoxes.at(static_cast<std::size_t>(kind)));
}

std::string DotWriter::finish(std::string_view title) const {
  // Without `newrank`, dot ranks each box by itself, and can fail on edges between boxes.
  return fmt::format(R"(digraph program {{
graph [label="{}" labelloc=t labeljust=l newrank=true nodesep=0.16 ranksep=0.2 style="rounded,filled"
       fontname="Helvetica" fontsize=10 fontcolor="#1d232b"]
node [style=filled height=0.24 width=0.3 margin="0.08,0.03" fontname="Helvetica" fontsize=10
      fontcolor="#1d232b"]
edge [arrowsize=0.55 color="#6b7480" fontname="Helvetica" fontsize=9 fontcolor="#4a535e"]
{}{}}}
)",
                     escaped(title, 2 * kLongestLine), shapes_, edges_);
}

}  // namespace levada::ir
