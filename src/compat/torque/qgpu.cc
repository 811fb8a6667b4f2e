// Implements qgpumode and qgpureset. Their messages are exactly TORQUE's, because scripts match
// them.

#include "base/system/random.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "compat/torque/commands.h"
#include "model/host_list.h"

namespace gpuward::compat {
namespace {

constexpr int kFailed = 2;

std::string TorqueErrorText(const Receipt& receipt) {
  using enum ErrorCode;
  const Error& error = *receipt.error;
  const auto unknown_request = [](std::string_view detail) {
    return fmt::format("Unknown request MSG={}", detail);
  };
  const auto from_node = [&](std::string_view text, int code) {
    return fmt::format("{} MSG=MOM failed on GPU request, rc = {} ({})", text, code,
                       MessageWithHint(error));
  };
  if (receipt.outcome == Outcome::kUnknown)
    return unknown_request(fmt::format(
        "Failed to get connection to mom (the outcome of {} is unknown)", receipt.command.id));
  switch (error.code) {
    case kNotPermitted:
      return fmt::format("Unauthorized Request  MSG=invalid permissions ({})", error.message);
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
      return unknown_request(error.message);
    default:
      return from_node("a system error occured", 15205);  // The misspelling is TORQUE's.
  }
}

}  // namespace

int ChangeGpu(const GpuRequest& request) {
  const auto& [prefix, host, gpu, instruction] = request;
  // An invalid GPU ID is sent as an address that no GPU has, so that the server still reports any
  // earlier error first, such as an unknown node.
  const Command command{
      .id = RandomHex(8), .gpus = gpu.value_or("ffff:ff:1f.7"), .instructions = {instruction}};
  Result<api::FleetClient> client = ConnectToFleet();
  Result<Receipt> receipt =
      client ? client->Run(IsNodeName(host) ? host : "-", command) : Failure(client.error());
  if (!client || (!receipt && receipt.error().code == ErrorCode::kServerUnreachable)) {
    fmt::print(stderr, "{}: could not connect to server gpuward ({}) {}\n", prefix,
               receipt.error().system_code, Printable(MessageWithHint(receipt.error())));
    return kFailed;
  }
  if (!receipt) {
    const bool token = HttpStatusOf(receipt.error().code) == 401 ||
                       receipt.error().code == ErrorCode::kNotPermitted;
    receipt = Receipt{
        host, command, Outcome::kRefused,
        Error{token ? ErrorCode::kNotPermitted : ErrorCode::kFailed, receipt.error().message}};
  }
  if (receipt->error) {
    const bool misnamed = CodeOf(receipt->error) == ErrorCode::kUnknownGpu && !gpu;
    fmt::print(stderr, "{}: {} {}\n", prefix, Printable(TorqueErrorText(*receipt)),
               misnamed ? "(give its PCI address or UUID)" : "");
    return kFailed;
  }
  // The node answers this request only after it has read the GPUs again, so a pbsnodes that follows
  // shows the change.
  std::ignore = client->Call("GET", api::NodeRoute(host, "health"), {});
  return 0;
}

}  // namespace gpuward::compat
