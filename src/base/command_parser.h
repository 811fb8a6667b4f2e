// The command line of every gpuward program. Commands and options are declared to CLI11, and this
// parser holds each command to the options that it has declared itself.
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

/// A command line, sorted into its parts. Nothing has been checked yet.
struct CommandArguments {
  struct Option {
    std::string flag;                  ///< Such as "--gpu" or "-o".
    std::optional<std::string> value;  ///< None for a switch, or if the line ends too early.
    bool attached = false;             ///< Whether the value was in the flag's own word.
  };

  /// Refuses the first option that is not in `flags`, which has spaces between its items. `mode`
  /// ends the message, as in "with --node".
  Result<> AllowOnly(std::string_view flags, std::string_view mode) const;

  CLI::App* command = nullptr;
  std::vector<std::string> path;  ///< The names of the command and its subcommand.
  std::string title;              ///< Such as "gpuward job show".
  std::vector<Option> options;
  std::vector<std::string> positionals;
  std::vector<std::string> without_path;  ///< Every word but those of `path`, as it was typed.
};

/// Options may stand before, between or after the names of a command.
class CommandParser {
 public:
  explicit CommandParser(CLI::App& root) : root_(root) {}

  /// Lets the option's value be empty. Any other empty value is refused, since it most likely
  /// comes from an unset variable.
  CLI::Option* AllowEmpty(CLI::Option* option);

  /// The command's first positional ends its options. That word and all after it stay in
  /// `CommandArguments::positionals` unparsed, as they are another program's command line.
  CLI::App* AllowTrailingWords(CLI::App* command);

  /// Says what to do in place of giving `flag` to `command`, which does not take it.
  void Advise(const CLI::App* command, const std::string& flag, std::string advice);

  CommandArguments Sort(const std::vector<std::string>& words) const;

  /// Checks the arguments, and stores their values where the command's options say. Gives false if
  /// the help or the version was asked for, and has been printed.
  Result<bool> Parse(const CommandArguments& arguments) const;

 private:
  Result<> CheckCommand(const CommandArguments& arguments) const;
  Result<> CheckOption(const CommandArguments& arguments,
                       const CommandArguments::Option& given) const;
  Result<> CheckAllKnown(const CommandArguments& arguments) const;

  CLI::App& root_;
  std::set<const CLI::Option*> may_be_empty_;
  std::set<const CLI::App*> with_trailing_words_;
  std::map<std::pair<const CLI::App*, std::string>, std::string> advice_;
};

}  // namespace gpuward
