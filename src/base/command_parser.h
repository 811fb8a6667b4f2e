// Parses the command line of every gpuward program. A program declares its commands and options to
// CLI11. This parser adds stricter rules: a command accepts only the options that it has declared
// itself, and an empty value is an error. Use it from one thread.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <CLI/CLI.hpp>

#include "base/error.h"

namespace gpuward {

/// A command line, divided into the command's name, its options and its positional arguments.
/// Nothing in it has been validated yet.
struct CommandArguments {
  struct Option {
    std::string flag;                  ///< Such as "--gpu" or "-o".
    std::optional<std::string> value;  ///< Unset for a switch, or if the value is missing.
    bool attached = false;             ///< The value was written as in "--gpu=0" or "-ofile".
  };

  /// Fails if an option is not in `flags`, a space-separated list. `mode` ends the error message
  /// and says when the restriction applies, as in "with --node".
  Result<> AllowOnly(std::string_view flags, std::string_view mode) const;

  CLI::App* command = nullptr;
  std::vector<std::string> path;  ///< The names of the command and its subcommand.
  std::string title;              ///< Such as "gpuward job show".
  std::vector<Option> options;
  std::vector<std::string> positionals;
  std::vector<std::string> without_path;  ///< The words as typed, except those of `path`.
};

/// Options may appear before, between or after the names of a command and its subcommand.
class CommandParser {
 public:
  /// `examples` are whole command lines, and must outlive the parser. A command's help shows the
  /// first few examples that start with that command.
  CommandParser(CLI::App& root, std::vector<std::string_view> examples)
      : root_(root), examples_(std::move(examples)) {}

  /// Lets this option's value be empty. Other options refuse an empty value, because it most likely
  /// comes from an unset shell variable.
  CLI::Option* AllowEmpty(CLI::Option* option);

  /// Makes the command's first positional argument end its options. That word and the following
  /// ones are another program's command line, and stay unparsed in `CommandArguments::positionals`.
  CLI::App* AllowTrailingWords(CLI::App* command);

  /// Sets the hint that is printed when `flag` is passed to `command`, which does not accept it.
  void Advise(const CLI::App* command, const std::string& flag, std::string advice);

  /// Finds the command that `words` name, and separates its options from its positional arguments.
  CommandArguments Classify(const std::vector<std::string>& words) const;

  /// Validates the arguments, and stores their values in the variables that the options are bound
  /// to. Returns false if the user asked for the help or the version, which is then printed.
  Result<bool> Parse(const CommandArguments& arguments) const;

 private:
  std::string HelpText(const CommandArguments& arguments) const;
  Result<> CheckCommand(const CommandArguments& arguments) const;
  Result<> CheckOption(const CommandArguments& arguments,
                       const CommandArguments::Option& given) const;
  Result<> CheckAllKnown(const CommandArguments& arguments) const;

  CLI::App& root_;
  std::vector<std::string_view> examples_;
  std::set<const CLI::Option*> may_be_empty_;
  std::set<const CLI::App*> with_trailing_words_;
  std::map<std::pair<const CLI::App*, std::string>, std::string> advice_;
};

}  // namespace gpuward
