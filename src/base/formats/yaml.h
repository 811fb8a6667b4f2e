// A YAML or JSON document as plain values that remember where they were written.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gpuward {

/// Every accessor refuses a value of the wrong shape, naming the file, the line and the key.
struct Yaml {
  enum class Kind { kEmpty, kText, kList, kMap };

  Kind kind = Kind::kEmpty;
  std::string key;             ///< The key that it stands under; for a list's items, the list's.
  std::string text;            ///< Quoted and bare scalars are the same.
  std::vector<Yaml> children;  ///< A list's items or a map's values, in the order written.
  std::shared_ptr<const std::string> file;
  int line = 1;

  /// Checks that this is a map, or empty, and has no key but these.
  Result<> AllowOnly(std::span<const std::string_view> keys) const;
  Result<> AllowOnly(std::initializer_list<std::string_view> keys) const {
    return AllowOnly(std::span(keys.begin(), keys.size()));
  }

  /// Refuses a map in which a key is repeated.
  Result<> CheckKeysDiffer() const;

  /// A map's value, or null.
  const Yaml* Find(std::string_view name) const;

  /// Likewise, but it has to be there.
  Result<const Yaml*> Member(std::string_view name) const;

  /// A list's items. A lone value is a list of one, and nothing a list of none.
  std::span<const Yaml> Items() const;

  Result<std::string> Text() const;
  Result<std::int64_t> Integer(std::int64_t least, std::int64_t most) const;

  Result<bool> Boolean() const;

  /// The position of this text among `words`, ignoring case.
  Result<std::size_t> OneOf(std::span<const std::string_view> words) const;

  /// Likewise for each item of a list, in which commas separate too.
  Result<std::vector<std::size_t>> SomeOf(std::span<const std::string_view> words) const;

  /// "file:line".
  std::string Place() const;
  Failure Reject(std::string_view cause, std::string hint = {}) const;
};

/// Takes a file's bytes, which may be JSON. Texts are trimmed, and merge keys are applied. Refuses
/// a repeated key, a second document, more than 32 levels, and more than 100,000 values once
/// aliases are expanded.
Result<Yaml> ParseYaml(std::string_view bytes, const std::string& file);
Result<Yaml> ReadYamlFile(const std::string& path);

}  // namespace gpuward
