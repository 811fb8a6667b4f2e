#include "agent/routes/handlers.h"
#include "api/response.h"

namespace gpuward::agent::routes {
namespace {

Error AuditNotPermitted() {
  return {ErrorCode::kNotPermitted,
          "the audit log is shown only on the agent's Unix socket, to root, the agent's user and "
          "the group that control.group names"};
}

net::Coroutine ReplyWithAudit(Controller& controller, net::HttpPeer peer, std::string group,
                              api::AuditFilter filter, std::string node, bool encoded,
                              std::shared_ptr<net::Responder> exchange) {
  const auto client = std::move(exchange);
  if (!(co_await controller.PermissionOf(std::move(peer), std::move(group))).granted) {
    client->Reply(api::ProblemResponse(AuditNotPermitted()));
    co_return;
  }
  client->Reply(co_await controller.InJournal(
      [filter = std::move(filter), node = std::move(node), encoded](Journal& journal) {
        const auto receipts = journal.List(filter);
        if (!receipts)
          return api::ProblemResponse({ErrorCode::kNotRecorded, MessageWithHint(receipts.error())});
        return api::EncodedOrJson(encoded, {.receipts = *receipts},
                                  [&] { return api::AuditJson(node, *receipts); });
      }));
}

Result<net::HttpResponse> FollowGpuOperator(const AgentRequest& request, const std::string& label) {
  TRY(request.RequirePrivilegedCaller());
  TRY(request.RequirePermanentAgent("following the GPU Operator needs"));
  return net::HttpResponse{.deferred = [&controller = request.context.controller,
                                        label](const std::shared_ptr<net::Responder>& exchange) {
    controller.FollowGpuOperator(label, [exchange](const std::optional<Error>& error) {
      // The status is 503 whatever the code, because gpuward-kube is to try again.
      exchange->Reply(error ? api::ProblemResponse(503, EnumName(error->code), error->message)
                            : api::JsonResponse("{}\n"));
    });
  }};
}

}  // namespace

Result<net::HttpResponse> RunCommand(const AgentRequest& request) {
  if (!request.access.Uid())
    return Fail(ErrorCode::kReadOnly, "changes are accepted only on the agent's Unix socket");
  TRY(request.RequirePermanentAgent("changes need"));
  const Command command = TRY(api::ReadCommand(request.parameters));
  return net::HttpResponse{
      .deferred =
          [&controller = request.context.controller, command, peer = request.http.peer,
           group = request.context.config.policy.control.group,
           encoded =
               request.access.AcceptsRecords()](const std::shared_ptr<net::Responder>& exchange) {
            controller.SubmitFor(peer, group, command, [exchange, encoded](const Receipt& receipt) {
              exchange->Reply(api::ReceiptResponse(encoded, receipt));
            });
          },
      .extra_time = command.timeout};
}

Result<net::HttpResponse> Audit(const AgentRequest& request) {
  if (!request.access.Uid()) return Failure(AuditNotPermitted());
  TRY(request.RequirePermanentAgent("the audit log needs"));
  Controller& controller = request.context.controller;
  if (controller.JournalIsBusy()) return DiskIsBusy();
  const api::AuditFilter filter = TRY(api::ReadAuditFilter(request.parameters));
  return net::HttpResponse{.deferred = [&controller, peer = request.http.peer,
                                        group = request.context.config.policy.control.group, filter,
                                        node = request.context.node.name,
                                        encoded = request.access.AcceptsRecords()](
                                           std::shared_ptr<net::Responder> exchange) {
    ReplyWithAudit(controller, peer, group, filter, node, encoded, std::move(exchange));
  }};
}

Result<net::HttpResponse> PauseForGpuOperator(const AgentRequest& request) {
  const std::string label = request.parameters.Text("label").value_or("");
  if (label.empty()) return api::BadParameter("label", "the parameter is missing");
  return FollowGpuOperator(request, label);
}

Result<net::HttpResponse> ResumeAfterGpuOperator(const AgentRequest& request) {
  return FollowGpuOperator(request, "");
}

Result<net::HttpResponse> ReloadEnrolment(const AgentRequest& request) {
  TRY(request.RequirePrivilegedCaller());
  TRY(request.RequirePermanentAgent("a fleet needs"));
  request.context.reload_enrolment();
  return api::JsonResponse("{}\n");
}

}  // namespace gpuward::agent::routes
