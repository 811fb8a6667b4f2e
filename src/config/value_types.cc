#include "config/value_types.h"

#include <algorithm>
#include <cctype>

#include "base/formats/text_file.h"
#include "base/text/strings.h"
#include "config/config.h"
#include "model/selector.h"

namespace gpuward::config {
namespace {

constexpr auto kFreeTextKeys = NameList("action", "on_change", "on_warning", "reboot_command");

constexpr const char* kQuoteHint =
    "look for a quote that is not closed, or a line that is indented too far";

bool IsSelectorKey(std::string_view key) {
  return key == "include" || key == "exclude" || key == "gpus";
}

/// Returns the words of the text, without YAML's brackets, commas, quotes and list dashes.
std::vector<std::string> WordsIn(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return std::string_view("\t\n[]{},\"'").contains(c); }, ' ');
  std::vector<std::string> words;
  for (const std::string_view word : Split(text, ' ')) {
    if (!word.empty() && word != "-") words.emplace_back(word);
  }
  return words;
}

bool IsFilterKey(std::string_view key) {
  return IsSelectorKey(key) || key == "disable" || key == "offer" || key == "privacy";
}

/// Whether `key: word` is a setting that withholds GPUs or readings.
bool IsFilter(std::string_view key, const std::string& word) {
  // YAML's comment, anchor, alias, tag or block scalar stands between the key and its value.
  if (IsFilterKey(key) && std::string_view("#&*!|>").contains(word[0])) return true;
  if (IsSelectorKey(key)) return ParseSelectors(word) && (word != "all" || key == "exclude");
  if (key == "disable") return ParseEnum<Collector>(word).has_value();
  if (key == "offer") return word == "false" || word == "no" || word == "off";
  return key == "privacy" && ParseEnum<Privacy>(word);
}

/// A sentence or a program's argument may hold anything but a whole filter.
Result<> CheckFreeText(const DocumentValue& value) {
  const std::vector<std::string> words = WordsIn(value.text);
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    const std::string_view key = words[i];
    if (key.ends_with(':') && IsFilter(key.substr(0, key.size() - 1), Lower(words[i + 1]))) {
      return value.Reject(
          fmt::format("the text holds the setting {}", Quoted(words[i] + " " + words[i + 1])),
          "look for a quote that is not closed; if the text is meant, leave out that colon");
    }
  }
  return {};
}

/// Refuses a name, path, number or keyword that has a "key:" among several words.
Result<> CheckName(const DocumentValue& value) {
  const std::vector<std::string> words = WordsIn(value.text);
  const auto key = std::ranges::find_if(words, [](const std::string& word) {
    return std::isalpha(static_cast<unsigned char>(word[0])) != 0 &&
           word.find(':') == word.size() - 1;
  });
  if (words.size() < 2 || key == words.end()) return {};
  return value.Reject("the value runs on into the key " + Quoted(*key), kQuoteHint);
}

/// Two items of a list that run together make "0 - 7", which would pass for a range. The only
/// selector that accepts any text is a model's name, and no model's name has a colon.
Result<> CheckSelectors(const DocumentValue& value) {
  if (value.text.contains(" -") || value.text.contains("\n-")) {
    return value.Reject(Quoted(value.text) + " looks like two items of a list that run together",
                        fmt::format("{}; write a range without spaces, like 0-7", kQuoteHint));
  }
  for (const Selector& selector : ParseSelectors(value.text).value_or(std::vector<Selector>())) {
    if (selector.by == Selector::By::kName && selector.value.contains(':'))
      return value.Reject(Quoted(selector.text) + " runs on into another setting", kQuoteHint);
  }
  return {};
}

}  // namespace

Result<> CheckValueTypes(const DocumentValue& value) {
  for (const DocumentValue& child : value.children) TRY(CheckValueTypes(child));
  if (std::ranges::count(kFreeTextKeys, value.key) > 0) return CheckFreeText(value);
  for (const std::string* text : {&value.key, &value.text}) {
    if (const Result<> plain = CheckNoHiddenSpace(*text); !plain)
      return BadInput(value.Place() + ": " + plain.error().message, plain.error().hint);
  }
  if (value.key.empty()) return {};
  return IsSelectorKey(value.key) ? CheckSelectors(value) : CheckName(value);
}

}  // namespace gpuward::config
