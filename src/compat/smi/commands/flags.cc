#include "compat/smi/commands/flags.h"

#include <array>
#include <charconv>

#include "library/list_parsing.h"

namespace gpuward::compat::smi {
namespace {

constexpr auto kCommonFlags =
    std::to_array<FlagSpec>({{"-h,--help"}, {"-i,--id", FlagSpec::kValue}});

const FlagSpec* FindSpec(std::span<const FlagSpec> specs, std::string_view flag) {
  for (const FlagSpec& spec : specs) {
    for (std::string_view names = spec.names; !names.empty();) {
      if (library::ConsumeEntry(names) == flag) return &spec;
    }
  }
  return nullptr;
}

Failure Unsupported(std::string_view subcommand, std::string_view flag, const FlagSpec* spec) {
  const std::string prefix = subcommand.empty() ? "" : fmt::format("{} ", subcommand);
  return BadInput(fmt::format("gpuward's front does not support \"{}{}\"", prefix, flag),
                  spec ? fmt::format("use `{}` instead", spec->instead)
                       : fmt::format("`nvidia-smi {}-h` lists the supported flags, and `gpuward "
                                     "--help` lists gpuward's commands",
                                     prefix));
}

}  // namespace

Result<Flags> Flags::Parse(std::string_view subcommand, std::span<const FlagSpec> specs,
                           std::span<char* const> arguments) {
  Flags flags;
  for (auto next = arguments.begin(); next != arguments.end();) {
    std::string_view value = *next++;
    const bool has_inline_value = value.contains('=');
    const std::string_view flag = library::ConsumeUntil(value, '=');
    const FlagSpec* spec = FindSpec(specs, flag);
    if (!spec) spec = FindSpec(kCommonFlags, flag);
    if (spec == nullptr || spec->kind == FlagSpec::kRefused)
      return Unsupported(subcommand, flag, spec);
    const bool takes_value = spec->kind != FlagSpec::kSwitch;
    if (has_inline_value && !takes_value) return BadInput(fmt::format("{} takes no value", flag));
    const bool takes_next =
        takes_value && !has_inline_value && next != arguments.end() && **next != '-';
    if (takes_next) value = *next++;
    if (value.empty() && (spec->kind == FlagSpec::kValue || has_inline_value || takes_next))
      return BadInput(fmt::format("{} needs a value", flag));
    flags.values_.emplace_back(spec->names.substr(0, spec->names.find(',')), value);
  }
  return flags;
}

std::optional<std::string_view> Flags::Value(std::string_view flag) const {
  std::optional<std::string_view> last;
  for (const auto& [name, value] : values_) {
    if (name == flag) last = value;
  }
  return last;
}

std::vector<std::string_view> Flags::Names() const {
  std::vector<std::string_view> names;
  names.reserve(values_.size());
  for (const auto& [name, value] : values_) names.push_back(name);
  return names;
}

std::vector<std::string> Flags::List(std::string_view flag) const {
  std::vector<std::string> entries;
  for (auto [name, list] : values_) {
    while (name == flag && !list.empty()) entries.emplace_back(library::ConsumeEntry(list));
  }
  return entries;
}

Result<std::optional<unsigned>> Flags::Number(std::string_view flag, unsigned least) const {
  const auto text = Value(flag);
  if (!text || text->empty()) return std::nullopt;
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text->begin(), text->end(), number);
  if (error == std::errc() && end == text->end() && number >= least) return number;
  return BadInput(
      fmt::format("{} takes a whole number of at least {}, not \"{}\"", flag, least, *text));
}

}  // namespace gpuward::compat::smi
