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
  return BadInput(fmt::format("gpuward's front does not support \"{} {}\"", subcommand, flag),
                  spec ? fmt::format("use `{}` instead", spec->instead)
                       : fmt::format("`nvidia-smi {} -h` lists the supported flags", subcommand));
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
    if (spec->kind == FlagSpec::kValue) {
      if (!has_inline_value && next != arguments.end() && **next != '-') value = *next++;
      if (value.empty()) return BadInput(fmt::format("{} needs a value", flag));
    } else if (has_inline_value) {
      return BadInput(fmt::format("{} takes no value", flag));
    }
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

std::vector<std::string> Flags::List(std::string_view flag) const {
  std::vector<std::string> entries;
  for (std::string_view list = Value(flag).value_or(""); !list.empty();)
    entries.emplace_back(library::ConsumeEntry(list));
  return entries;
}

Result<std::optional<unsigned>> Flags::Number(std::string_view flag, unsigned least) const {
  const auto text = Value(flag);
  if (!text) return std::nullopt;
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text->begin(), text->end(), number);
  if (error == std::errc() && end == text->end() && number >= least) return number;
  return BadInput(
      fmt::format("{} takes a whole number of at least {}, not \"{}\"", flag, least, *text));
}

}  // namespace gpuward::compat::smi
