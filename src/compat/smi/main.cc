// The main program of the nvidia-smi front.

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <thread>
#include <utility>

#include <fmt/core.h>

#include "base/text/unicode.h"
#include "compat/smi/csv_query.h"
#include "compat/smi/report.h"
#include "compat/smi/subject_lists.h"
#include "compat/smi/table.h"
#include "library/list_parsing.h"

namespace gpuward::compat::smi {
namespace {

/// The exit statuses of the real nvidia-smi.
enum SmiExitStatus {
  kDone = 0,
  kBadArgument = 2,
  kNotSupported = 3,
  kNoPermission = 4,
  kNotFound = 6,
  kNoDriver = 9,
  kGpuLost = 15,
  kOther = 255
};

SmiExitStatus ReportError(SmiExitStatus status, const Error& error) {
  fmt::print(stderr, "nvidia-smi: {}\n", Printable(error.message));
  if (!error.hint.empty()) fmt::print(stderr, "  {}\n", Printable(error.hint));
  return status;
}

SmiExitStatus ReportError(SmiExitStatus status, std::string message, std::string hint = {}) {
  return ReportError(status, Error{.message = std::move(message), .hint = std::move(hint)});
}

SmiExitStatus Print(std::string_view text) {
  std::fwrite(text.begin(), 1, text.size(), stdout);
  return std::fflush(stdout) == 0 && std::ferror(stdout) == 0
             ? kDone
             : ReportError(kOther, "cannot write the output");
}

Result<> CheckUsable(const Snapshot& snapshot) {
  switch (snapshot->status) {
    case GPUWARD_OK:
    case GPUWARD_DISABLED:
      return {};
    case GPUWARD_STARTING:
      if (!snapshot.Gpus().empty()) return {};
      return Fail("gpuward's agent is still starting", "try again in a moment");
    case GPUWARD_NO_AGENT:
      return Fail("this is gpuward's front for nvidia-smi, and it finds no agent",
                  "start one with `gpuward agent --background`, or mount /run/gpuward/public here");
    case GPUWARD_STALE:
      return Fail("gpuward's agent has stopped reporting",
                  "check whether the agent is suspended or has exited");
    default:
      return Fail(
          fmt::format("cannot read gpuward's snapshot: {}", gpuward_status_name(snapshot->status)),
          "run `gpuward doctor` to look for the cause");
  }
}

bool MatchesId(const ListingEntry& entry, const std::string& id) {
  const std::string_view uuid = entry.device->uuid;
  return id == std::to_string(entry.index) || HasPciAddress(*entry.device, id.c_str()) ||
         (id.size() == uuid.size() && library::StartsWithIgnoringCase(uuid, id)) ||
         (!id.empty() && id == gpuward_text(entry.device, "serial"));
}

class SmiCommand {
 public:
  SmiCommand(SmiOptions options, CsvQuery query)
      : options_(std::move(options)), query_(std::move(query)) {}

  /// With --loop, errors do not end the loop, so that it continues across a restart of the agent.
  SmiExitStatus Run() {
    SmiExitStatus status = PrintOnce();
    while (options_.loop && status != kNotFound && std::ferror(stdout) == 0) {
      std::this_thread::sleep_for(*options_.loop);
      status = PrintOnce();
    }
    return status;
  }

 private:
  SmiExitStatus PrintOnce() {
    const Snapshot snapshot = client_.Acquire();
    if (const Result<> usable = CheckUsable(snapshot); !usable)
      return ReportError(kNoDriver, usable.error());
    const DeviceListing listing(snapshot, flat_, DeviceListing::VendorFilter::kNvidiaIfAny);
    std::vector<ListingEntry> shown;
    for (const ListingEntry& entry : listing.Entries()) {
      const auto names = [&](const std::string& id) { return MatchesId(entry, id); };
      if (options_.ids.empty() || std::ranges::any_of(options_.ids, names)) shown.push_back(entry);
    }
    const bool all_found = std::ranges::all_of(options_.ids, [&](const std::string& id) {
      return std::ranges::any_of(shown,
                                 [&](const ListingEntry& entry) { return MatchesId(entry, id); });
    });
    if (snapshot->status != GPUWARD_DISABLED && (shown.empty() || !all_found)) {
      Print("No devices were found\n");
      return std::max(kNotFound, ReportDeviceErrors(snapshot, listing, {}));
    }
    if (flat_ && *snapshot->ambiguity != '\0') {
      ReportError(
          kDone,
          fmt::format("cannot tell which GPUs {} means here, so every possible match is shown",
                      snapshot->ambiguity),
          "name the GPUs by UUID in that variable");
    }
    const SmiExitStatus printed = Print(FormatOutput(listing, shown));
    return printed == kDone ? ReportDeviceErrors(snapshot, listing, shown) : printed;
  }

