// Implements nvidia-smi without a subcommand: the table, the list, the report and the queries.

#include <cctype>
#include <utility>

#include <fmt/core.h>

#include "compat/smi/commands/commands.h"
#include "compat/smi/commands/flags.h"
#include "compat/smi/csv_query.h"
#include "compat/smi/report.h"
#include "compat/smi/subject_lists.h"
#include "compat/smi/table.h"
#include "library/list_parsing.h"

namespace gpuward::compat::smi {
namespace {

using Entries = std::span<const ListingEntry>;

constexpr const char* kHelp =
    R"(gpuward's front for nvidia-smi. It shows the agent's readings, and calls no driver.

nvidia-smi [OPTION]...
nvidia-smi SUBCOMMAND [OPTION]...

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

Each subcommand has its own -h.

    dmon                            Print each GPU's readings at an interval.
    pmon                            Print each process's readings at an interval.
    topo                            Show how the GPUs are connected.
    nvlink                          Show the state and the counters of each NVLink.
    mig                             List the GPU instances.

GPUWARD_COMPAT_FLAT=1 shows the caller's MIG instances as plain GPUs.
GPUWARD_CLIENT_DISABLE=1 reads nothing, and shows no GPU.
)";

constexpr auto kFlags = std::to_array<FlagSpec>({
    {"-L,--list-gpus"},
    {"--version"},
    {"-q,-a,--query"},
    {"-x,--xml-format"},
    {"--dtd"},
    {"-d,--display", FlagSpec::kValue},
    {"--format", FlagSpec::kValue},
    {"-g,--gpu", FlagSpec::kValue},  // This is the former name of -i.
    {"-f,--filename", FlagSpec::kValue},
    {"-l,--loop", FlagSpec::kOptionalValue},
    {"-lms,--loop-ms", FlagSpec::kOptionalValue},
    {"daemon,replay,pci", FlagSpec::kRefused, "gpuward watch --csv"},
    {"stats", FlagSpec::kRefused, "gpuward stats"},
    {"c2c", FlagSpec::kRefused, "gpuward topology"},
    {"-mig,--multi-instance-gpu", FlagSpec::kRefused, "gpuward mig"},
    {"-pm,--persistence-mode", FlagSpec::kRefused, "gpuward set --persistence"},
    {"-c,--compute-mode", FlagSpec::kRefused, "gpuward set --compute-mode"},
    {"-pl,--power-limit", FlagSpec::kRefused, "gpuward set --power-limit"},
    {"-e,--ecc-config", FlagSpec::kRefused, "gpuward set --ecc"},
    {"-lgc,--lock-gpu-clocks,-rgc,--reset-gpu-clocks,-ac,--applications-clocks,-rac,"
     "--reset-applications-clocks,clocks",
     FlagSpec::kRefused, "gpuward set --clocks"},
    {"-p,--reset-ecc-errors", FlagSpec::kRefused, "gpuward clear-ecc"},
    {"-r,--gpu-reset", FlagSpec::kRefused, "gpuward reset"},
    {"drain", FlagSpec::kRefused, "gpuward detach"},
    {"-am,--accounting-mode,-caa,--clear-accounted-apps", FlagSpec::kRefused, "gpuward job"},
});

constexpr std::string_view kQueryPrefix = "--query-";
constexpr std::string_view kQueryHelpPrefix = "--help-query-";

/// Returns the query that `flag` names after `prefix`, or null if it names none.
const QueryKind* QueryAfter(std::string_view prefix, std::string_view flag) {
  return library::ConsumePrefix(flag, prefix) ? FindQuery(flag) : nullptr;
}

/// Returns `kFlags`, and those arguments that name a query or its help.
std::vector<FlagSpec> SpecsFor(std::span<char* const> arguments) {
  std::vector specs(kFlags.begin(), kFlags.end());
  for (std::string_view argument : arguments) {
    const std::string_view flag = library::ConsumeUntil(argument, '=');
    if (QueryAfter(kQueryPrefix, flag)) specs.push_back({flag, FlagSpec::kValue});
    if (QueryAfter(kQueryHelpPrefix, flag)) specs.push_back({flag});
  }
  return specs;
}

/// Returns the one flag that says what to print, or an empty string for the default table.
Result<std::string_view> ModeOf(const Flags& flags) {
  std::string_view mode;
  for (const std::string_view flag : flags.Names()) {
    const bool is_mode = flag == "-L" || flag == "-h" || flag == "--version" || flag == "-q" ||
                         flag.starts_with(kQueryPrefix) || flag.starts_with(kQueryHelpPrefix);
    if (!is_mode) continue;
    if (!mode.empty() && (flag != mode || flag.starts_with(kQueryPrefix)))
      return BadInput(fmt::format("{} does not go with the flags before it", flag));
    mode = flag;
  }
  if (flags.Has("--format") && !mode.starts_with(kQueryPrefix))
    return BadInput("--format goes with --query-gpu or another --query-* flag");
  if ((flags.Has("-x") || flags.Has("-d")) && mode != "-q") return BadInput("-x and -d go with -q");
  if (flags.Has("--dtd") && !flags.Has("-x")) return BadInput("--dtd goes with -q -x");
  return mode;
}

Result<std::vector<Section>> SectionsOf(const Flags& flags) {
  std::vector<Section> sections;
  for (const std::string& name : flags.List("-d")) {
    std::string upper = name;
    for (char& c : upper) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    const Section section = ParseEnum<Section>(upper).value_or(Section::kNone);
    if (section == Section::kNone) {
      return BadInput(fmt::format("\"{}\" is not a section of the report", name),
                      "`nvidia-smi -h` lists the sections");
    }
    sections.push_back(section);
  }
  return sections;
}

/// A whole report succeeds despite hidden processes, or collectors would drop all its values.
Result<Request> ReportRequest(const Flags& flags) {
  const std::vector<Section> sections = TRY(SectionsOf(flags));
  const bool is_xml = flags.Has("-x");
  if (is_xml && !sections.empty())
    return BadInput("-d does not go with -x", "the XML always has every section");
  auto format = [=, embed_dtd = flags.Has("--dtd")](const DeviceListing& listing, Entries shown) {
    return Output{is_xml ? XmlReport(listing, shown, embed_dtd)
                         : TextReport(listing, shown, sections)};
  };
  return Request{.format = std::move(format),
                 .text_without_agent = is_xml ? kEmptyXmlReport : "",
                 .needs_processes = std::ranges::count(sections, Section::kPids) > 0};
}

/// Marks the output as failed if a GPU may have accounting records.
void CheckAccounting(const DeviceListing& listing, Entries shown, Output& output) {
  for (const ListingEntry& entry : shown) {
    if (lists::AccountedProcesses({NodeContext(listing), entry}).absent.empty()) continue;
    output.status = SmiStatus::kNotSupported;
    output.problem = {.message = fmt::format(
                          "gpuward does not read the accounting records of GPU {}", entry.index),
                      .hint = "use `gpuward job` instead"};
  }
}

Result<Request> QueryRequest(const QueryKind& kind, std::span<const std::string> fields,
                             const Flags& flags) {
  bool header_is_due = true;
  bool units = true;
  for (const std::string& word : flags.List("--format")) {
    if (word != "csv" && word != "noheader" && word != "nounits")
      return BadInput(fmt::format("--format takes csv, noheader and nounits, not \"{}\"", word));
    header_is_due = header_is_due && word != "noheader";
    units = units && word != "nounits";
  }
  const CsvQuery query = TRY(CsvQuery::For(kind, fields, units));
  auto format = [&kind, query, header_is_due](const DeviceListing& listing, Entries shown) mutable {
    Output output{std::exchange(header_is_due, false) ? query.Header(ReleaseOf(listing)) : ""};
    output.text += query.Rows(listing, shown);
    if (kind.rows == lists::AccountedProcesses) CheckAccounting(listing, shown, output);
    return output;
  };
  return Request{.format = std::move(format),
                 .needs_processes = kind.rows == lists::ComputeProcesses};
}

/// Health checks learn of a corrupt InfoROM from the table's exit status. No other output has it.
Output TableOutput(const DeviceListing& listing, Entries shown) {
  const std::string warnings = InforomWarnings(shown);
  return {Table(listing, shown) + warnings,
          warnings.empty() ? SmiStatus::kDone : SmiStatus::kCorruptInforom};
}

Result<Request> RequestFor(std::string_view mode, const Flags& flags) {
  if (mode == "-h") return Request{.help = kHelp};
  if (mode == "-q") return ReportRequest(flags);
  if (const QueryKind* kind = QueryAfter(kQueryHelpPrefix, mode))
    return Request{.help = FieldList(*kind)};
  if (const QueryKind* kind = QueryAfter(kQueryPrefix, mode))
    return QueryRequest(*kind, flags.List(mode), flags);
  return Request{.format = [mode](const DeviceListing& listing, Entries shown) {
    if (mode == "--version") return Output{Versions(listing)};
    return mode == "-L" ? Output{GpuList(listing, shown)} : TableOutput(listing, shown);
  }};
}

}  // namespace

Result<Request> ParseMainCommand(std::span<char* const> arguments) {
  const Flags flags = TRY(Flags::Parse("", SpecsFor(arguments), arguments));
  Request request = TRY(RequestFor(TRY(ModeOf(flags)), flags));
  request.ids = flags.List(flags.Has("-g") ? "-g" : "-i");
  request.filename = flags.Value("-f").value_or("");
  if (flags.Has("-l")) request.loop = std::chrono::seconds(TRY(flags.Number("-l", 1)).value_or(5));
  if (flags.Has("-lms"))
    request.loop = std::chrono::milliseconds(TRY(flags.Number("-lms", 1)).value_or(100));
  return request;
}

}  // namespace gpuward::compat::smi
