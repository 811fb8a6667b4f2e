// Posts OTLP requests with libcurl, in the child process that sender_messages.h describes. Only the
// programs that link the target `otlp_sender` can use this file.
#pragma once

#include "base/error.h"

namespace gpuward::exporter::otlp {

/// Is the whole life of that process, which ends when the agent closes its channel.
Result<ExitStatus> RunSenderProcess();

}  // namespace gpuward::exporter::otlp
