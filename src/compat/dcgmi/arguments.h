// The flags of one of dcgmi's subsystems.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gpuward::compat::dcgmi {

struct Flag {
  char letter;  ///< 0 if it has only a name.
  const char* name;
  const char* value = nullptr;  ///< What the help calls it. Null for a switch.
};

class Arguments {
 public:
  /// `words` start with the subsystem's name. Besides `flags` it takes --help, and a --host that
  /// is this one. `hint` goes with the refusal of any other.
  static Result<Arguments> Parse(std::span<char*> words, std::span<const Flag> flags,
                                 const std::string& hint);

  bool Has(std::string_view name) const { return values_.contains(name); }
  std::string Text(std::string_view name, std::string_view otherwise = {}) const;
  Result<int> Integer(std::string_view name, int least, int otherwise) const;

  /// The one of these flags that was given. Refuses none, and several.
  Result<std::string_view> OneOf(const std::vector<std::string_view>& names) const;

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

/// "[-l|--list] [-c|--count N]".
std::string Synopsis(std::span<const Flag> flags);

}  // namespace gpuward::compat::dcgmi
