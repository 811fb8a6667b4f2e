#include "compat/smi/options.h"

#include <cctype>
#include <charconv>
#include <utility>

#include <fmt/core.h>

#include "library/list_parsing.h"

namespace gpuward::compat::smi {
namespace {

/// Flags that the front does not support, and the gpuward command to use instead.
struct Replacement {
  std::string_view flags;
  std::string_view command;
};

constexpr auto kReplacements = std::to_array<Replacement>({
    {"dmon,daemon,replay,pci", "gpuward watch --csv"},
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
    {"-am,--accounting-mode,-caa,--clear-accounted-apps", "gpuward job"},
});

std::vector<std::string> Entries(std::string_view list) {
  std::vector<std::string> entries;
  while (!list.empty()) entries.emplace_back(library::ConsumeEntry(list));
  return entries;
}

bool IsAmong(std::string_view flag, std::string_view flags) {
  return std::ranges::count(Entries(flags), flag) > 0;
}

Failure Unsupported(std::string_view flag) {
  const auto* found = std::ranges::find_if(
      kReplacements, [&](const Replacement& e) { return IsAmong(flag, e.flags); });
  return BadInput(fmt::format("gpuward's front does not support \"{}\"", flag),
                  found == kReplacements.end() ? "`nvidia-smi -h` lists the supported flags, and "
                                                 "`gpuward --help` lists gpuward's commands"
                                               : fmt::format("use `{}` instead", found->command));
}

class SmiOptionParser {
 public:
  explicit SmiOptionParser(std::span<char* const> arguments) : rest_(arguments) {}

  Result<SmiOptions> Run() {
    while (!rest_.empty()) {
      std::string_view argument = Next();
      const bool has_inline_value = argument.contains('=');
      flag_ = library::ConsumeUntil(argument, '=');
      inline_value_ = has_inline_value ? std::optional(argument) : std::nullopt;
      TRY(Apply());
    }
    if (formatted_ && options_.mode != OutputMode::kQuery)
      return BadInput("--format goes with --query-gpu or another --query-* flag");
    if ((options_.xml || !options_.sections.empty()) && options_.mode != OutputMode::kReport)
      return BadInput("-x and -d go with -q");
    if (options_.xml && !options_.sections.empty())
      return BadInput("-d does not go with -x", "the XML always has every section");
    if (options_.embed_dtd && !options_.xml) return BadInput("--dtd goes with -q -x");
    return options_;
  }

 private:
  std::string_view Next() { return std::exchange(rest_, rest_.subspan(1)).front(); }

  /// Returns the text after `=`, or else consumes the next argument unless that is a flag.
  std::optional<std::string_view> Value() {
    return inline_value_ || rest_.empty() || *rest_.front() == '-' ? inline_value_ : Next();
  }

  Result<> Apply() {
    if (inline_value_ &&
        IsAmong(flag_, "-L,--list-gpus,--version,-q,-a,--query,-x,--xml-format,--dtd"))
      return BadInput(fmt::format("{} takes no value", flag_));
    if (IsAmong(flag_, "-L,--list-gpus")) return SetMode(OutputMode::kList);
    if (IsAmong(flag_, "-h,--help")) return SetMode(OutputMode::kHelp);
    if (flag_ == "--version") return SetMode(OutputMode::kVersion);
    if (IsAmong(flag_, "-q,-a,--query")) return SetMode(OutputMode::kReport);
    if (IsAmong(flag_, "-x,--xml-format")) return Enable(options_.xml);
    if (flag_ == "--dtd") return Enable(options_.embed_dtd);
    if (IsAmong(flag_, "-d,--display")) return Display();
    if (IsAmong(flag_, "-f,--filename")) return Filename();
    if (NamesQuery("--help-query-")) return SetMode(OutputMode::kQueryHelp);
    if (NamesQuery("--query-")) return ParseQuery();
    if (flag_ == "--format") return Format();
    if (IsAmong(flag_, "-i,--id")) return Collect(options_.ids);
    if (IsAmong(flag_, "-l,--loop")) return Loop(std::chrono::seconds(1), "5");
    if (IsAmong(flag_, "-lms,--loop-ms")) return Loop(std::chrono::milliseconds(1), "100");
    return Unsupported(flag_);
  }

  Result<> SetMode(OutputMode mode) {
    const OutputMode before = std::exchange(options_.mode, mode);
    if (before == OutputMode::kTable || (before == mode && mode == OutputMode::kReport)) return {};
    return BadInput(fmt::format("{} does not go with the flags before it", flag_));
  }

