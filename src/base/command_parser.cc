#include "base/command_parser.h"

#include <algorithm>

#include "base/text/strings.h"

namespace gpuward {
namespace {

constexpr const char* kFlagCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";

bool IsOption(std::string_view word) { return word.size() > 1 && word.starts_with('-'); }

bool TakesValue(const CLI::Option* option) {
  return option != nullptr && option->get_items_expected_min() > 0;
}

/// Looks for the option in `command`, and then in all of its subcommands. Returns null if none has
/// it.
const CLI::Option* FindOption(const CLI::App& command, const std::string& flag) {
  const CLI::Option* option = command.get_option_no_throw(flag);
  for (const CLI::App* subcommand : command.get_subcommands({})) {
    if (!option) option = FindOption(*subcommand, flag);
  }
  return option;
}

/// Splits "--flag=value" and "-fvalue".
CommandArguments::Option SplitOption(const std::string& word) {
  const bool is_long = word.starts_with("--");
  const std::size_t end = is_long ? word.find('=') : 2;
  if (end >= word.size()) return {word, std::nullopt};
  return {word.substr(0, end), word.substr(is_long ? end + 1 : end), true};
}

std::string SeeHelp(const CommandArguments& arguments) {
  return fmt::format("see `{} --help`", arguments.title);
}

/// A URL or a connection string may contain a password, so an error message must not repeat it.
std::string SafeToShow(const std::string& word) {
  return word.contains("://") || word.contains('=') ? "that is a URL or has a = in it"
                                                    : Quoted(word);
}

Result<> CheckPositionals(const CommandArguments& arguments) {
  const auto declared =
      arguments.command->get_options([](CLI::Option* option) { return option->get_positional(); });
  const bool any_number = !declared.empty() && declared.back()->get_allow_extra_args();
  for (std::size_t i = 0; i < arguments.positionals.size(); ++i) {
    const std::string& word = arguments.positionals[i];
    if (i >= declared.size() && !any_number) {
      return BadInput(
          fmt::format("`{}` does not take the argument {}", arguments.title, SafeToShow(word)),
          SeeHelp(arguments));
    }
    if (word.empty()) {
      return BadInput(
          declared[std::min(i, declared.size() - 1)]->get_name() + ": the value is empty",
          "check for an unset variable");
    }
  }
  return {};
}

}  // namespace

Result<> CommandArguments::AllowOnly(std::string_view flags, std::string_view mode) const {
  const std::vector<std::string_view> allowed = Split(flags, ' ');
  for (const Option& option : options) {
    if (std::ranges::count(allowed, option.flag) == 0)
      return BadInput(fmt::format("`{}` does not take {} {}", title, option.flag, mode),
                      "leave it out, since it would have no effect");
  }
  return {};
}

CLI::Option* CommandParser::AllowEmpty(CLI::Option* option) {
  may_be_empty_.insert(option);
  return option;
}

CLI::App* CommandParser::AllowTrailingWords(CLI::App* command) {
  with_trailing_words_.insert(command);
  return command;
}

void CommandParser::Advise(const CLI::App* command, const std::string& flag, std::string advice) {
  advice_[{command, flag}] = std::move(advice);
}

CommandArguments CommandParser::Classify(const std::vector<std::string>& words) const {
  CommandArguments sorted;
  sorted.command = &root_;
  sorted.title = root_.get_name();
  bool options_ended = false;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto named = sorted.command->get_subcommands(
        [&](CLI::App* subcommand) { return subcommand->get_name() == *word; });
    if (!named.empty() && !options_ended && sorted.positionals.empty()) {
      sorted.command = named.front();
      sorted.path.push_back(*word);
      sorted.title += " " + *word;
      continue;
    }
    sorted.without_path.push_back(*word);
    if (options_ended || !IsOption(*word)) {
      sorted.positionals.push_back(*word);
      options_ended = options_ended || with_trailing_words_.contains(sorted.command);
    } else if (*word == "--") {
      options_ended = true;
    } else {
      CommandArguments::Option& given = sorted.options.emplace_back(SplitOption(*word));
      const CLI::Option* option = FindOption(*sorted.command, given.flag);
      if (!option) option = FindOption(root_, given.flag);
      if (!given.attached && TakesValue(option) && word + 1 != words.end())
        given.value = sorted.without_path.emplace_back(*++word);
    }
  }
  return sorted;
}

