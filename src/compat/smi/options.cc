#include "compat/smi/options.h"

#include <charconv>
#include <utility>

#include <fmt/core.h>

#include "library/entries.h"

namespace gpuward::compat::smi {
namespace {

using ParseResult = std::expected<void, std::string>;

struct Elsewhere {
  std::string_view flags;
  std::string_view command;
};

constexpr auto kElsewhere = std::to_array<Elsewhere>({
    {"-q,--query,-x,--xml-format,-d,--display,--dtd", "gpuward list --json"},
    {"dmon,daemon,replay,pci,-f,--filename", "gpuward watch --csv"},
    {"pmon", "gpuward watch"},
    {"stats", "gpuward stats"},
    {"topo,nvlink,c2c", "gpuward topology"},
    {"mig,-mig,--multi-instance-gpu", "gpuward mig"},
    {"-pm,--persistence-mode", "gpuward set --persistence"},
    {"-c,--compute-mode", "gpuward set --compute-mode"},
    {"-pl,--power-limit", "gpuward set --power-limit"},
    {"-e,--ecc-config", "gpuward set --ecc"},
    {"-lgc,--lock-gpu-clocks,-rgc,--reset-gpu-clocks,-ac,--applications-clocks,-rac,"
     "--reset-applications-clocks,clocks",
     "gpuward set --clocks"},
    {"-p,--reset-ecc-errors", "gpuward clear-ecc"},
    {"-r,--gpu-reset", "gpuward reset"},
    {"drain", "gpuward detach"},
    {"--query-retired-pages,--query-remapped-rows", "gpuward health"},
    {"--query-accounted-apps,-am,--accounting-mode,-caa,--clear-accounted-apps", "gpuward job"},
});

std::vector<std::string> Entries(std::string_view list) {
  std::vector<std::string> entries;
  while (!list.empty()) entries.emplace_back(library::TakeEntry(list));
  return entries;
}

bool IsAmong(std::string_view flag, std::string_view flags) {
  return std::ranges::count(Entries(flags), flag) > 0;
}

std::string Unsupported(std::string_view flag) {
  const auto* found =
      std::ranges::find_if(kElsewhere, [&](const Elsewhere& e) { return IsAmong(flag, e.flags); });
  return fmt::format("gpuward's front does not support \"{}\"\n  {}", flag,
                     found == kElsewhere.end()
                         ? "`nvidia-smi -h` lists what it does, and `gpuward --help` the rest"
                         : fmt::format("`{}` does that job", found->command));
}

class Parser {
 public:
  explicit Parser(std::span<char* const> arguments) : rest_(arguments) {}

  std::expected<Options, std::string> Run() {
    while (!rest_.empty()) {
      std::string_view argument = Next();
      const bool joined = argument.contains('=');
      flag_ = library::TakeUntil(argument, '=');
      joined_ = joined ? std::optional(argument) : std::nullopt;
      if (const ParseResult done = Apply(); !done) return std::unexpected(done.error());
    }
    const bool query = options_.mode == Mode::kQueryGpus || options_.mode == Mode::kQueryApps;
    if (formatted_ && !query)
      return std::unexpected("--format goes with --query-gpu or --query-compute-apps");
    return options_;
  }

 private:
  std::string_view Next() { return std::exchange(rest_, rest_.subspan(1)).front(); }

  /// After `=`, or else the next argument unless that is a flag.
  std::optional<std::string_view> Value() {
    return joined_ || rest_.empty() || *rest_.front() == '-' ? joined_ : Next();
  }

  ParseResult Apply() {
    if (joined_ && IsAmong(flag_, "-L,--list-gpus,--version"))
      return std::unexpected(fmt::format("{} takes no value", flag_));
    if (IsAmong(flag_, "-L,--list-gpus")) return Choose(Mode::kList);
    if (IsAmong(flag_, "-h,--help")) return Choose(Mode::kHelp);
    if (flag_ == "--version") return Choose(Mode::kVersion);
    if (flag_ == "--help-query-gpu") return Choose(Mode::kHelpGpus);
    if (flag_ == "--help-query-compute-apps") return Choose(Mode::kHelpApps);
    if (flag_ == "--query-gpu") return Query(Mode::kQueryGpus);
    if (flag_ == "--query-compute-apps") return Query(Mode::kQueryApps);
    if (flag_ == "--format") return Format();
    if (IsAmong(flag_, "-i,--id")) return Collect(options_.ids);
    if (IsAmong(flag_, "-l,--loop")) return Loop(std::chrono::seconds(1), "5");
    if (IsAmong(flag_, "-lms,--loop-ms")) return Loop(std::chrono::milliseconds(1), "100");
    return std::unexpected(Unsupported(flag_));
  }

  ParseResult Choose(Mode mode) {
    if (std::exchange(options_.mode, mode) == Mode::kTable) return {};
    return std::unexpected(fmt::format("{} does not go with the flags before it", flag_));
  }

  ParseResult Collect(std::vector<std::string>& values) {
    values = Entries(Value().value_or(""));
    if (values.empty()) return std::unexpected(fmt::format("{} needs a value", flag_));
    return {};
  }

  ParseResult Query(Mode mode) {
    const ParseResult chosen = Choose(mode);
    return chosen ? Collect(options_.fields) : chosen;
  }

  ParseResult Format() {
    std::vector<std::string> words;
    if (ParseResult given = Collect(words); !given) return given;
    formatted_ = true;
    for (const std::string& word : words) {
      if (!IsAmong(word, "csv,noheader,nounits"))
        return std::unexpected(
            fmt::format("--format takes csv, noheader and nounits, not \"{}\"", word));
      options_.header &= word != "noheader";
      options_.units &= word != "nounits";
    }
    return {};
  }

  ParseResult Loop(std::chrono::milliseconds unit, std::string_view usual) {
    const std::string_view text = Value().value_or(usual);
    int count = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
    if (error != std::errc() || end != text.end() || count < 1)
      return std::unexpected(
          fmt::format("{} takes a whole number above 0, not \"{}\"", flag_, text));
    options_.loop = count * unit;
    return {};
  }

  std::span<char* const> rest_;
  std::string_view flag_;
  std::optional<std::string_view> joined_;
  bool formatted_ = false;
  Options options_;
};

}  // namespace

std::expected<Options, std::string> ParseOptions(std::span<char* const> arguments) {
  return Parser(arguments).Run();
}

std::string_view Usage() {
  return R"(gpuward's front for nvidia-smi. It shows the agent's readings, and calls no driver.

nvidia-smi [OPTION]...

    (none)                          The table of GPUs and processes.
    -L,   --list-gpus               A line for each GPU and MIG instance.
          --query-gpu=FIELDS        CSV of GPUs. --help-query-gpu lists the fields.
          --query-compute-apps=FIELDS
                                    CSV of processes. --help-query-compute-apps lists the fields.
          --format=csv[,noheader][,nounits]
    -i,   --id=IDS                  Only these: indices, UUIDs, PCI addresses or serial numbers.
    -l,   --loop[=SECONDS]          Again and again, by default every 5 s.
    -lms, --loop-ms[=MILLISECONDS]
          --version

GPUWARD_COMPAT_FLAT=1 shows the caller's MIG instances as plain GPUs.
GPUWARD_CLIENT_DISABLE=1 reads nothing, and shows no GPU.
)";
}

}  // namespace gpuward::compat::smi
