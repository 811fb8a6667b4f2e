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

struct GpuFlags {
  bool HasTarget() const { return !bad && values.contains('H') && values.contains('g'); }

  std::string_view prefix;
  std::map<int, std::string> values = {};
  std::string errors = {};
  bool bad = false;
};

int NextLetter(std::span<char*> words, const char* letters) {
  return getopt(static_cast<int>(words.size()), words.data(), letters);
}

GpuFlags ParseGpuFlags(std::span<char*> words, const char* letters, std::string_view prefix) {
  GpuFlags flags{prefix};
  for (int letter = 0; (letter = NextLetter(words, letters)) != -1;) {
    const std::string value = optarg ? optarg : "";
    // TORQUE treats any word that is not a number as mode 0, but this front rejects such a word.
    const bool illegal = letter == 'm' ? ParseInteger(value) < 0 || ParseInteger(value) > 3
                                       : (letter == 'H' || letter == 'g') && value.empty();
    if (illegal) {
      flags.errors += fmt::format("{}: illegal -{:c} value\n",
                                  letter == 'g' ? prefix : Trim(prefix), static_cast<char>(letter));
    }
    flags.bad = flags.bad || illegal || letter == '?';
    // A repeated flag is rejected, because only one of its values would be used.
    if (flags.values.emplace(letter, value).first->second != value) {
      flags.errors += fmt::format("{}: -{:c} is given twice\n", prefix, static_cast<char>(letter));
      flags.bad = true;
    }
  }
  for (const char* operand : words.subspan(std::min<std::size_t>(optind, words.size()))) {
    flags.errors += fmt::format("{}: unexpected argument {}\n", prefix, Quoted(operand));
    flags.bad = true;
  }
  return flags;
}

GpuRequest RequestFor(const GpuFlags& flags, Instruction instruction) {
  // TORQUE identifies a GPU only by its PCI address, so "0" must not be taken as an index.
  const std::string& id = flags.values.at('g');
  const bool uuid = id.starts_with("GPU-") && !id.contains(',');
  return {flags.prefix, Lower(flags.values.at('H')), uuid ? id : CanonicalPciAddress(id),
          std::move(instruction)};
}

}  // namespace

Result<GpuRequest> ParseQgpuMode(std::span<char*> words) {
  constexpr std::array kModes{ComputeMode::kDefault, ComputeMode::kExclusiveThread,
                              ComputeMode::kProhibited, ComputeMode::kExclusiveProcess};
  const GpuFlags flags = ParseGpuFlags(words, "H:g:m:", "qgpumode");
  if (!flags.HasTarget() || !flags.values.contains('m'))
    return BadInput(flags.errors + "usage: qgpumode -H host -g gpuid -m mode\n");
  const ComputeMode mode = kModes.at(*ParseInteger(flags.values.at('m')));
  return RequestFor(flags, {Action::kComputeMode, std::string(EnumName(mode))});
}

Result<GpuRequest> ParseQgpuReset(std::span<char*> words) {
  const GpuFlags flags = ParseGpuFlags(words, "H:g:pv", " qgpureset");
  const bool permanent = flags.values.contains('p');
  if (!flags.HasTarget() || (permanent && flags.values.contains('v'))) {
    return BadInput(
        flags.errors +
        "usage:  qgpureset -H host -g gpuid -p -v\n       -p and -v are mutually exclusive\n");
  }
  if (!permanent && !flags.values.contains('v')) return BadInput("-p or -v is required\n");
  return RequestFor(flags, {Action::kClearEcc, permanent ? "aggregate" : "volatile"});
}

Result<NodesRequest> ParsePbsNodes(std::span<char*> words) {
  NodesRequest request;
  for (int letter = 0; (letter = NextLetter(words, "aqs:x")) != -1;) {
    if (letter == '?' || (letter == 's' && *optarg == '\0'))
      return BadInput("usage:\tpbsnodes [-{a|x}] [-s server] [-q] [node]\n");
    request.xml = request.xml || letter == 'x';
    request.quiet = request.quiet || letter == 'q';
    if (letter == 's') request.server = optarg;
  }
  request.nodes.assign(words.begin() + optind, words.end());
  return request;
}

}  // namespace gpuward::compat
