#include "compat/dcgmi/arguments.h"

#include <getopt.h>

#include <algorithm>
#include <climits>

#include "base/text/strings.h"

namespace gpuward::compat::dcgmi {
namespace {

/// getopt_long gives this plus a flag's position for its name, so that no letter is mistaken for
/// it.
constexpr int kFirstName = 256;

Result<> CheckHost(const std::string& host) {
  const std::string name = Lower(host.substr(0, host.rfind(':')));
  if (name == "localhost" || name == "127.0.0.1") return {};
  return BadInput("this dcgmi reads only the node that it runs on, and not " + Quoted(host),
                  "`gpuward --node NAME` reaches the others");
}

}  // namespace

Result<Arguments> Arguments::Parse(std::span<char*> words, std::span<const Flag> flags,
                                   const std::string& hint) {
  std::vector<Flag> all{{'h', "help"}, {0, "host", "HOST"}};
  all.insert(all.end(), flags.begin(), flags.end());
  std::string letters = "+:";
  std::vector<option> names;
  for (const Flag& flag : all) {
    if (flag.letter != 0) letters.append(1, flag.letter).append(flag.value ? ":" : "");
    names.push_back({flag.name, flag.value ? required_argument : no_argument, nullptr,
                     kFirstName + static_cast<int>(names.size())});
  }
  names.emplace_back();

  Arguments arguments;
  const int count = static_cast<int>(words.size());
  while (optind < count) {
    const char* word = words[static_cast<std::size_t>(optind)];
    const int found = getopt_long(count, words.data(), letters.c_str(), names.data(), nullptr);
    if (found == ':') return BadInput(Quoted(word) + " needs a value");
    if (found == '?' || found == -1)
      return BadInput(fmt::format("this dcgmi's {} does not take {}", words[0], Quoted(word)),
                      hint);
    const Flag& flag = found >= kFirstName
                           ? all[static_cast<std::size_t>(found - kFirstName)]
                           : *std::ranges::find(all, static_cast<char>(found), &Flag::letter);
    if (flag.value != nullptr && Trim(optarg).empty())
      return BadInput(Quoted(word) + " needs a value");
    if (!arguments.values_.emplace(flag.name, flag.value ? optarg : "").second)
      return BadInput(fmt::format("--{} is given twice", flag.name));
  }
  TRY(CheckHost(arguments.Text("host", "localhost")));
  return arguments;
}

std::string Arguments::Text(std::string_view name, std::string_view otherwise) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::string(otherwise) : found->second;
}

Result<int> Arguments::Integer(std::string_view name, int least, int otherwise) const {
  if (!Has(name)) return otherwise;
  const auto number = ParseInteger(Text(name));
  if (number && *number >= least && *number <= INT_MAX) return static_cast<int>(*number);
  return BadInput(fmt::format("--{} takes a whole number from {}, and not {}", name, least,
                              Quoted(Text(name))));
}

Result<std::string_view> Arguments::OneOf(const std::vector<std::string_view>& names) const {
  const auto given = [&](std::string_view name) { return Has(name); };
  if (std::ranges::count_if(names, given) == 1) return *std::ranges::find_if(names, given);
  return BadInput(
      fmt::format("give {}--{}", names.size() > 1 ? "exactly one of " : "", Join(names, ", --")),
      "--help lists the flags");
}

std::string Synopsis(std::span<const Flag> flags) {
  std::vector<std::string> parts;
  for (const Flag& flag : flags) {
    parts.push_back(fmt::format("[{}--{}{}{}]",
                                flag.letter != 0 ? fmt::format("-{}|", flag.letter) : "", flag.name,
                                flag.value ? " " : "", flag.value ? flag.value : ""));
  }
  return Join(parts, " ");
}

}  // namespace gpuward::compat::dcgmi
