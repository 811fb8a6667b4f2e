#include "agent/routes/handlers.h"
#include "api/shapes.h"

namespace gpuward::agent::routes {
namespace {

net::Response AuditRefusal() {
  return api::Problem(
      403, "not_permitted",
      "the audit log is shown only on the agent's Unix socket, to root, the agent's "
      "user and the group that control.group names");
}

net::Coroutine ReplyWithAudit(Controller& controller, net::Peer peer, std::string group,
                              api::AuditFilter filter, std::string node, bool encoded,
                              std::shared_ptr<net::Exchange> exchange) {
  const auto to = std::move(exchange);
  if (!(co_await controller.PermissionOf(std::move(peer), std::move(group))).granted) {
    to->Reply(AuditRefusal());
    co_return;
  }
  to->Reply(co_await controller.InJournal(
      [filter = std::move(filter), node = std::move(node), encoded](Journal& journal) {
        const auto receipts = journal.List(filter);
        if (!receipts) return api::Problem(503, "not_recorded", OneLine(receipts.error()));
        return api::Present(encoded, {.receipts = *receipts},
                            [&] { return api::AuditJson(node, *receipts); });
      }));
}

RouteResult<> FollowGpuOperator(const Call& call, const std::string& label) {
  if (!call.viewer.IsPrivileged())
    return Refusal(403, "not_permitted", "it is another user's agent");
  TRY(call.NeedRealAgent("following the GPU Operator needs"));
  return net::Response{.later = [&controller = call.context.controller,
                                 label](const std::shared_ptr<net::Exchange>& exchange) {
    controller.FollowGpuOperator(label, [exchange](const std::optional<Error>& why) {
      exchange->Reply(why ? api::Problem(503, Word(why->code), why->message)
                          : api::JsonResponse("{}\n"));
    });
  }};
}

}  // namespace

RouteResult<> RunCommand(const Call& call) {
  if (!call.viewer.Uid())
    return Refusal(403, "read_only", "changes are taken only on the agent's Unix socket");
  TRY(call.NeedRealAgent("changes need"));
  const Command command = TRY(api::ReadCommand(call));
  return net::Response{
      .later =
          [&controller = call.context.controller, command, peer = call.request.peer,
           group = call.context.config.policy.control.group,
           encoded = call.viewer.TakesRecords()](const std::shared_ptr<net::Exchange>& exchange) {
            controller.SubmitFor(peer, group, command, [exchange, encoded](const Receipt& receipt) {
              exchange->Reply(api::Present(encoded, receipt));
            });
          },
      .extra_time = command.timeout};
}

RouteResult<> Audit(const Call& call) {
  if (!call.viewer.Uid()) return std::unexpected(AuditRefusal());
  TRY(call.NeedRealAgent("the audit log needs"));
  Controller& controller = call.context.controller;
  if (controller.JournalIsBusy())
    return Refusal(503, "busy", "too many requests wait for the disk; try again");
  const api::AuditFilter filter = TRY(api::ReadAuditFilter(call));
  return net::Response{
      .later = [&controller, peer = call.request.peer,
                group = call.context.config.policy.control.group, filter,
                node = call.context.node.name,
                encoded = call.viewer.TakesRecords()](std::shared_ptr<net::Exchange> exchange) {
        ReplyWithAudit(controller, peer, group, filter, node, encoded, std::move(exchange));
      }};
}

RouteResult<> PauseForGpuOperator(const Call& call) {
  const std::string label = call.Text("label").value_or("");
  if (label.empty()) return Refusal(400, "bad_parameter", "label is missing");
  return FollowGpuOperator(call, label);
}

RouteResult<> ResumeAfterGpuOperator(const Call& call) { return FollowGpuOperator(call, ""); }

RouteResult<> Enrolled(const Call& call) {
  if (!call.viewer.IsPrivileged())
    return Refusal(403, "not_permitted", "it is another user's agent");
  TRY(call.NeedRealAgent("a fleet needs"));
  call.context.enrol();
  return api::JsonResponse("{}\n");
}

}  // namespace gpuward::agent::routes
