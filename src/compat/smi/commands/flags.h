// Parses the flags of a command line, as a table of `FlagSpec`s describes them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gpuward::compat::smi {

struct FlagSpec {
  enum Kind { kSwitch, kValue, kOptionalValue, kRefused };

  std::string_view names;  ///< Separated by commas. `Flags` knows the flag by its first name.
  Kind kind = kSwitch;
  std::string_view instead = {};  ///< The gpuward command to use in place of a refused flag.
};

/// The flags of one command line. If a flag is given twice, its last value counts, except in
/// `List`.
class Flags {
 public:
  /// Accepts -h and -i, and the flags of `specs`. A value follows `=`, or is the next argument.
  /// `subcommand` is empty if the command line has none.
  static Result<Flags> Parse(std::string_view subcommand, std::span<const FlagSpec> specs,
                             std::span<char* const> arguments);

  bool Has(std::string_view flag) const { return Value(flag).has_value(); }
  std::optional<std::string_view> Value(std::string_view flag) const;

  /// Returns the flags that were given, in their order and by their first names.
  std::vector<std::string_view> Names() const;

  /// Returns the entries of all the flag's values, which are separated by commas.
  std::vector<std::string> List(std::string_view flag) const;

  /// Returns nothing if the flag or its optional value is absent. Fails unless the value is a
  /// number of at least `least`.
  Result<std::optional<unsigned>> Number(std::string_view flag, unsigned least) const;

 private:
  std::vector<std::pair<std::string_view, std::string_view>> values_;
};

}  // namespace gpuward::compat::smi
