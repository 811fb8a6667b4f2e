// The tree of values that both the YAML parser and the JSON parser produce.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gpuward {

/// One value of a YAML or JSON document, with the file and line where it was written. Numbers and
/// booleans are kept as text. Each accessor returns an error for a value of the wrong kind, and the
/// error names the file, the line and the key.
struct DocumentValue {
  enum class Kind { kEmpty, kText, kList, kMap };

  Kind kind = Kind::kEmpty;
  std::string key;   ///< The value's key in its map. A list's items have the list's key.
  std::string text;  ///< A scalar's text, which is the same with or without quotes.
  std::vector<DocumentValue> children;  ///< A list's items or a map's values, in order.
  std::shared_ptr<const std::string> file;
  int line = 1;

  /// Checks that this value is empty, or is a map whose keys are all among `keys`.
  Result<> AllowOnly(std::span<const std::string_view> keys) const;
  Result<> AllowOnly(std::initializer_list<std::string_view> keys) const {
    return AllowOnly(std::span(keys.begin(), keys.size()));
  }

  Result<> CheckNoDuplicateKeys() const;

  /// Returns the map's value for this key, or null if there is none.
  const DocumentValue* Find(std::string_view name) const;

  /// Returns the map's value for this key, or an error if there is none.
  Result<const DocumentValue*> Member(std::string_view name) const;

  /// Returns a list's items. An empty value has no items, and any other value is its own only item.
  std::span<const DocumentValue> Items() const;

  /// Returns a scalar's text. Empty text is an error.
  Result<std::string> Text() const;
  Result<std::int64_t> Integer(std::int64_t min, std::int64_t max) const;

  /// Accepts true, false, yes, no, on and off, in upper or lower case.
  Result<bool> Boolean() const;

  /// Returns the position of this value's text in `words`, ignoring case.
  Result<std::size_t> OneOf(std::span<const std::string_view> words) const;

  /// Returns the position in `words` of each item of a list. An item may itself hold several words,
  /// separated by commas.
  Result<std::vector<std::size_t>> ListOf(std::span<const std::string_view> words) const;

  /// Returns "file:line".
  std::string Place() const;

  /// Returns a bad-input error whose message is "file:line: key: cause".
  Failure Reject(std::string_view cause, std::string hint = {}) const;
};

}  // namespace gpuward
