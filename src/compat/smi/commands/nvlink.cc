// Implements `nvidia-smi nvlink`, which shows the state and the counters of each NVLink.

#include <cmath>

#include "compat/interconnect.h"
#include "compat/smi/cell_text.h"
#include "compat/smi/commands/commands.h"
#include "compat/smi/commands/flags.h"
#include "library/stored_tables.h"

namespace gpuward::compat::smi {
namespace {

using enum PortCounter;

constexpr const char* kHelp = R"(nvidia-smi nvlink OPTION...

Shows the state and the counters of each NVLink.

    -s,  --status           Show each link's speed, or that it is inactive.
    -e,  --errorcounters    Show each link's error counts.
    -gt, --getthroughput=d  Show how much data each link has sent and received.
    -p,  --pcibusid         Show the PCI address of the device at each link's far end.
    -R,  --remotelinkinfo   Show the same address, in the layout that also has the far port.
    -i,  --id=IDS           Select GPUs by index, UUID, PCI address or serial number.
    -l,  --link=LINK        Select one link.
)";

constexpr auto kFlags = std::to_array<FlagSpec>({
    {"-s,--status"},
    {"-e,--errorcounters"},
    {"-gt,--getthroughput", FlagSpec::kValue},
    {"-p,--pcibusid"},
    {"-R,--remotelinkinfo"},
    {"-l,--link", FlagSpec::kValue},
    {"-re,--reseterrorcounters,-r,--resetcounters", FlagSpec::kRefused, "gpuward reset"},
    {"-c,--capabilities,-info,--info,-cBridge,--checkBridge", FlagSpec::kRefused,
     "gpuward topology"},
});

struct Port {
  const gpuward_device& gpu;
  unsigned number;
  bool is_up;
  const DeviceListing& listing;

  std::optional<double> Read(PortCounter counter) const {
    return library::ReadPortCounter(gpu, number, counter);
  }
  std::string Line(std::string_view text) const {
    return fmt::format("\t Link {}: {}\n", number, text);
  }
};

std::string StatusLines(const Port& port) {
  if (!port.is_up) return port.Line("<inactive>");
  const gpuward_reading speed = ValueOf(port.gpu, Metric::kLinkSpeed);
  return port.Line(speed.status == GPUWARD_OK ? fmt::format("{:g} GB/s", speed.value / 1e9)
                                              : "N/A");
}

struct CounterLabel {
  PortCounter counter;
  const char* label;
};

constexpr auto kErrorsUpToNvlink4 = std::to_array<CounterLabel>({
    {kReplayErrors, "Replay Errors"},
    {kRecoveryErrors, "Recovery Errors"},
    {kCrcFlitErrors, "CRC Errors"},
});

constexpr auto kErrorsSinceNvlink5 = std::to_array<CounterLabel>({
    {kMalformedPackets, "Malformed packet Errors"},
    {kBufferOverruns, "Buffer overrun Errors"},
    {kReceiveErrors, "Rx Errors"},
    {kRemoteErrors, "Rx remote Errors"},
    {kGeneralErrors, "Rx General Errors"},
    {kIntegrityErrors, "Local link integrity Errors"},
    {kFailedRecoveries, "Link recovery failed events"},
    {kRecoveries, "Total link recovery events"},
    {kBitErrorRatio, "Effective BER"},
    {kSymbolErrors, "Symbol Errors"},
});

std::string CountText(const Port& port, PortCounter counter) {
  const std::optional<double> value = port.Read(counter);
  if (!value) return "N/A";
  if (counter == kSentBytes || counter == kReceivedBytes)
    return fmt::format("{:.0f} KiB", std::floor(*value / 1024));
  if (counter != kBitErrorRatio) return fmt::format("{:.0f}", *value);
  const ErrorRatio ratio = SplitErrorRatio(*value);
  return fmt::format("{}e-{}", ratio.mantissa, ratio.exponent);
}

/// A link that is down is shown if it has counts, because they may say why it went down.
std::string CounterLines(const Port& port, std::span<const CounterLabel> rows) {
  const auto has_count = [&](const CounterLabel& row) {
    return port.Read(row.counter).has_value();
  };
  if (!port.is_up && std::ranges::none_of(rows, has_count)) return "";
  std::string text;
  for (const auto& [counter, label] : rows)
    text += port.Line(fmt::format("{}: {}", label, CountText(port, counter)));
  return text;
}

std::string ErrorLines(const Port& port) {
  const std::string text = port.Read(kReceiveErrors) ? CounterLines(port, kErrorsSinceNvlink5)
                                                     : CounterLines(port, kErrorsUpToNvlink4);
  return text.empty() ? text : text + '\n';
}

std::string ThroughputLines(const Port& port) {
  return CounterLines(port, {{{kSentBytes, "Data Tx"}, {kReceivedBytes, "Data Rx"}}});
}

std::string FarAddress(const Port& port) {
  const auto end = FarEndOf(port.gpu, port.number, port.listing);
  return end ? end->pci.bus_id.data() : "N/A";
}

std::string AddressLines(const Port& port) { return port.is_up ? port.Line(FarAddress(port)) : ""; }

/// The agent does not read the number of the port at the far end.
std::string RemoteLines(const Port& port) {
  return port.is_up ? port.Line(fmt::format("Remote Device {}: Link N/A", FarAddress(port))) : "";
}

struct View {
  std::string_view flag;
  std::string (*lines)(const Port&);
};

constexpr auto kViews = std::to_array<View>({
    {"-s", StatusLines},
    {"-p", AddressLines},
    {"-R", RemoteLines},
    {"-e", ErrorLines},
    {"-gt", ThroughputLines},
});

struct LinkQuery {
  std::vector<View> views = {};
  std::optional<unsigned> link = {};

