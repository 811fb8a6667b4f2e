#include "compat/smi/commands/subcommand.h"

namespace gpuward::compat::smi {
namespace {

struct NamedParser {
  std::string_view name;
  Result<Subcommand> (*parse)(std::span<char* const>);
};

constexpr auto kParsers = std::to_array<NamedParser>({
    {"dmon", ParseDmon},
    {"pmon", ParsePmon},
    {"topo", ParseTopo},
    {"nvlink", ParseNvlink},
    {"mig", ParseMig},
});

const NamedParser* FindParser(std::string_view name) {
  return std::ranges::find(kParsers, name, &NamedParser::name);
}

}  // namespace

bool StartsWithSubcommand(std::span<char* const> arguments) {
  return !arguments.empty() && FindParser(arguments.front()) != kParsers.end();
}

Result<Subcommand> ParseSubcommand(std::span<char* const> arguments) {
  return FindParser(arguments.front())->parse(arguments.subspan(1));
}

}  // namespace gpuward::compat::smi
