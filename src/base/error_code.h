// The codes by which programs tell one error from another. They are public: JSON has them as
// `code`.
#pragma once

#include <array>
#include <cstdint>

#include "base/enum_names.h"

namespace gpuward {

// Each row has an enumerator, its public spelling, and the HTTP status that the API sends with it.
// Stored receipts hold a code's position in this list, so add new rows at the end. `kNone` is how a
// stored receipt says that it has no error.
#define GPUWARD_ERROR_CODES(X)                         \
  X(kNone, "", 200)                                    \
  X(kNotPermitted, "not_permitted", 403)               \
  X(kUnknownNode, "unknown_node", 404)                 \
  X(kNodeDown, "node_down", 409)                       \
  X(kNodeStateUnknown, "node_state_unknown", 409)      \
  X(kGpusNotReported, "gpus_not_reported", 409)        \
  X(kUnknownGpu, "unknown_gpu", 404)                   \
  X(kNoAction, "no_action", 400)                       \
  X(kOutOfRange, "out_of_range", 422)                  \
  X(kNotSupported, "not_supported", 422)               \
  X(kInUse, "gpu_in_use", 409)                         \
  X(kUnreachable, "node_unreachable", 502)             \
  X(kTimedOut, "timed_out", 504)                       \
  X(kGpuUnavailable, "gpu_unavailable", 409)           \
  X(kNotRecorded, "not_recorded", 503)                 \
  X(kBusy, "busy", 503)                                \
  X(kExpired, "expired", 504)                          \
  X(kFailed, "failed", 502)                            \
  X(kInterrupted, "interrupted", 502)                  \
  X(kIdTaken, "id_taken", 409)                         \
  X(kBadHostList, "bad_host_list", 400)                \
  X(kBadParameter, "bad_parameter", 400)               \
  X(kBadSelector, "bad_selector", 400)                 \
  X(kBadTime, "bad_time", 400)                         \
  X(kMalformedBody, "malformed_body", 400)             \
  X(kMalformedQuery, "malformed_query", 400)           \
  X(kMalformedRequest, "malformed_request", 400)       \
  X(kTooManyPoints, "too_many_points", 400)            \
  X(kUnknownMetric, "unknown_metric", 400)             \
  X(kUnknownParameter, "unknown_parameter", 400)       \
  X(kBadToken, "bad_token", 401)                       \
  X(kNoToken, "no_token", 401)                         \
  X(kTokenExpired, "token_expired", 401)               \
  X(kForeignHost, "foreign_host", 403)                 \
  X(kHostNotListed, "host_not_listed", 403)            \
  X(kNodeRevoked, "node_revoked", 403)                 \
  X(kReadOnly, "read_only", 403)                       \
  X(kReservedId, "reserved_id", 403)                   \
  X(kUnknownJob, "unknown_job", 404)                   \
  X(kUnknownRoute, "unknown_route", 404)               \
  X(kUnknownToken, "unknown_token", 404)               \
  X(kMethodNotAllowed, "method_not_allowed", 405)      \
  X(kRequestTimeout, "request_timeout", 408)           \
  X(kAmbiguousJob, "ambiguous_job", 409)               \
  X(kJobRunning, "job_running", 409)                   \
  X(kNameTaken, "name_taken", 409)                     \
  X(kNeedsAgent, "needs_agent", 409)                   \
  X(kNodeConnected, "node_connected", 409)             \
  X(kNotOnDemand, "not_on_demand", 409)                \
  X(kBodyTooLarge, "body_too_large", 413)              \
  X(kTooManyFailures, "too_many_failures", 429)        \
  X(kTooManyJobs, "too_many_jobs", 429)                \
  X(kHeaderTooLarge, "header_too_large", 431)          \
  X(kAnswerLost, "answer_lost", 502)                   \
  X(kAnswerTooLarge, "answer_too_large", 502)          \
  X(kBadAnswer, "bad_answer", 502)                     \
  X(kRefused, "refused", 502)                          \
  X(kServerUnreachable, "server_unreachable", 502)     \
  X(kDatabaseUnavailable, "database_unavailable", 503) \
  X(kNoReadings, "no_readings", 503)                   \
  X(kNotRegistered, "not_registered", 503)             \
  X(kStarting, "starting", 503)                        \
  X(kStoreUnreadable, "store_unreadable", 503)         \
  X(kWaiting, "waiting", 503)                          \
  X(kUnknownRun, "unknown_run", 404)                   \
  X(kUnknownCard, "unknown_card", 404)                 \
  X(kTooManyRows, "too_many_rows", 400)                \
  X(kUnknownTarget, "unknown_target", 404)

enum class ErrorCode : std::uint8_t {
#define GPUWARD_ENUMERATOR(name, spelling, status) name,
  GPUWARD_ERROR_CODES(GPUWARD_ENUMERATOR)
#undef GPUWARD_ENUMERATOR
};

constexpr auto EnumNamesOf(ErrorCode) {
#define GPUWARD_WORD(name, spelling, status) spelling,
  return std::to_array<std::string_view>({GPUWARD_ERROR_CODES(GPUWARD_WORD)});
#undef GPUWARD_WORD
}

constexpr int HttpStatusOf(ErrorCode code) {
#define GPUWARD_STATUS(name, spelling, status) status,
  return std::array{GPUWARD_ERROR_CODES(GPUWARD_STATUS)}[static_cast<std::size_t>(code)];
#undef GPUWARD_STATUS
}

}  // namespace gpuward
