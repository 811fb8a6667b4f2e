// The messages between an agent and the child process that sends its requests. The agent writes a
// `SendRequest` on the child's channel, and waits for an `Outcome`. The headers travel only there,
// and so are in neither the child's arguments nor its environment.
#pragma once

#include "base/error.h"
#include "export/otlp/outcome.h"
#include "model/otlp.h"

namespace gpuward::exporter::otlp {

/// With this as its only argument, gpuward-fleet is that child.
inline constexpr std::string_view kSenderArgument = "--send-otlp";

struct SendRequest {
  OtlpTarget target = {};
  std::string sysroot = {};    ///< Where the host's certificate authorities are, in a container.
  std::string_view body = {};  ///< After decoding, this is a view of the message.
};

std::string EncodeSendRequest(const SendRequest& request);
Result<SendRequest> DecodeSendRequest(std::string_view message);

std::string EncodeOutcome(const Outcome& outcome);
Result<Outcome> DecodeOutcome(std::string_view message);

}  // namespace gpuward::exporter::otlp
