#include "notify/delivery_process.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/system/message_channel.h"
#include "base/system/process.h"

namespace gpuward::notify {
namespace {

/// Returns the child's stdout. The request goes through a file in memory, which `ps` does not show.
Result<Fd> StartChild(const std::string& request) {
  const Fd input(memfd_create("notification", MFD_CLOEXEC));
  if (!input) return FailWithErrno("cannot start gpuward-fleet");
  TRY(WriteAll(input.Get(), request));
  lseek(input.Get(), 0, SEEK_SET);
  auto [ours, theirs] = TRY(MakeSocketPair());
  TRY(Spawn({.arguments = {PathBesideProgram("gpuward-fleet"), std::string(kDeliverArgument)},
             .input = input.Get(),
             .output = theirs.Get(),
             .dies_with_parent = true}));
  return std::move(ours);
}

Result<> OutcomeOf(const std::string& reply) {
  if (reply == kDeliveredReply) return {};
  return Fail(reply.empty() ? "the process that sends the message ended without an answer" : reply);
}

}  // namespace

net::AwaitCallback<Result<>> DeliveryProcesses::Deliver(const wire::DeliveryRequest& request) {
  return net::AwaitCallback<Result<>>(
      [this, bytes = wire::EncodeNotifyRecord(request)](std::function<void(Result<>)> done) {
        Start(bytes, std::move(done));
      });
}

void DeliveryProcesses::Start(const std::string& request, std::function<void(Result<>)> done) {
  Result<Fd> output = StartChild(request);
  if (!output) {
    done(Failure(output.error()));
    return;
  }
  const auto child = children_.insert(children_.end(), {std::move(done)});
  child->output = std::make_unique<net::SocketChannel>(
      loop_, *std::move(output), [child](std::string_view bytes) { child->reply += bytes; },
      [this, child] {
        const Child ended = std::move(*child);
        children_.erase(child);
        ended.done(OutcomeOf(ended.reply));
      });
}

}  // namespace gpuward::notify
