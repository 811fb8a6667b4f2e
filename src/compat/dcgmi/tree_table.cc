#include "compat/dcgmi/tree_table.h"

#include "base/formats/json_writer.h"
#include "compat/dcgmi/output.h"

namespace gpuward::compat::dcgmi {
namespace {

std::string RowsOf(const TreeTable& tree, const std::vector<TreeRow>& branches, std::size_t depth) {
  const std::string arrow = depth == 0 ? "" : std::string(3 * (depth - 1), ' ') + "-> ";
  std::string text;
  for (const TreeRow& branch : branches) {
    text += Row(arrow + branch.label, tree.label_width, branch.value, tree.value_width);
    for (const std::string& line : branch.overflow)
      text += Row("", tree.label_width, line, tree.value_width);
    text += RowsOf(tree, branch.children, depth + 1);
  }
  return text;
}

void WriteLines(JsonWriter& json, std::string_view key, const std::vector<std::string>& lines) {
  if (!lines.empty())
    json.Key(key).Array(lines, [&](const std::string& line) { json.Value(line); });
}

void WriteBranches(JsonWriter& json, std::string_view key, const std::vector<TreeRow>& branches) {
  if (branches.empty()) return;
  json.Key(key).Object([&] {
    for (const TreeRow& branch : branches) {
      json.Key(branch.label).Object([&] {
        WriteBranches(json, "children", branch.children);
        WriteLines(json, "overflow", branch.overflow);
        if (branch.children.empty() || !branch.value.empty()) json.Field("value", branch.value);
      });
    }
  });
}

}  // namespace

std::string TreeTable::Render(bool json) const {
  if (json) {
    JsonWriter writer;
    writer.Object([&] {
      WriteBranches(writer, "body", body);
      WriteLines(writer, "header", header);
    });
    return std::move(writer).Finish();
  }
  const std::string border = Border('-', label_width, value_width);
  std::string text = border;
  for (const std::string& line : header)
    text += fmt::format("| {} |\n", Padded(line, label_width + 3 + value_width));
  if (!header.empty()) text += Border('=', label_width, value_width);
  return text + RowsOf(*this, body, 0) + border;
}

}  // namespace gpuward::compat::dcgmi
