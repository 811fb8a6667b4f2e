// The main program of the nvidia-smi front.

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <thread>
#include <utility>

#include <fmt/core.h>

#include "base/text/unicode.h"
#include "compat/smi/commands/commands.h"
#include "library/list_parsing.h"

namespace gpuward::compat::smi {
namespace {

using enum SmiStatus;

SmiStatus ReportError(SmiStatus status, const Error& error) {
  fmt::print(stderr, "nvidia-smi: {}\n", Printable(error.message));
  if (!error.hint.empty()) fmt::print(stderr, "  {}\n", Printable(error.hint));
  return status;
}

SmiStatus ReportError(SmiStatus status, std::string message, std::string hint = {}) {
  return ReportError(status, Error{.message = std::move(message), .hint = std::move(hint)});
}

SmiStatus Print(std::string_view text) {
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
  explicit SmiCommand(Request request) : request_(std::move(request)) {}

  /// Errors do not end a loop, so that it continues across a restart of the agent.
  SmiStatus Run() {
    SmiStatus status = PrintOnce();
    for (unsigned samples = 1; request_.loop && samples != request_.count; ++samples) {
      if (status == kNotFound || std::ferror(stdout) != 0) break;
      std::this_thread::sleep_for(*request_.loop);
      status = PrintOnce();
    }
    return status;
  }

 private:
  SmiStatus PrintOnce() {
    const Snapshot snapshot = client_.Acquire();
    if (const Result<> usable = CheckUsable(snapshot); !usable) {
      if (request_.loop && !request_.text_without_agent.empty()) Print(request_.text_without_agent);
      return ReportError(kNoDriver, usable.error());
    }
    const DeviceListing listing(snapshot, flat_, DeviceListing::VendorFilter::kNvidiaIfAny);
    std::vector<ListingEntry> shown;
    for (const ListingEntry& entry : listing.Entries()) {
      const auto names = [&](const std::string& id) { return MatchesId(entry, id); };
      if (request_.ids.empty() || std::ranges::any_of(request_.ids, names)) shown.push_back(entry);
    }
    const bool all_found = std::ranges::all_of(request_.ids, [&](const std::string& id) {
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
    const Output output = request_.format(listing, shown);
    if (const SmiStatus printed = Print(output.text); printed != kDone) return printed;
    if (output.problem) ReportError(output.status, *output.problem);
    // A lost GPU explains whatever else went wrong, so its status comes first.
    const SmiStatus devices = ReportDeviceErrors(snapshot, listing, shown);
    return devices == kDone ? output.status : devices;
  }

  SmiStatus ReportDeviceErrors(const Snapshot& snapshot, const DeviceListing& listing,
                               std::span<const ListingEntry> shown) const {
    SmiStatus status = kDone;
    const auto lost = [&](const gpuward_device& gpu) {
      status = ReportError(kGpuLost, fmt::format("{} is lost", gpu.uuid),
                           "run `gpuward health` for details");
    };
    for (const auto& [gpu, index] : shown) {
      const gpuward_status processes =
          request_.needs_processes ? ProcessListStatus(*gpu) : GPUWARD_OK;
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
      }
    }
    for (const gpuward_device* gpu : snapshot.Gpus()) {
      if (request_.ids.empty() && gpu->index < 0 && listing.PassesFilters(*gpu)) lost(*gpu);
    }
    return status;
  }

  Request request_;
  Client client_{nullptr, GPUWARD_WITH_PROCESSES};
  bool flat_ = IsFlatListingRequested();
};

SmiStatus Main(std::span<char* const> arguments) {
  auto request = ParseRequest(arguments);
  if (!request) return ReportError(kBadArgument, request.error());
  if (!request->format) return Print(request->help);
  if (!request->filename.empty() &&
      std::freopen(request->filename.c_str(), "w", stdout) == nullptr) {
    return ReportError(kBadArgument, fmt::format("cannot write to {}: {}", request->filename,
                                                 std::strerror(errno)));
  }
  return SmiCommand(*std::move(request)).Run();
}

}  // namespace
}  // namespace gpuward::compat::smi

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory throws.
int main(int argc, char** argv) {
  return std::to_underlying(gpuward::compat::smi::Main({argv + std::min(argc, 1), argv + argc}));
}
