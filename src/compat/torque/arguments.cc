#include "compat/torque/arguments.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include <fmt/core.h>

#include "base/text/strings.h"
#include "model/selector.h"

namespace gpuward::compat {
namespace {

struct Flags {
  bool HasTarget() const { return !bad && values.contains('H') && values.contains('g'); }

  std::string_view prefix;
  std::map<int, std::string> values = {};
  std::string complaints = {};
  bool bad = false;
};

int NextLetter(std::span<char*> words, const char* letters) {
  return getopt(static_cast<int>(words.size()), words.data(), letters);
}

Flags ReadFlags(std::span<char*> words, const char* letters, std::string_view prefix) {
  Flags flags{prefix};
  for (int letter = 0; (letter = NextLetter(words, letters)) != -1;) {
    const std::string value = optarg ? optarg : "";
    // TORQUE takes any word for mode 0.
    const bool illegal = letter == 'm' ? ParseInteger(value) < 0 || ParseInteger(value) > 3
                                       : (letter == 'H' || letter == 'g') && value.empty();
    if (illegal) {
      flags.complaints +=
          fmt::format("{}: illegal -{:c} value\n", letter == 'g' ? prefix : Trim(prefix),
                      static_cast<char>(letter));
    }
    flags.bad = flags.bad || illegal || letter == '?';
    // Only one of two hosts, GPUs or modes would be acted on.
    if (flags.values.emplace(letter, value).first->second != value) {
      flags.complaints +=
          fmt::format("{}: -{:c} is given twice\n", prefix, static_cast<char>(letter));
      flags.bad = true;
    }
  }
  for (const char* operand : words.subspan(std::min<std::size_t>(optind, words.size()))) {
    flags.complaints += fmt::format("{}: unexpected argument {}\n", prefix, Quoted(operand));
    flags.bad = true;
  }
  return flags;
}

GpuRequest RequestFor(const Flags& flags, Instruction instruction) {
  // TORQUE knows a GPU by its PCI address alone, and so "0" must not come to mean an index.
  const std::string& id = flags.values.at('g');
  const bool uuid = id.starts_with("GPU-") && !id.contains(',');
  return {flags.prefix, Lower(flags.values.at('H')), uuid ? id : CanonicalPciAddress(id),
          std::move(instruction)};
}

}  // namespace

std::expected<GpuRequest, std::string> ReadQgpuMode(std::span<char*> words) {
  constexpr std::array kModes{ComputeMode::kDefault, ComputeMode::kExclusiveThread,
                              ComputeMode::kProhibited, ComputeMode::kExclusiveProcess};
  const Flags flags = ReadFlags(words, "H:g:m:", "qgpumode");
  if (!flags.HasTarget() || !flags.values.contains('m'))
    return std::unexpected(flags.complaints + "usage: qgpumode -H host -g gpuid -m mode\n");
  const ComputeMode mode = kModes.at(*ParseInteger(flags.values.at('m')));
  return RequestFor(flags, {Action::kComputeMode, std::string(Word(mode))});
}

std::expected<GpuRequest, std::string> ReadQgpuReset(std::span<char*> words) {
  const Flags flags = ReadFlags(words, "H:g:pv", " qgpureset");
  const bool permanent = flags.values.contains('p');
  if (!flags.HasTarget() || (permanent && flags.values.contains('v'))) {
    return std::unexpected(
        flags.complaints +
        "usage:  qgpureset -H host -g gpuid -p -v\n       -p and -v are mutually exclusive\n");
  }
  if (!permanent && !flags.values.contains('v')) return std::unexpected("-p or -v is required\n");
  return RequestFor(flags, {Action::kClearEcc, permanent ? "aggregate" : "volatile"});
}

std::expected<NodesRequest, std::string> ReadPbsNodes(std::span<char*> words) {
  NodesRequest request;
  for (int letter = 0; (letter = NextLetter(words, "aqs:x")) != -1;) {
    if (letter == '?' || (letter == 's' && *optarg == '\0'))
      return std::unexpected("usage:\tpbsnodes [-{a|x}] [-s server] [-q] [node]\n");
    request.xml = request.xml || letter == 'x';
    request.quiet = request.quiet || letter == 'q';
    if (letter == 's') request.server = optarg;
  }
  request.nodes.assign(words.begin() + optind, words.end());
  return request;
}

}  // namespace gpuward::compat
