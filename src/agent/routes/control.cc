#include "agent/routes/handlers.h"
#include "api/shapes.h"

namespace gpuward::agent::routes {
namespace {

net::Flow ReplyWithAudit(Controller& controller, api::AuditFilter filter, std::string node,
                         bool encoded, std::shared_ptr<net::Exchange> exchange) {
  const auto to = std::move(exchange);
  to->Reply(co_await controller.InJournal(
      [filter = std::move(filter), node = std::move(node), encoded](Journal& journal) {
        const auto receipts = journal.List(filter);
        if (!receipts) return api::Problem(503, "not_recorded", OneLine(receipts.error()));
        return api::Present(encoded, {.receipts = *receipts},
                            [&] { return api::AuditJson(node, *receipts); });
      }));
}

}  // namespace

Outcome<> RunCommand(const Call& call) {
  if (!call.viewer.uid)
    return Refusal(403, "read_only", "changes are taken only on the agent's Unix socket");
  TRY(call.NeedRealAgent("changes need"));
  const Command command = TRY(api::ReadCommand(call));
  return net::Response{
      .later =
          [&controller = call.context.controller, command, peer = call.request.peer,
           group = call.context.config.policy.control.group,
           encoded = call.viewer.takes_records](const std::shared_ptr<net::Exchange>& exchange) {
            controller.SubmitFor(peer, group, command, [exchange, encoded](const Receipt& receipt) {
              exchange->Reply(api::Present(encoded, receipt));
            });
          },
      .extra_time = command.timeout};
}

Outcome<> Audit(const Call& call) {
  if (!call.viewer.sees_all)
    return Refusal(403, "not_permitted",
                   "the audit log names users, so this caller cannot be shown it");
  TRY(call.NeedRealAgent("the audit log needs"));
  Controller& controller = call.context.controller;
  if (controller.JournalIsBusy())
    return Refusal(503, "busy", "too many requests wait for the disk; try again");
  const api::AuditFilter filter = TRY(api::ReadAuditFilter(call));
  return net::Response{
      .later = [&controller, filter, node = call.context.node.name,
                encoded = call.viewer.takes_records](std::shared_ptr<net::Exchange> exchange) {
        ReplyWithAudit(controller, filter, node, encoded, std::move(exchange));
      }};
}

Outcome<> Enrolled(const Call& call) {
  if (!call.viewer.privileged) return Refusal(403, "not_permitted", "it is another user's agent");
  TRY(call.NeedRealAgent("a fleet needs"));
  call.context.enrol();
  return api::JsonResponse("{}\n");
}

}  // namespace gpuward::agent::routes
