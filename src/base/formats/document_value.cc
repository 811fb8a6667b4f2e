#include "base/formats/document_value.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text/strings.h"

namespace gpuward {

Result<> DocumentValue::AllowOnly(std::span<const std::string_view> keys) const {
  if (kind != Kind::kMap && kind != Kind::kEmpty) {
    return Reject("expected \"key: value\" settings, with a space after each colon",
                  "the keys here are " + Join(keys, ", "));
  }
  for (const DocumentValue& child : children) {
    if (std::ranges::find(keys, child.key) != keys.end()) continue;
    return BadInput(fmt::format("{}: unknown key {}{}", child.Place(), Quoted(child.key),
                                key.empty() ? "" : " under " + key),
                    fmt::format("the nearest valid key is \"{}\"; the valid keys are {}",
                                ClosestMatch(child.key, keys), Join(keys, ", ")));
  }
  return {};
}

Result<> DocumentValue::CheckNoDuplicateKeys() const {
  std::map<std::string_view, int> first_lines;
  for (const DocumentValue& child : children) {
    if (const auto [first, is_first] = first_lines.emplace(child.key, child.line); !is_first) {
      return child.Reject(
          fmt::format("already given on line {}", first->second),
          "write the key only once, because one of the two values would be ignored");
    }
  }
  return {};
}

const DocumentValue* DocumentValue::Find(std::string_view name) const {
  if (kind != Kind::kMap) return nullptr;
  const auto found = std::ranges::find(children, name, &DocumentValue::key);
  return found == children.end() ? nullptr : &*found;
}

Result<const DocumentValue*> DocumentValue::Member(std::string_view name) const {
  const DocumentValue* member = Find(name);
  if (!member) return Reject(fmt::format("\"{}\" is missing", name));
  return member;
}

std::span<const DocumentValue> DocumentValue::Items() const {
  if (kind == Kind::kList || kind == Kind::kEmpty) return children;
  return {this, 1};
}

Result<std::string> DocumentValue::Text() const {
  if (kind == Kind::kList) return Reject("expected one value, not a list");
  if (kind == Kind::kMap) {
    return Reject("expected a value, not \"key: value\"", "quote a value that contains \": \"");
  }
  if (text.empty()) return Reject("the value is missing");
  return text;
}

Result<std::int64_t> DocumentValue::Integer(std::int64_t min, std::int64_t max) const {
  const auto number = ParseNumber(TRY(Text()));
  if (!number || *number < static_cast<double>(min) || *number > static_cast<double>(max) ||
      *number != static_cast<double>(static_cast<std::int64_t>(*number))) {
    return Reject(fmt::format("{} is not a whole number from {} to {}", Quoted(text), min, max));
  }
  return static_cast<std::int64_t>(*number);
}

Result<bool> DocumentValue::Boolean() const {
  constexpr std::array<std::string_view, 6> kSpellings{"true", "false", "yes", "no", "on", "off"};
  return TRY(OneOf(kSpellings)) % 2 == 0;
}

Result<std::size_t> DocumentValue::OneOf(std::span<const std::string_view> words) const {
  const auto found = std::ranges::find(words, Lower(TRY(Text())));
  if (found != words.end()) return found - words.begin();
  return Reject("unknown value " + Quoted(text),
                fmt::format("the nearest valid value is \"{}\"; the valid values are {}",
                            ClosestMatch(text, words), Join(words, ", ")));
}

Result<std::vector<std::size_t>> DocumentValue::ListOf(
    std::span<const std::string_view> words) const {
  std::vector<std::size_t> positions;
  for (const DocumentValue& item : Items()) {
    const std::string written = TRY(item.Text());
    DocumentValue word = item;
    for (const std::string_view piece : Split(written, ',')) {
      word.text = Trim(piece);
      positions.push_back(TRY(word.OneOf(words)));
    }
  }
  return positions;
}

std::string DocumentValue::Place() const { return fmt::format("{}:{}", *file, line); }

Failure DocumentValue::Reject(std::string_view cause, std::string hint) const {
  return BadInput(
      fmt::format("{}: {}{}{}", Place(), key.substr(0, 80), key.empty() ? "" : ": ", cause),
      std::move(hint));
}

}  // namespace gpuward