Result<bool> CommandParser::Parse(const CommandArguments& arguments) const {
  CLI::App& command = *arguments.command;
  const auto is_help = [](const auto& given) {
    return given.flag == "--help" || given.flag == "-h";
  };
  if (std::ranges::any_of(arguments.options, is_help) ||
      (&command == &root_ && arguments.positionals == std::vector<std::string>{"help"})) {
    fmt::print("{}", HelpText(arguments));
    return false;
  }
  TRY(CheckCommand(arguments));
  TRY(CheckAllKnown(arguments));
  std::vector<std::string> words;
  for (const CommandArguments::Option& given : arguments.options) {
    TRY(CheckOption(arguments, given));
    words.push_back(given.flag);
    if (given.value) words.push_back(*given.value);
  }
  if (!with_trailing_words_.contains(&command) && !arguments.positionals.empty()) {
    TRY(CheckPositionals(arguments));
    words.emplace_back("--");
    words.insert(words.end(), arguments.positionals.begin(), arguments.positionals.end());
  }
  try {
    std::ranges::reverse(words);
    command.parse(words);
  } catch (const CLI::Success& request) {
    command.exit(request);
    return false;
  } catch (const CLI::ExcludesError& error) {
    return BadInput(error.what(), "give only one of them");
  } catch (const CLI::ParseError& error) {
    return BadInput(error.what(), SeeHelp(arguments));
  }
  return true;
}

std::string CommandParser::HelpText(const CommandArguments& arguments) const {
  constexpr int kMaxExamples = 4;
  const std::string& title = arguments.title;
  std::string text =
      arguments.command->help(arguments.command == &root_ ? "" : title.substr(0, title.rfind(' ')));
  text += text.ends_with("\n\n") ? "Examples:\n" : "\nExamples:\n";
  for (int shown = 0; const std::string_view example : examples_) {
    if ((example == title || example.starts_with(title + ' ')) && shown++ < kMaxExamples)
      text += fmt::format("  {}\n", example);
  }
  return text;
}

Result<> CommandParser::CheckCommand(const CommandArguments& arguments) const {
  const CLI::App& command = *arguments.command;
  std::vector<std::string_view> names;
  for (const CLI::App* subcommand : command.get_subcommands({}))
    names.emplace_back(subcommand->get_name());
  if (names.empty() || (arguments.positionals.empty() && command.get_require_subcommand_min() == 0))
    return {};
  // Report an unknown option first, because its value would be mistaken for a command's name.
  const auto is_unknown = [&](const auto& given) { return !FindOption(root_, given.flag); };
  if (std::ranges::any_of(arguments.options, is_unknown)) return CheckAllKnown(arguments);
  if (arguments.positionals.empty())
    return BadInput(fmt::format("`{}` takes one of {}", arguments.title, Join(names, ", ")));
  const std::string& word = arguments.positionals.front();
  return BadInput(fmt::format("`{}` has no command {}", arguments.title, SafeToShow(word)),
                  fmt::format("the nearest is {}; it takes one of {}", ClosestMatch(word, names),
                              Join(names, ", ")));
}

Result<> CommandParser::CheckOption(const CommandArguments& arguments,
                                    const CommandArguments::Option& given) const {
  const CLI::Option* option = arguments.command->get_option(given.flag);
  if (!TakesValue(option))
    return given.value ? BadInput(given.flag + " takes no value", "pass the flag without a value")
                       : Result<>();
  // An unset and unquoted shell variable vanishes, so the next option lands in the value's place.
  const bool is_next_option =
      given.value && !given.attached && IsOption(*given.value) &&
      arguments.command->get_option_no_throw(SplitOption(*given.value).flag) != nullptr;
  if (!given.value || is_next_option)
    return BadInput(given.flag + ": the value is missing", SeeHelp(arguments));
  if (!may_be_empty_.contains(option) &&
      given.value->find_first_not_of(", \t\r\n") == std::string::npos)
    return BadInput(given.flag + ": the value is missing", "check for an unset variable");
  return {};
}

Result<> CommandParser::CheckAllKnown(const CommandArguments& arguments) const {
  constexpr std::size_t kMaxFlagLength = 40;
  std::vector<std::string> unknown;
  for (const CommandArguments::Option& given : arguments.options) {
    // The rest of a mistyped word may be a password, so the message shows only the flag.
    const std::size_t end = std::min(given.flag.find_first_not_of(kFlagCharacters), kMaxFlagLength);
    if (arguments.command->get_option_no_throw(given.flag) == nullptr)
      unknown.push_back(given.flag.substr(0, end));
  }
  if (unknown.empty()) return {};
  const std::string& flag = unknown.front();
  std::vector<std::string> known;
  for (const CLI::Option* option : arguments.command->get_options()) {
    if (option->nonpositional() && !option->get_group().empty())
      known.push_back(option->get_name());
  }
  std::string hint = SeeHelp(arguments);
  if (const auto advice = advice_.find({arguments.command, flag}); advice != advice_.end()) {
    hint = advice->second;
  } else if (!FindOption(root_, flag)) {
    const std::vector<std::string_view> names(known.begin(), known.end());
    hint = fmt::format("the nearest is {}; {}", ClosestMatch(flag, names), hint);
  }
  return BadInput(fmt::format("`{}` does not take {}", arguments.title, Join(unknown, ", ")), hint);
}

}  // namespace gpuward