  std::string FormatOutput(const DeviceListing& listing, std::span<const ListingEntry> shown) {
    if (options_.mode == OutputMode::kTable) return Table(listing, shown);
    if (options_.mode == OutputMode::kList) return GpuList(listing, shown);
    if (options_.mode == OutputMode::kVersion) return Versions(listing);
    if (options_.xml) return XmlReport(listing, shown, options_.embed_dtd);
    if (options_.mode == OutputMode::kReport) return TextReport(listing, shown, options_.sections);
    return (std::exchange(options_.header, false) ? query_.Header(ReleaseOf(listing)) : "") +
           query_.Rows(listing, shown);
  }

  bool Queries(SubjectList (*list)(const Subject&)) const {
    return options_.query != nullptr && options_.query->rows == list;
  }

  /// A whole report succeeds despite hidden processes, or collectors would drop all its values.
  bool AsksForProcesses() const {
    return Queries(lists::ComputeProcesses) ||
           std::ranges::count(options_.sections, Section::kPids) > 0;
  }

  SmiExitStatus ReportDeviceErrors(const Snapshot& snapshot, const DeviceListing& listing,
                                   std::span<const ListingEntry> shown) const {
    SmiExitStatus status = kDone;
    const auto lost = [&](const gpuward_device& gpu) {
      status = ReportError(kGpuLost, fmt::format("{} is lost", gpu.uuid),
                           "run `gpuward health` for details");
    };
    for (const auto& [gpu, index] : shown) {
      const gpuward_status processes = AsksForProcesses() ? ProcessListStatus(*gpu) : GPUWARD_OK;
      if (IsLost(*gpu)) {
        lost(*gpu);
      } else if (processes == GPUWARD_NOT_PERMITTED) {
        status = std::max(
            status,
            ReportError(
                kNoPermission,
                fmt::format(
                    "Insufficient Permissions: GPU {} is in use, and its processes are hidden here",
                    index),
                "run `gpuward list` on the host to see the processes that you may see"));
      } else if (processes != GPUWARD_OK) {
        status = ReportError(kOther, fmt::format("the processes of GPU {} are not known", index),
                             "run `gpuward health` to see why");
      } else if (Queries(lists::AccountedProcesses) &&
                 !lists::AccountedProcesses({NodeContext(listing), {gpu, index}}).absent.empty()) {
        status = std::max(
            status,
            ReportError(
                kNotSupported,
                fmt::format("gpuward does not read the accounting records of GPU {}", index),
                "use `gpuward job` instead"));
      }
    }
    for (const gpuward_device* gpu : snapshot.Gpus()) {
      if (options_.ids.empty() && gpu->index < 0 && listing.PassesFilters(*gpu)) lost(*gpu);
    }
    return status;
  }

  SmiOptions options_;
  CsvQuery query_;
  Client client_{nullptr, GPUWARD_WITH_PROCESSES};
  bool flat_ = IsFlatListingRequested();
};

SmiExitStatus Main(std::span<char* const> arguments) {
  auto options = ParseOptions(arguments);
  if (!options) return ReportError(kBadArgument, options.error());
  if (options->mode == OutputMode::kHelp) return Print(HelpText());
  if (options->mode == OutputMode::kQueryHelp) return Print(FieldList(*options->query));
  auto query = CsvQuery::For(*options);
  if (!query) return ReportError(kBadArgument, query.error());
  if (!options->filename.empty() &&
      std::freopen(options->filename.c_str(), "w", stdout) == nullptr) {
    return ReportError(kBadArgument, fmt::format("cannot write to {}: {}", options->filename,
                                                 std::strerror(errno)));
  }
  return SmiCommand(*std::move(options), *std::move(query)).Run();
}

}  // namespace
}  // namespace gpuward::compat::smi

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory throws.
int main(int argc, char** argv) {
  return gpuward::compat::smi::Main({argv + std::min(argc, 1), argv + argc});
}
