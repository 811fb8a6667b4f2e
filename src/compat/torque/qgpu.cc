// qgpumode and qgpureset. Scripts match their messages, so those are TORQUE's to the space.

#include <unistd.h>

#include <map>

#include "base/random.h"
#include "base/text.h"
#include "base/unicode.h"
#include "compat/torque/commands.h"
#include "model/host_list.h"
#include "model/selector.h"

namespace gpuward::compat {
namespace {

constexpr int kFailed = 2;

struct Flags {
  bool HasTarget() const { return !bad && values.contains('H') && values.contains('g'); }

  std::map<int, std::string> values;
  bool bad = false;
};

/// `prefix` starts the complaint about an empty -g.
Flags ReadFlags(int argc, char** argv, const char* letters, std::string_view prefix) {
  Flags flags;
  for (int letter = 0; (letter = getopt(argc, argv, letters)) != -1;) {
    const std::string value = optarg ? optarg : "";
    // TORQUE takes any word for mode 0.
    const bool illegal = letter == 'm' ? ParseInteger(value) < 0 || ParseInteger(value) > 3
                                       : (letter == 'H' || letter == 'g') && value.empty();
    if (illegal)
      fmt::print(stderr, "{}: illegal -{:c} value\n", letter == 'g' ? prefix : Trim(prefix),
                 static_cast<char>(letter));
    flags.bad = flags.bad || illegal || letter == '?';
    flags.values[letter] = value;
  }
  return flags;
}

std::string InTorquesWords(const Receipt& receipt) {
  using enum Denial;
  const Objection& why = receipt.objection;
  const auto unknown_request = [](std::string_view detail) {
    return fmt::format("Unknown request MSG={}", detail);
  };
  const auto from_node = [&](std::string_view text, int code) {
    return fmt::format("{} MSG=MOM failed on GPU request, rc = {} ({})", text, code,
                       OneLine({why.message, why.cure}));
  };
  if (receipt.fate == Fate::kUnknown)
    return unknown_request(fmt::format(
        "Failed to get connection to mom (the outcome of {} is unknown)", receipt.command.id));
  switch (why.code) {
    case kNotPermitted:
      return fmt::format("Unauthorized Request  MSG=invalid permissions ({})", why.message);
    case kUnknownNode:
      return "Unknown node ";
    case kNodeDown:
    case kNodeStateUnknown:
      return unknown_request(fmt::format("Node {} is not available", receipt.node));
    case kGpusNotReported:
      return unknown_request("Not allowed for virtual gpus");
    case kUnknownGpu:
      return unknown_request("GPU ID does not exist on node");
    case kUnreachable:
      return unknown_request("Failed to get connection to mom");
    case kNotSupported:
      return from_node("No support for requested service", 15031);
    case kInUse:
      return unknown_request(why.message);
    default:
      return from_node("a system error occured", 15205);  // Sic.
  }
}

int Send(std::string_view prefix, const Flags& flags, Order order) {
  // TORQUE knows a GPU by its PCI address alone, and so "0" must not come to mean an index.
  const std::string& id = flags.values.at('g');
  const bool uuid = id.starts_with("GPU-") && !id.contains(',');
  const Command command{.id = RandomHex(8),
                        .gpus = uuid ? id : CanonicalPciAddress(id).value_or("ffff:ff:1f.7"),
                        .orders = {std::move(order)}};
  const std::string host = Lower(flags.values.at('H'));

  Result<api::FleetClient> client = Connect();
  api::FleetResult<Receipt> receipt =
      client ? client->Run(IsNodeName(host) ? host : "-", command)
             : std::unexpected(
                   api::FleetError{client.error(), std::string(api::FleetError::kUnreachable)});
  if (!receipt && receipt.error().code == api::FleetError::kUnreachable) {
    fmt::print(stderr, "{}: could not connect to server gpuward ({}) {}\n", prefix,
               receipt.error().error.system_code, Printable(OneLine(receipt.error().error)));
    return kFailed;
  }
  if (!receipt) {
    const bool token = receipt.error().code.contains("token") ||
                       receipt.error().code == Word(Denial::kNotPermitted);
    receipt =
        Receipt{host,
                command,
                Fate::kRefused,
                {token ? Denial::kNotPermitted : Denial::kFailed, receipt.error().error.message}};
  }
  if (receipt->objection) {
    const bool misnamed =
        receipt->objection.code == Denial::kUnknownGpu && !uuid && !CanonicalPciAddress(id);
    fmt::print(stderr, "{}: {} {}\n", prefix, Printable(InTorquesWords(*receipt)),
               misnamed ? "(give its PCI address or UUID)" : "");
    return kFailed;
  }
  // The node answers this only from readings since the change, which pbsnodes then shows too.
  std::ignore = client->Call("GET", api::RouteOf(host, "health"), {});
  return 0;
}

}  // namespace

int QgpuMode(int argc, char** argv) {
  constexpr std::array kModes{ComputeMode::kDefault, ComputeMode::kExclusiveThread,
                              ComputeMode::kProhibited, ComputeMode::kExclusiveProcess};
  const Flags flags = ReadFlags(argc, argv, "H:g:m:", "qgpumode");
  if (!flags.HasTarget() || !flags.values.contains('m')) {
    fmt::print(stderr, "usage: qgpumode -H host -g gpuid -m mode\n");
    return kFailed;
  }
  return Send(
      "qgpumode", flags,
      {Action::kComputeMode, std::string(Word(kModes.at(*ParseInteger(flags.values.at('m')))))});
}

int QgpuReset(int argc, char** argv) {
  const Flags flags = ReadFlags(argc, argv, "H:g:pv", " qgpureset");
  const bool permanent = flags.values.contains('p');
  if (!flags.HasTarget() || (permanent && flags.values.contains('v'))) {
    fmt::print(
        stderr,
        "usage:  qgpureset -H host -g gpuid -p -v\n       -p and -v are mutually exclusive\n");
    return kFailed;
  }
  if (!permanent && !flags.values.contains('v')) {
    fmt::print(stderr, "-p or -v is required\n");
    return kFailed;
  }
  return Send(" qgpureset", flags, {Action::kClearEcc, permanent ? "aggregate" : "volatile"});
}

}  // namespace gpuward::compat
