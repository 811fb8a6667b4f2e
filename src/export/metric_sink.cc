#include "export/metric_sink.h"

#include "base/text/unicode.h"

namespace gpuward::exporter {

LabelSet& LabelSet::Add(std::string_view name, std::string_view value) {
  text_.append(text_.empty() ? "" : ",").append(name).append("=\"");
  AppendEscaped(text_, value, true);
  text_ += '"';
  return *this;
}

std::vector<std::pair<std::string, std::string>> LabelSet::Pairs() const {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (std::size_t at = 0; at < text_.size(); at += 2) {  // The step skips the quote and the comma.
    const std::size_t equals = text_.find('=', at);
    std::string& value = pairs.emplace_back(text_.substr(at, equals - at), "").second;
    for (at = equals + 2; text_[at] != '"'; ++at) {
      const bool escaped = text_[at] == '\\';
      if (escaped) ++at;
      value += escaped && text_[at] == 'n' ? '\n' : text_[at];
    }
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
