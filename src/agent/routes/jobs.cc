#include <algorithm>

#include "agent/routes/handlers.h"
#include "api/record_requests.h"
#include "api/response.h"
#include "api/usage_documents.h"
#include "base/text/strings.h"
#include "base/time/clock.h"

namespace gpuward::agent::routes {
namespace {

using net::Responder;

constexpr std::chrono::seconds kMaxWaitForTests{3};

Result<std::string> JobText(const AgentRequest& request, std::string_view name) {
  return request.parameters.BoundedText(name, kMaxJobTextBytes);
}

Result<std::optional<JobKind>> KindOf(const AgentRequest& request) {
  const std::optional<std::string> word = request.parameters.Text("kind");
  if (!word) return std::nullopt;
  const JobKind kind = TRY(api::ParseChoice<JobKind>("kind", *word));
  if (Job{.kind = kind}.IsObserved())
    return api::BadParameter("kind", "the agent starts and stops such jobs by itself");
  return kind;
}

/// Returns the UUIDs of the whole GPUs and of the partitions that the parameter `gpu` selects.
Result<std::vector<std::string>> DevicesOf(const AgentRequest& request) {
  const std::vector<Selector> selectors =
      TRY(request.parameters.Selectors(request.context.node.gpus));
  std::vector<std::string> devices;
  for (const Gpu& gpu : SelectGpus(request.context.node.gpus, selectors)) {
    if (std::ranges::any_of(selectors, [&](const Selector& s) { return Matches(s, gpu); })) {
      devices.push_back(gpu.identity.uuid);
    } else {
      for (const Partition& partition : gpu.sample.partitions) devices.push_back(partition.uuid);
    }
  }
  if (devices.empty()) return Fail(ErrorCode::kUnknownGpu, "there is no GPU to account for");
  return devices;
}

/// Who will read the response. A scheduler's hook runs as root, but writes the job that it stops
/// into a report for the job's owner.
enum class Audience { kCaller, kJobOwner };

/// Makes the change after a fresh round, and replies once the change is stored.
net::HttpResponse ChangeJobAtNextRound(
    const AgentRequest& request, Audience audience,
    std::function<Result<Job>(NodeRecords&, const JobCaller&)> change) {
  return {.deferred = [&fast_sampling = request.context.fast_sampling,
                       &node_records = request.context.node_records, caller = request.access,
                       audience,
                       change = std::move(change)](const std::shared_ptr<Responder>& exchange) {
    fast_sampling.AwaitRound(
        [&node_records, caller, audience, change, exchange] {
          const auto job =
              change(node_records, {*caller.Uid(), caller.IsPrivileged(), caller.SeesAll()});
          if (!job) {
            exchange->Reply(api::ProblemResponse(job.error()));
            return;
          }
          const CallerAccess access =
              audience == Audience::kJobOwner ? caller.OnBehalfOf(job->uid) : caller;
          node_records.AfterNextSave([&node_records, access, job, exchange] {
            ReplyFromStore(
                node_records.Store(), exchange,
                [access, job, node = node_records.LastNode()](HistoryStore& history_store) {
                  wire::UsageReply records{.jobs = {*job}, .warning = history_store.StoreError()};
                  history_store.CountRuns(records.jobs.front());
                  return access.UsageResponse(records, [&](const wire::UsageReply& shown) {
                    return api::JobJson(*node, shown.jobs.at(0));
                  });
                });
          });
        },
        FastSampling::kJobTimeout);
  }};
}

/// Stops the diagnostic tests on the job's devices, and only then lets `start` go ahead. Its round
/// therefore finds the memory free, and no worker among the processes.
net::HttpResponse AfterTestsGiveWay(const AgentRequest& request, const Job& job,
                                    net::HttpResponse start) {
  // Any user may start a manual job, but not every user may stop a run.
  if (!request.access.IsPrivileged()) return start;
  // The ID of a manual job is its user's own text, which a report must not show to others.
  const DeviceDemand demand{job.devices, job.AsOwner() ? "job " + job.id : "a job", job.id,
                            kMaxWaitForTests};
  return {.deferred =
              [&diag_runs = request.context.diag_runs, demand,
               go = std::move(start.deferred)](const std::shared_ptr<Responder>& exchange) {
                diag_runs.GiveWay(demand, [go, exchange](bool) { go(exchange); });
              },
          .extra_time = kMaxWaitForTests};
}

}  // namespace

Result<net::HttpResponse> Jobs(const AgentRequest& request) {
  const CallerAccess& access = request.access;
  TRY(request.RequireKnownCaller("jobs"));
  TRY(request.RequirePermanentAgent("jobs need"));
  const JobFilter filter{.query = TRY(api::JobQueryOf(request.parameters)),
                         .uid = access.SeesAll() ? std::nullopt : access.Uid(),
                         .uuids = TRY(request.SelectedUuids())};
  NodeRecords& node_records = request.context.node_records;
  const std::vector running(node_records.Jobs().Running().begin(),
                            node_records.Jobs().Running().end());
  return request.RespondFromStore(
      [filter, running, access, node = node_records.LastNode()](HistoryStore& history_store) {
        wire::UsageReply records{.jobs = history_store.Jobs(filter, running),
                                 .warning = history_store.TakeReadError()};
        if (records.jobs.empty() && !records.warning.empty())
          return UnreadableStore("jobs", records.warning);
        return access.UsageResponse(std::move(records), [&](const wire::UsageReply& shown) {
          return api::JobsJson(*node, shown.jobs, shown.warning);
        });
      });
}

Result<net::HttpResponse> StartJob(const AgentRequest& request) {
  TRY(request.RequirePermanentAgent("jobs need"));
  if (!request.context.node.ready) return Fail(ErrorCode::kStarting, "the agent is still starting");
  Job job{.kind = TRY(KindOf(request)).value_or(JobKind::kManual),
          .id = TRY(JobText(request, "id")),
          .name = TRY(JobText(request, "name")),
          .uid = *request.access.Uid(),
          .devices = TRY(DevicesOf(request))};
  if (request.access.IsPrivileged()) {  // A scheduler's hook names the job's real owner.
    job.uid = static_cast<std::uint32_t>(
        TRY(request.parameters.Integer("uid", 0, UINT32_MAX)).value_or(job.uid));
    job.user = TRY(JobText(request, "user"));
    job.alias = TRY(JobText(request, "alias"));
    job.labels = {.cluster = TRY(JobText(request, "cluster")),
                  .account = TRY(JobText(request, "account")),
                  .partition = TRY(JobText(request, "partition")),
                  .restart_count = static_cast<int>(
                      TRY(request.parameters.Integer("restart_count", 0, INT32_MAX)).value_or(0))};
  }
  ProcessTable& processes = request.context.processes;
  // This starts the look-up of the user's name, which can then finish during the round.
  if (job.user.empty()) processes.UserOf(job.uid);
  const auto start = [job, &processes](NodeRecords& node_records, const JobCaller& caller) {
    Job next = job;
    const Node& node = *node_records.LastNode();
    next.serial = node_records.NextId(node.time);
    if (next.id.empty()) next.id = fmt::format("job-{:x}", next.serial);
    if (next.user.empty()) next.user = processes.UserOf(next.uid);
    return node_records.Jobs().Start(std::move(next), caller, node);
  };
  return AfterTestsGiveWay(request, job, ChangeJobAtNextRound(request, Audience::kCaller, start));
}

Result<net::HttpResponse> StopJob(const AgentRequest& request) {
  TRY(request.RequirePermanentAgent("jobs need"));
  const JobName name{TRY(JobText(request, "id")), TRY(KindOf(request)),
                     request.parameters.Text("user")};
  const Audience audience = name.kind ? Audience::kJobOwner : Audience::kCaller;
  return ChangeJobAtNextRound(
      request, audience,
      [name, &sampler = request.context.sampler, asked_at = SinceBoot()](NodeRecords& node_records,
                                                                         const JobCaller& caller) {
        return node_records.Jobs().Stop(
            name, caller, *node_records.LastNode(),
            sampler.RoundsAreSlow() ? std::optional(asked_at) : std::nullopt);
      });
}

Result<net::HttpResponse> SampleFaster(const AgentRequest& request) {
  FastSampling& fast_sampling = request.context.fast_sampling;
  net::HttpResponse done =
      request.access.UsageResponse({}, [](const wire::UsageReply&) { return "{}\n"; });
  fast_sampling.Renew();
  if (!request.parameters.Text("round")) return done;
  if (request.parameters.Text("round") == "everything") fast_sampling.ReadEverythingNext();
  return net::HttpResponse{
      .deferred = [&fast_sampling, done](const std::shared_ptr<Responder>& exchange) {
        fast_sampling.AwaitRound([exchange, done] { exchange->Reply(done); });
      }};
}

}  // namespace gpuward::agent::routes
