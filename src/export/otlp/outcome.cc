#include "export/otlp/outcome.h"

#include <algorithm>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "model/otlp_headers.h"
#include "net/grpc/protobuf.h"

namespace gpuward::exporter::otlp {
namespace {

using enum Outcome::Kind;

constexpr std::size_t kMaxRemarkBytes = 256;
constexpr std::array<long, 4> kRetryableStatuses{429, 502, 503, 504};

constexpr protozero::pbf_tag_type kPartialSuccess = 1;
constexpr protozero::pbf_tag_type kRejectedItems = 1;
// A partial success and a google.rpc.Status both have their message in this field.
constexpr protozero::pbf_tag_type kMessage = 2;

Outcome ReadSuccess(std::string_view body) {
  const std::string partial = grpc::ReadString(body, kPartialSuccess);
  Outcome outcome{.remark = grpc::ReadString(partial, kMessage)};
  for (protozero::pbf_reader reader(partial);
       reader.next(kRejectedItems, protozero::pbf_wire_type::varint);)
    outcome.rejected_items = std::max<std::int64_t>(0, reader.get_int64());
  if (outcome.rejected_items > 0) outcome.error = "the receiver has rejected a part of the data";
  return outcome;
}

std::string_view HintFor(long status) {
  if (status / 100 == 3) return "; redirects are not followed, so use the final URL";
  if (status == 401 || status == 403) return "; check the headers";
  if (status == 404) return "; check the endpoint, and that the receiver takes this signal";
  if (status == 413) return "; set otlp.compression to gzip, or otlp.gpuward_metrics to false";
  return {};
}

Outcome ReadFailure(const Response& response, std::string_view protobuf) {
  const long status = response.status;
  Outcome outcome{.kind = std::ranges::count(kRetryableStatuses, status) > 0 ? kRetry : kDropped,
                  .error = fmt::format("the receiver answered with the HTTP status {}{}", status,
                                       HintFor(status)),
                  .retry_after = response.retry_after};
  // A refusal of credentials may quote them in any form, such as decoded from Base64.
  if (status != 401 && status != 403) {
    outcome.remark =
        grpc::CatchDamage([&] { return grpc::ReadString(protobuf, kMessage); }).value_or("");
  }
  return outcome;
}

}  // namespace

Outcome OutcomeOf(const Response& response, std::string_view headers) {
  const std::string type = Lower(response.content_type);
  const bool is_success = response.status / 100 == 2;
  if (is_success && type.starts_with("text/html") && !response.body.empty())
    return {kDropped, "the endpoint answered with a web page, and so is not a receiver of OTLP"};
  const std::string_view protobuf = type.contains("protobuf") ? response.body : "";
  Outcome outcome =
      is_success ? grpc::CatchDamage([&] { return ReadSuccess(protobuf); }).value_or(Outcome())
                 : ReadFailure(response, protobuf);
  outcome.remark.resize(TruncateToBytes(outcome.remark, kMaxRemarkBytes).size());
  if (RepeatsHeaderValue(outcome.remark, headers))
    outcome.remark = "(withheld, because it repeats a part of a header)";
  return outcome;
}

}  // namespace gpuward::exporter::otlp
