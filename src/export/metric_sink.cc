#include "export/metric_sink.h"

#include "base/text/unicode.h"

namespace gpuward::exporter {

LabelSet& LabelSet::Add(std::string_view name, std::string_view value) {
  text_.append(text_.empty() ? "" : ",").append(name).append("=\"");
  AppendEscaped(text_, value, true);
  text_ += '"';
  return *this;
}

std::vector<std::pair<std::string_view, std::string>> LabelSet::Pairs() const {
  std::vector<std::pair<std::string_view, std::string>> pairs;
  for (std::size_t start = 0; start < text_.size();) {
    std::size_t at = text_.find('=', start);
    std::string& value =
        pairs.emplace_back(std::string_view(text_).substr(start, at - start), "").second;
    for (at += 2; text_[at] != '"'; ++at) {
      const bool is_escape = text_[at] == '\\';
      if (is_escape) ++at;
      value += is_escape && text_[at] == 'n' ? '\n' : text_[at];
    }
    start = at + 2;
  }
  return pairs;
}

void AppendEscaped(std::string& out, std::string_view text, bool escape_quotes) {
  while (!text.empty()) {
    const char32_t character = TakeCharacter(text);
    if (character == '\n') {
      out += "\\n";
      continue;
    }
    if (character == '\\' || (character == '"' && escape_quotes)) out += '\\';
    AppendCharacter(out, IsControl(character) ? kReplacementCharacter : character);
  }
}

}  // namespace gpuward::exporter
