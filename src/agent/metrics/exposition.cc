#include "agent/metrics/exposition.h"

#include <fmt/core.h>

#include "base/formats/json_writer.h"
#include "base/text/unicode.h"

namespace gpuward::agent {
namespace {

// The formats can escape no control but the newline, and people read this output in terminals.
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

}  // namespace

Labels& Labels::Add(std::string_view name, std::string_view value) {
  text_.append(text_.empty() ? "" : ",").append(name).append("=\"");
  AppendEscaped(text_, value, true);
  text_ += '"';
  return *this;
}

void Exposition::Family(std::string name, Type type, std::string_view help) {
  constexpr std::string_view kTotal = "_total";
  const bool open_metrics = format_ == Format::kOpenMetrics;
  name_ = std::move(name);
  std::string_view family = name_;
  // OpenMetrics wants a counter's samples to end in _total, and its family not to. A dialect's
  // counter has to keep its name, and so loses its type.
  if (open_metrics && type == Type::kCounter) {
    if (family.ends_with(kTotal)) {
      family.remove_suffix(kTotal.size());
    } else {
      type = Type::kUntyped;
    }
  }
  std::string_view type_name = open_metrics ? "unknown" : "untyped";
  if (type != Type::kUntyped) type_name = type == Type::kGauge ? "gauge" : "counter";

  heading_ = fmt::format("# HELP {} ", family);
  AppendEscaped(heading_, help, open_metrics);
  heading_ += fmt::format("\n# TYPE {} {}\n", family, type_name);
}

void Exposition::Sample(const Labels& labels, double value) {
  StartSample(labels);
  AppendNumber(text_, value);
  text_ += '\n';
}

void Exposition::Sample(const Labels& labels, std::string_view value) {
  StartSample(labels);
  text_.append(value) += '\n';
}

void Exposition::StartSample(const Labels& labels) {
  text_.append(heading_).append(name_);
  heading_.clear();
  if (!labels.Text().empty()) text_.append("{").append(labels.Text()).append("}");
  text_ += ' ';
}

std::string Exposition::Finish() && {
  if (format_ == Format::kOpenMetrics) text_ += "# EOF\n";
  return std::move(text_);
}

}  // namespace gpuward::agent
