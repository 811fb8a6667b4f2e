// The nvidia-smi front.

#include <algorithm>
#include <cstdio>
#include <thread>
#include <utility>

#include <fmt/core.h>

#include "base/text/unicode.h"
#include "compat/smi/fields.h"
#include "compat/smi/table.h"
#include "library/entries.h"

namespace gpuward::compat::smi {
namespace {

/// nvidia-smi's own.
enum Exit {
  kDone = 0,
  kBadArgument = 2,
  kNoPermission = 4,
  kNotFound = 6,
  kNoDriver = 9,
  kGpuLost = 15,
  kOther = 255
};

Exit Complain(Exit status, std::string_view message) {
  for (std::string_view lead = "nvidia-smi: "; !message.empty(); lead = "")
    fmt::print(stderr, "{}{}\n", lead, Printable(library::TakeUntil(message, '\n')));
  return status;
}

Exit Print(std::string_view text) {
  std::fwrite(text.begin(), 1, text.size(), stdout);
  return std::fflush(stdout) == 0 && std::ferror(stdout) == 0
             ? kDone
             : Complain(kOther, "cannot write its output");
}

/// Empty if there is an answer to give.
std::string TroubleWith(const Snapshot& snapshot) {
  switch (snapshot->status) {
    case GPUWARD_OK:
    case GPUWARD_DISABLED:
      return {};
    case GPUWARD_STARTING:
      return snapshot.Gpus().empty() ? "gpuward's agent is still starting\n  try again in a moment"
                                     : "";
    case GPUWARD_NO_AGENT:
      return "this is gpuward's front, and it finds no agent\n"
             "  start one with `gpuward agent --background`, or mount /run/gpuward/public here";
    case GPUWARD_STALE:
      return "gpuward's agent has stopped reporting\n  see whether it is stopped or has ended";
    default:
      return fmt::format("cannot read gpuward's snapshot: {}\n  `gpuward doctor` may say why",
                         gpuward_status_name(snapshot->status));
  }
}

bool IsNamed(const Entry& entry, const std::string& id) {
  const std::string_view uuid = entry.device->uuid;
  return id == std::to_string(entry.index) || HasPciAddress(*entry.device, id.c_str()) ||
         (id.size() == uuid.size() && library::StartsAlike(uuid, id)) ||
         (!id.empty() && id == gpuward_text(entry.device, "serial"));
}

class Front {
 public:
  Front(Options options, Query query) : options_(std::move(options)), query_(std::move(query)) {}

  /// A loop outlasts the agent's restart.
  Exit Run() {
    Exit status = Once();
    while (options_.loop && status != kNotFound && std::ferror(stdout) == 0) {
      std::this_thread::sleep_for(*options_.loop);
      status = Once();
    }
    return status;
  }

 private:
  Exit Once() {
    const Snapshot snapshot = client_.Acquire();
    if (const std::string trouble = TroubleWith(snapshot); !trouble.empty())
      return Complain(kNoDriver, trouble);
    const Roll roll(snapshot, flat_, Roll::Vendors::kNvidiaIfAny);
    std::vector<Entry> shown;
    for (const Entry& entry : roll.Entries()) {
      const auto names = [&](const std::string& id) { return IsNamed(entry, id); };
      if (options_.ids.empty() || std::ranges::any_of(options_.ids, names)) shown.push_back(entry);
    }
    const bool all_found = std::ranges::all_of(options_.ids, [&](const std::string& id) {
      return std::ranges::any_of(shown, [&](const Entry& entry) { return IsNamed(entry, id); });
    });
    if (snapshot->status != GPUWARD_DISABLED && (shown.empty() || !all_found)) {
      Print("No devices were found\n");
      return std::max(kNotFound, ReportTrouble(snapshot, roll, {}));
    }
    if (flat_ && *snapshot->ambiguity != '\0') {
      Complain(kDone,
               fmt::format("cannot tell which GPUs {} means here, so all that it may mean are "
                           "shown\n  name them by UUID",
                           snapshot->ambiguity));
    }
    const Exit printed = Print(Answer(roll, shown));
    return printed == kDone ? ReportTrouble(snapshot, roll, shown) : printed;
  }

  std::string Answer(const Roll& roll, std::span<const Entry> shown) {
    if (options_.mode == Mode::kTable) return Table(roll, shown);
    if (options_.mode == Mode::kList) return GpuList(shown);
    if (options_.mode == Mode::kVersion) return Versions(roll);
    return (std::exchange(options_.header, false) ? query_.Header() : "") +
           query_.Rows(roll, shown);
  }

  Exit ReportTrouble(const Snapshot& snapshot, const Roll& roll,
                     std::span<const Entry> shown) const {
    Exit status = kDone;
    const auto lost = [&](const gpuward_device& gpu) {
      status =
          Complain(kGpuLost, fmt::format("{} is lost\n  `gpuward health` says more", gpu.uuid));
    };
    for (const auto& [gpu, index] : shown) {
      const gpuward_status processes =
          options_.mode == Mode::kQueryApps ? ProcessListStatus(*gpu) : GPUWARD_OK;
      if (IsLost(*gpu)) {
        lost(*gpu);
      } else if (processes == GPUWARD_NOT_PERMITTED) {
        status = std::max(
            status, Complain(kNoPermission,
                             fmt::format("Insufficient Permissions: GPU {} is in use, and its "
                                         "processes are hidden here\n  "
                                         "`gpuward list` on the host shows those that you may see",
                                         index)));
      } else if (processes != GPUWARD_OK) {
        status = Complain(
            kOther,
            fmt::format("the processes of GPU {} are not known\n  `gpuward health` says why",
                        index));
      }
    }
    for (const gpuward_device* gpu : snapshot.Gpus()) {
      if (options_.ids.empty() && gpu->index < 0 && roll.Admits(*gpu)) lost(*gpu);
    }
    return status;
  }

  Options options_;
  Query query_;
  Client client_{nullptr, GPUWARD_WITH_PROCESSES};
  bool flat_ = IsFlatWanted();
};

Exit Main(std::span<char* const> arguments) {
  auto options = ParseOptions(arguments);
  if (!options) return Complain(kBadArgument, options.error());
  if (options->mode == Mode::kHelp) return Print(Usage());
  if (options->mode == Mode::kHelpGpus || options->mode == Mode::kHelpApps)
    return Print(FieldList(options->mode == Mode::kHelpApps));
  auto query = Query::For(*options);
  if (!query) return Complain(kBadArgument, query.error());
  return Front(*std::move(options), *std::move(query)).Run();
}

}  // namespace
}  // namespace gpuward::compat::smi

// NOLINTNEXTLINE(bugprone-exception-escape): only a lack of memory throws.
int main(int argc, char** argv) {
  return gpuward::compat::smi::Main({argv + std::min(argc, 1), argv + argc});
}
