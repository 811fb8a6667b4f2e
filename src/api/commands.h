// Converts commands to and from request parameters, and receipts to JSON and to responses. The
// agent and the server use the same forms. These functions may be called on any thread.
#pragma once

#include <span>

#include "api/client.h"
#include "api/request_parameters.h"
#include "base/formats/json_writer.h"
#include "wire/fleet/messages.h"

namespace gpuward::api {

inline constexpr std::string_view kCommandParameters =
    "gpu compute_mode power_limit clocks ecc persistence mig clear_ecc mig_create mig_delete "
    "mig_profiles reset detach attach health_clear health_accept diag diag_tests diag_duration "
    "diag_lease diag_cancel repair repair_cancel skip_breaker force dry_run timeout id job";
inline constexpr std::string_view kAuditParameters = "since until limit id";
inline constexpr std::int64_t kMaxReceiptsInAnswer = 1000;

/// Builds a command from a request's parameters. The instructions' values are checked only later,
/// when the command is planned. A bad value therefore reaches the audit log, and is reported in the
/// documented order of refusals.
Result<Command> ReadCommand(const RequestParameters& parameters);
QueryParameters ParametersOf(const Command& command);

/// Returns the command's timeout, or, if none is set, the default for the command's actions.
std::chrono::nanoseconds TimeoutOrDefault(const Command& command);

bool IsCommandId(std::string_view id);

/// Selects receipts from the audit log.
struct AuditFilter {
  WallTime from;
  WallTime to;
  std::string id;      ///< A command's ID, or empty for every command.
  std::int64_t limit;  ///< Only this many of the newest receipts are returned.
};
Result<AuditFilter> ReadAuditFilter(const RequestParameters& parameters);

void WriteReceipt(JsonWriter& json, const Receipt& receipt);
std::string ReceiptJson(const Receipt& receipt);
/// `node` is empty for the audit log of a whole fleet.
std::string AuditJson(std::string_view node, std::span<const Receipt> receipts);

/// Returns `reply` as binary records if `encoded` is set, and otherwise the document from `json`.
net::HttpResponse EncodedOrJson(bool encoded, const wire::ApiReply& reply,
                                const std::function<std::string()>& json);

/// In JSON, a receipt that has an error becomes a problem document, with the receipt in `command`.
net::HttpResponse ReceiptResponse(bool encoded, const Receipt& receipt);

Result<wire::ApiReply> DecodeApiReply(const Result<std::string>& bytes);

}  // namespace gpuward::api