  Output operator()(const DeviceListing& listing, std::span<const ListingEntry> shown) const {
    Output output;
    for (const View& view : views) {
      for (const ListingEntry& entry : shown) {
        output.text += fmt::format("GPU {}: {} (UUID: {})\n", entry.index,
                                   PrintableText(NameOf(*entry.device).data()).value_or(""),
                                   PrintableText(entry.device->uuid).value_or(""));
        AppendLinks(view, entry, listing, output);
      }
    }
    return output;
  }

  void AppendLinks(const View& view, const ListingEntry& entry, const DeviceListing& listing,
                   Output& output) const {
    const gpuward_device& gpu = *entry.device;
    const LinkPorts ports = LinkPortsOf(gpu);
    if (ports.status == GPUWARD_NOT_SUPPORTED) {
      const bool has_mig =
          gpu.parent != nullptr || ValueOf(gpu, Metric::kPartitioningEnabled).value == 1;
      output.text += has_mig && IsNvidia(gpu)
                         ? "Nvlink queries are not supported for Devices in MIG mode\n"
                         : "Device does not have or support Nvlink\n";
    } else if (ports.status != GPUWARD_OK || !IsLinkUp(gpu, ports.numbers.front()).has_value()) {
      output.text += "NVML: Unable to retrieve Nvlink information: Unknown Error\n";
      output.status = SmiStatus::kOther;
      output.problem = {.message = fmt::format("the links of GPU {} are not known", entry.index),
                        .hint =
                            "run `gpuward health`, and check that the agent collects the "
                            "links and the topology"};
    } else if (link && !ports.Contains(*link)) {
      output.status = SmiStatus::kBadArgument;
      output.problem = {.message = fmt::format("GPU {} has no link {}", entry.index, *link)};
    } else if (ValueOf(gpu, Metric::kActiveLinks).value == 0) {
      output.text += "NVML: Unable to retrieve Nvlink information as all links are inActive\n";
    } else {
      for (const unsigned number : ports.numbers) {
        if (link.value_or(number) == number)
          output.text += view.lines({gpu, number, IsLinkUp(gpu, number) == true, listing});
      }
    }
  }
};

}  // namespace

Result<Request> ParseNvlink(std::span<char* const> arguments) {
  const Flags flags = TRY(Flags::Parse("nvlink", kFlags, arguments));
  if (arguments.empty() || flags.Has("-h")) return Request{.help = kHelp};
  if (flags.Value("-gt").value_or("d") != "d")
    return BadInput("-gt takes only d, because gpuward counts a link's data and not its overhead");
  LinkQuery query{.link = TRY(flags.Number("-l", 0))};
  for (const View& view : kViews) {
    if (flags.Has(view.flag)) query.views.push_back(view);
  }
  if (query.views.empty())
    return BadInput("nvlink needs a flag that says what to show, such as -s");
  return Request{.format = std::move(query), .ids = flags.List("-i")};
}

}  // namespace gpuward::compat::smi
