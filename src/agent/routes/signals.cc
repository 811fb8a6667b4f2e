#include <algorithm>

#include "agent/routes/handlers.h"
#include "api/response.h"
#include "base/text/strings.h"
#include "host/process_signals.h"

namespace gpuward::agent::routes {
namespace {

net::Coroutine RecordAndReply(Controller& controller, net::HttpPeer peer, Command command,
                              std::vector<ChangeRecord> changes,
                              std::shared_ptr<net::Responder> client) {
  command.who = "user:" + (co_await controller.PermissionOf(std::move(peer), "")).user;
  controller.Record(std::move(command), std::move(changes), [client](bool stored) {
    client->Reply(stored ? api::JsonResponse("{}\n")
                         : api::ProblemResponse(
                               {ErrorCode::kNotRecorded, "the audit log cannot be written"}));
  });
}

}  // namespace

Result<net::HttpResponse> RecordSignal(const AgentRequest& request) {
  const std::optional<std::uint32_t> caller = request.access.Uid();
  if (!caller) return Fail(ErrorCode::kReadOnly, "signals are recorded only on the Unix socket");
  TRY(request.RequirePermanentAgent("the audit log needs"));
  const std::string signal = request.parameters.Text("signal").value_or("");
  if (std::ranges::count(kSignals, signal, &NamedSignal::name) == 0)
    return api::BadParameter("signal", "it is not the name of a signal that top sends");
  const auto pid = ParseUnsigned(request.parameters.Text("pid").value_or(""));
  if (!pid) return api::BadParameter("pid", "it is not a PID");

  std::vector<ChangeRecord> changes;
  for (const Gpu& gpu : request.context.node.gpus) {
    const auto process = std::ranges::find(gpu.sample.processes, *pid, &Process::pid);
    if (process == gpu.sample.processes.end() || !process->uid) continue;
    if (*caller != 0 && process->uid != caller) continue;
    changes.push_back({.index = gpu.index,
                       .uuid = gpu.identity.uuid,
                       .action = Action::kSignal,
                       .outcome = Outcome::kDone,
                       .message = fmt::format("gpuward top sends SIG{} to process {} of UID {}",
                                              signal, *pid, *process->uid)});
  }
  if (changes.empty())
    return Fail(ErrorCode::kNotPermitted, "no process of yours with that PID is on a GPU");
  Controller& controller = request.context.controller;
  if (controller.JournalIsBusy()) return DiskIsBusy();
  if (*caller != 0 && !controller.AdmitUnprivilegedEntry())
    return Fail(ErrorCode::kBusy, "users have caused too many audit entries in the last minute");

  const Command command{
      .instructions = {{Action::kSignal, fmt::format("SIG{} to {}", signal, *pid)}}};
  return net::HttpResponse{.deferred = [&controller, peer = request.http.peer, command,
                                        changes](std::shared_ptr<net::Responder> client) {
    RecordAndReply(controller, peer, command, changes, std::move(client));
  }};
}

}  // namespace gpuward::agent::routes
