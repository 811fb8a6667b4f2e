// Asks a holder's scheduler about the holder, to pass on a warning, or to end the holder. It runs
// Slurm's programs or qdel, and reaches Kubernetes through `gpuward kube`. Use it on the event
// loop.
#pragma once

#include "agent/enforcement/holder.h"
#include "agent/program_runner.h"
#include "api/client.h"
#include "base/formats/document_value.h"
#include "net/background_queue.h"

namespace gpuward::agent {

/// Why a holder is warned or ended.
struct Justification {
  std::string event_reason;  ///< The one word in a Kubernetes event, such as "GPUIdle".
  std::string message;
};

/// Each method is for `co_await`. It fails with `kUnknownJob` if the holder has ended or is ending.
class SchedulerClient {
 public:
  template <typename T>
  using Answer = net::AwaitCallback<Result<T>>;

  SchedulerClient(net::EventLoop& loop, ProgramRunner& programs, std::string kube_socket)
      : programs_(programs), kube_socket_(std::move(kube_socket)), kube_requests_(loop) {}

  Answer<HolderFacts> LookUp(const Holder& holder);

  /// Returns where the owner can read the warning, or an empty string if the holder has no
  /// scheduler that passes on messages.
  Answer<std::string> Warn(const Holder& holder, const HolderFacts& facts,
                           const Justification& why);

  /// Returns what was done. The holder must have a scheduler.
  Answer<std::string> End(const Holder& holder, const HolderFacts& facts, const Justification& why);

 private:
  Answer<std::string> RunProgram(const std::string& name, std::vector<std::string> arguments);
  Answer<DocumentValue> AskKube(std::string_view route, const Owner& pod, const std::string& uid,
                                const Justification* why);

  ProgramRunner& programs_;
  std::string kube_socket_;
  net::BackgroundQueue kube_requests_;
};

}  // namespace gpuward::agent
