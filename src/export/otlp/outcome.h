// Decides what a receiver's response means, by the rules of OTLP/HTTP. It does no I/O.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace gpuward::exporter::otlp {

inline constexpr std::size_t kMaxResponseBytes = std::size_t{4} << 20;

/// The result of one request.
struct Outcome {
  enum class Kind : std::uint8_t {
    kAccepted,  ///< The receiver has taken all the items except for `rejected_items`.
    kRetry,     ///< The request may be sent again later.
    kDropped,   ///< The request must not be sent again.
  };

  Kind kind = Kind::kAccepted;
  /// Why items were not taken. It holds nothing of the URL or the headers.
  std::string error = {};
  /// The receiver's own words, for the log. They are withheld if they could repeat a secret.
  std::string remark = {};
  std::int64_t rejected_items = 0;
  std::chrono::seconds retry_after{};  ///< It is 0 if the receiver has not said how long to wait.

  bool operator==(const Outcome&) const = default;
};

struct Response {
  long status = 0;
  std::string_view content_type = {};
  std::string_view body = {};
  std::chrono::seconds retry_after{};
};

/// `headers` are those of the request, with a line for each.
Outcome OutcomeOf(const Response& response, std::string_view headers);

}  // namespace gpuward::exporter::otlp