  Result<> Collect(std::vector<std::string>& values) {
    values = Entries(Value().value_or(""));
    if (values.empty()) return BadInput(fmt::format("{} needs a value", flag_));
    return {};
  }

  static Result<> Enable(bool& option) {
    option = true;
    return {};
  }

  /// Returns whether the flag is `prefix` and the name of a query, and if so selects that query.
  bool NamesQuery(std::string_view prefix) {
    std::string_view name = flag_;
    if (!library::ConsumePrefix(name, prefix)) return false;
    options_.query = FindQuery(name);
    return options_.query != nullptr;
  }

  Result<> ParseQuery() {
    TRY(SetMode(OutputMode::kQuery));
    return Collect(options_.fields);
  }

  Result<> Display() {
    std::vector<std::string> names;
    TRY(Collect(names));
    for (const std::string& name : names) {
      std::string upper = name;
      for (char& c : upper) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
      const Section section = ParseEnum<Section>(upper).value_or(Section::kNone);
      if (section == Section::kNone) {
        return BadInput(fmt::format("\"{}\" is not a section of the report", name),
                        "`nvidia-smi -h` lists the sections");
      }
      options_.sections.push_back(section);
    }
    return {};
  }

  Result<> Filename() {
    options_.filename = Value().value_or("");
    if (options_.filename.empty()) return BadInput(fmt::format("{} needs a value", flag_));
    return {};
  }

  Result<> Format() {
    std::vector<std::string> words;
    TRY(Collect(words));
    formatted_ = true;
    for (const std::string& word : words) {
      if (!IsAmong(word, "csv,noheader,nounits"))
        return BadInput(fmt::format("--format takes csv, noheader and nounits, not \"{}\"", word));
      options_.header &= word != "noheader";
      options_.units &= word != "nounits";
    }
    return {};
  }

  Result<> Loop(std::chrono::milliseconds unit, std::string_view default_value) {
    const std::string_view text = Value().value_or(default_value);
    int count = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
    if (error != std::errc() || end != text.end() || count < 1)
      return BadInput(fmt::format("{} takes a whole number above 0, not \"{}\"", flag_, text));
    options_.loop = count * unit;
    return {};
  }

  std::span<char* const> rest_;
  std::string_view flag_;
  std::optional<std::string_view> inline_value_;
  bool formatted_ = false;
  SmiOptions options_;
};

}  // namespace

Result<SmiOptions> ParseOptions(std::span<char* const> arguments) {
  return SmiOptionParser(arguments).Run();
}

std::string_view HelpText() {
  return R"(gpuward's front for nvidia-smi. It shows the agent's readings, and calls no driver.

nvidia-smi [OPTION]...

    (none)                          Show the table of GPUs and processes.
    -L,   --list-gpus               Print a line for each GPU and MIG instance.
    -q,   --query, -a               Print a report of everything about each GPU.
    -x,   --xml-format              Print that report as XML.
          --dtd                     Put the declarations of the XML's elements into it.
    -d,   --display=SECTIONS        Print only these sections of the report: MEMORY,
                                    UTILIZATION, ECC, TEMPERATURE, POWER, CLOCK, COMPUTE, PIDS,
                                    PERFORMANCE, SUPPORTED_CLOCKS, PAGE_RETIREMENT, ACCOUNTING,
                                    ENCODER_STATS, SUPPORTED_GPU_TARGET_TEMP, VOLTAGE, FBC_STATS,
                                    ROW_REMAPPER, RESET_STATUS, GSP_FIRMWARE_VERSION,
                                    POWER_SMOOTHING, POWER_PROFILES.
          --query-gpu=FIELDS        Print GPUs as CSV. --help-query-gpu lists the fields, and
                                    each of the following queries has such a flag too.
          --query-compute-apps=FIELDS
          --query-accounted-apps=FIELDS
          --query-supported-clocks=FIELDS
          --query-retired-pages=FIELDS
          --query-remapped-rows=FIELDS
          --format=csv[,noheader][,nounits]
    -i,   --id=IDS                  Select GPUs by index, UUID, PCI address or serial number.
    -f,   --filename=FILE           Write to this file, and not to standard output.
    -l,   --loop[=SECONDS]          Repeat the output, by default every 5 seconds.
    -lms, --loop-ms[=MILLISECONDS]
          --version

GPUWARD_COMPAT_FLAT=1 shows the caller's MIG instances as plain GPUs.
GPUWARD_CLIENT_DISABLE=1 reads nothing, and shows no GPU.
)";
}

}  // namespace gpuward::compat::smi
