// Commands as requests, and receipts as responses and as JSON. An agent and a server take the same.
#pragma once

#include <span>

#include "api/arguments.h"
#include "api/client.h"
#include "base/formats/json_writer.h"
#include "wire/fleet/messages.h"

namespace gpuward::api {

inline constexpr std::string_view kCommandParameters =
    "gpu compute_mode power_limit clocks ecc persistence mig clear_ecc mig_create mig_delete "
    "mig_profiles reset detach attach health_clear health_accept force dry_run timeout id job";
inline constexpr std::string_view kAuditParameters = "since until limit id";
inline constexpr std::int64_t kMaxReceiptsInAnswer = 1000;

/// Its values are as they were written, and are checked later, in their turn among the refusals.
RouteResult<Command> ReadCommand(const Arguments& arguments);
Parameters ParametersOf(const Command& command);

/// Its timeout, or the usual one for what it does.
std::chrono::nanoseconds LongestTime(const Command& command);

bool IsCommandId(std::string_view id);

/// Which receipts are asked for.
struct AuditFilter {
  WallTime from;
  WallTime to;
  std::string id;
  std::int64_t limit;  ///< Of the newest.
};
RouteResult<AuditFilter> ReadAuditFilter(const Arguments& arguments);

void WriteReceipt(JsonWriter& json, const Receipt& receipt);
std::string ReceiptJson(const Receipt& receipt);
/// `node` is empty for a whole fleet's.
std::string AuditJson(std::string_view node, std::span<const Receipt> receipts);

/// Encoded if the caller takes that, and otherwise as `json` writes them.
net::Response Present(bool encoded, const wire::ApiReply& answers,
                      const std::function<std::string()>& json);

/// In JSON, one with an objection is a problem document that holds the receipt as `command`.
net::Response Present(bool encoded, const Receipt& receipt);

Result<wire::ApiReply> DecodeApiReply(const Result<std::string>& bytes);

}  // namespace gpuward::api
