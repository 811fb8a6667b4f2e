#include "agent/enforcement/scheduler_client.h"

#include "api/pod_requests.h"
#include "base/formats/json.h"
#include "batch/slurm/queue.h"

namespace gpuward::agent {
namespace {

template <typename T>
using Answer = SchedulerClient::Answer<T>;

template <typename T>
Answer<T> Immediately(Result<T> result) {
  return Answer<T>([result = std::move(result)](const auto& done) { done(result); });
}

template <typename T, typename From, typename Convert>
net::Coroutine AwaitAndConvert(Answer<From> answer, Convert convert,
                               std::function<void(Result<T>)> done) {
  done(convert(co_await answer));
}

/// Returns an answer that is `convert` applied to the result of another.
template <typename T, typename From, typename Convert>
Answer<T> Converted(Answer<From> answer, Convert convert) {
  return Answer<T>([answer = std::move(answer), convert = std::move(convert)](auto done) {
    AwaitAndConvert<T>(answer, convert, std::move(done));
  });
}

template <typename From>
Answer<std::string> DescribedAs(Answer<From> answer, std::string text) {
  return Converted<std::string>(
      std::move(answer),
      [text = std::move(text)](const Result<From>& result) -> Result<std::string> {
        if (!result) return Failure(result.error());
        return text;
      });
}

Failure HasEnded() { return Fail(ErrorCode::kUnknownJob, "it has ended, or is ending"); }

Result<HolderFacts> FactsOfPod(Result<DocumentValue> answer) {
  const DocumentValue pod = TRY(std::move(answer));
  HolderFacts facts{.id = At(pod, {"uid"}).text,
                    .is_system = At(pod, {"is_system"}).text != "false",
                    .may_span_nodes = At(pod, {"may_span_nodes"}).text != "false"};
  for (const DocumentValue& annotation : At(pod, {"annotations"}).children)
    facts.annotations[annotation.key] = annotation.text;
  return facts;
}

Result<HolderFacts> FactsOfSlurmJob(const std::string& id, const Result<std::string>& output) {
  if (!output)
    return output.error().message.contains("Invalid job id") ? HasEnded() : Failure(output.error());
  const std::optional<batch::QueuedJob> job = batch::FindQueuedJob(*output, id);
  if (!job) return HasEnded();
  return HolderFacts{.id = job->exact_id,
                     .account = job->account,
                     .is_running = job->is_running,
                     .may_span_nodes = job->spans_nodes};
}

Result<std::string> OutcomeOfEviction(Result<DocumentValue> answer) {
  const DocumentValue outcome = TRY(std::move(answer));
  if (At(outcome, {"evicted"}).text != "true") return HasEnded();
  return At(outcome, {"message"}).text;
}

Result<DocumentValue> CallKube(const std::string& socket, std::string_view route,
                               const api::QueryParameters& parameters) {
  const Result<net::ClientResponse> reply =
      net::SendToUnixSocket(socket, route == api::kPodLookupRoute ? "GET" : "POST",
                            fmt::format("{}?{}", route, api::QueryOf(parameters)),
                            "application/json", api::kPodRequestTimeout);
  if (!reply) return Fail("gpuward kube does not answer: " + reply.error().message);
  if (reply->status != 200) return Failure(api::ErrorFromProblem(*reply));
  return ParseJson(reply->body, "the answer of gpuward kube");
}

}  // namespace

Answer<HolderFacts> SchedulerClient::LookUp(const Holder& holder) {
  if (!holder.HasScheduler()) return Immediately<HolderFacts>(HolderFacts());
  const Owner& owner = *holder.owner;
  if (holder.IsPod())
    return Converted<HolderFacts>(AskKube(api::kPodLookupRoute, owner, owner.id, nullptr),
                                  FactsOfPod);
  if (owner.kind == OwnerKind::kSlurm)
    return Converted<HolderFacts>(RunProgram("squeue", batch::SqueueArguments(owner.id)),
                                  std::bind_front(FactsOfSlurmJob, owner.id));
  // TORQUE and PBS Pro are not asked how many nodes the job has.
  return Immediately<HolderFacts>(
      HolderFacts{.id = owner.id, .account = holder.account, .may_span_nodes = true});
}

Answer<std::string> SchedulerClient::Warn(const Holder& holder, const HolderFacts& facts,
                                          const Justification& why) {
  if (holder.IsPod())
    return DescribedAs(AskKube(api::kPodEventRoute, *holder.owner, facts.id, &why),
                       "an event on the pod");
  if (holder.owner && holder.owner->kind == OwnerKind::kSlurm)
    return DescribedAs(
        RunProgram("scontrol", {"notify", holder.owner->id, "gpuward: " + why.message}),
        "the job's output");
  return Immediately<std::string>(std::string());
}

Answer<std::string> SchedulerClient::End(const Holder& holder, const HolderFacts& facts,
                                         const Justification& why) {
  if (holder.IsPod())
    return Converted<std::string>(AskKube(api::kPodEvictionRoute, *holder.owner, facts.id, &why),
                                  OutcomeOfEviction);
  // The ID must not be taken for an option, or for a word such as qdel's "all".
  if (!LooksLikeSchedulerJobId(facts.id))
    return Immediately<std::string>(Fail("the job's ID is not one that a scheduler gives"));
  const std::string program = holder.owner->kind == OwnerKind::kSlurm ? "scancel" : "qdel";
  return DescribedAs(RunProgram(program, {facts.id}), fmt::format("ran {} {}", program, facts.id));
}

Answer<std::string> SchedulerClient::RunProgram(const std::string& name,
                                                std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), name);
  return Answer<std::string>([this, command = std::move(arguments)](auto done) {
    programs_.RunSchedulerCommand(command, std::move(done));
  });
}

Answer<DocumentValue> SchedulerClient::AskKube(std::string_view route, const Owner& pod,
                                               const std::string& uid, const Justification* why) {
  if (pod.pod_name.empty()) return Immediately<DocumentValue>(Fail("the pod's name is not known"));
  api::QueryParameters parameters{{"namespace", pod.pod_namespace}, {"name", pod.pod_name}};
  if (!uid.empty()) parameters.emplace_back("uid", uid);
  if (why) {
    parameters.emplace_back("event", why->event_reason);
    parameters.emplace_back("reason", why->message);
  }
  return kube_requests_.Run(
      [socket = kube_socket_, route, parameters] { return CallKube(socket, route, parameters); });
}

}  // namespace gpuward::agent
