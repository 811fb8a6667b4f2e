#include <algorithm>

#include "agent/routes/handlers.h"
#include "api/shapes.h"
#include "api/usage_shapes.h"
#include "base/text/strings.h"
#include "base/time/clock.h"

namespace gpuward::agent::routes {
namespace {

using net::Exchange;

constexpr std::int64_t kMaxJobsInAnswer = 1000;

RouteResult<std::string> JobText(const Call& call, std::string_view name) {
  std::string text = call.Text(name).value_or("");
  if (text.size() > kLongestJobText) {
    return Refusal(400, "bad_parameter",
                   fmt::format("a job's {} may have {} bytes", name, kLongestJobText));
  }
  return text;
}

RouteResult<std::optional<JobKind>> KindOf(const Call& call) {
  const std::optional<std::string> word = call.Text("kind");
  const auto kind = word ? FromWord<JobKind>(*word) : std::nullopt;
  if (word && !kind) return Refusal(400, "bad_parameter", Quoted(*word) + " is no kind of job");
  return kind;
}

RouteResult<std::vector<std::string>> DevicesOf(const Call& call) {
  const std::vector<Selector> selectors = TRY(call.Selectors());
  std::vector<std::string> devices;
  for (const Gpu& gpu : Narrow(call.context.node.gpus, selectors)) {
    if (std::ranges::any_of(selectors, [&](const Selector& s) { return Matches(s, gpu); })) {
      devices.push_back(gpu.identity.uuid);
    } else {
      for (const Partition& partition : gpu.sample.partitions) devices.push_back(partition.uuid);
    }
  }
  if (devices.empty()) return Refusal(404, "unknown_gpu", "there is no GPU to account for");
  return devices;
}

/// A scheduler's hook writes the job that it stops into a report for the job's user.
enum class Audience { kCaller, kJobsUser };

/// Makes the change at a fresh round, and answers once it is stored.
net::Response AtFreshRound(const Call& call, Audience audience,
                           std::function<Result<Job>(Recorder&, const Caller&)> change) {
  return {.later = [&fast_sampling = call.context.fast_sampling, &recorder = call.context.recorder,
                    caller = call.viewer, audience,
                    change = std::move(change)](const std::shared_ptr<Exchange>& exchange) {
    fast_sampling.AwaitRound(
        [&recorder, caller, audience, change, exchange] {
          const auto job =
              change(recorder, {*caller.Uid(), caller.IsPrivileged(), caller.SeesAll()});
          if (!job) {
            exchange->Reply(api::Problem(HttpStatusOf(job.error().code), Word(job.error().code),
                                         job.error().message));
            return;
          }
          const Viewer viewer =
              audience == Audience::kJobsUser ? caller.OnBehalfOf(job->uid) : caller;
          recorder.AfterNextTake([&recorder, viewer, job, exchange] {
            ReplyFromStore(recorder.TheArchive(), exchange,
                           [viewer, job, node = recorder.LastNode()](HistoryStore& history_store) {
                             wire::UsageReply records{.jobs = {*job},
                                                      .warning = history_store.Trouble()};
                             history_store.CountRuns(records.jobs.front());
                             return viewer.Present(records, [&](const wire::UsageReply& shown) {
                               return api::JobJson(*node, shown.jobs.at(0));
                             });
                           });
          });
        },
        FastSampling::kTimeoutOfJobs);
  }};
}

}  // namespace

RouteResult<> Jobs(const Call& call) {
  const Viewer& viewer = call.viewer;
  if (!viewer.SeesAll() && !viewer.Uid()) {
    return Refusal(403, "not_permitted",
                   "jobs name their users, so this caller cannot be shown any");
  }
  TRY(call.NeedRealAgent("jobs need"));
  const JobFilter filter{.id = call.Text("id"),
                         .run = TRY(call.Integer("run", 1, INT32_MAX)),
                         .uid = viewer.SeesAll() ? std::nullopt : viewer.Uid(),
                         .user = call.Text("user"),
                         .from = TRY(call.Span(std::nullopt)).first,
                         .uuids = TRY(call.NamedGpus()),
                         .limit = static_cast<std::size_t>(
                             TRY(call.Integer("limit", 1, kMaxJobsInAnswer)).value_or(100))};
  Recorder& recorder = call.context.recorder;
  const std::vector running(recorder.TheJobs().Running().begin(),
                            recorder.TheJobs().Running().end());
  return call.FromStore(
      [filter, running, viewer, node = recorder.LastNode()](HistoryStore& history_store) {
        wire::UsageReply records{.jobs = history_store.Jobs(filter, running),
                                 .warning = history_store.TakeReadError()};
        if (records.jobs.empty() && !records.warning.empty())
          return UnreadableStore("jobs", records.warning);
        return viewer.Present(std::move(records), [&](const wire::UsageReply& shown) {
          return api::JobsJson(*node, shown.jobs, shown.warning);
        });
      });
}

RouteResult<> StartJob(const Call& call) {
  TRY(call.NeedRealAgent("jobs need"));
  if (!call.context.node.ready) return Refusal(503, "starting", "the agent is still starting");
  Job job{.kind = TRY(KindOf(call)).value_or(JobKind::kManual),
          .id = TRY(JobText(call, "id")),
          .name = TRY(JobText(call, "name")),
          .uid = *call.viewer.Uid(),
          .devices = TRY(DevicesOf(call))};
  if (call.viewer.IsPrivileged()) {  // A hook speaks for the job's user.
    job.uid = static_cast<std::uint32_t>(TRY(call.Integer("uid", 0, UINT32_MAX)).value_or(job.uid));
    job.user = TRY(JobText(call, "user"));
    job.alias = TRY(JobText(call, "alias"));
  }
  ProcessTable& processes = call.context.processes;
  if (job.user.empty()) processes.UserOf(job.uid);  // The look-up has until the round is in.
  return AtFreshRound(
      call, Audience::kCaller,
      [wanted = std::move(job), &processes](Recorder& recorder, const Caller& caller) {
        Job next = wanted;
        const Node& node = *recorder.LastNode();
        next.serial = recorder.NextId(node.time);
        if (next.id.empty()) next.id = fmt::format("job-{:x}", next.serial);
        if (next.user.empty()) next.user = processes.UserOf(next.uid);
        return recorder.TheJobs().Start(std::move(next), caller, node);
      });
}

RouteResult<> StopJob(const Call& call) {
  TRY(call.NeedRealAgent("jobs need"));
  const JobName name{TRY(JobText(call, "id")), TRY(KindOf(call)), call.Text("user")};
  const Audience audience = name.kind ? Audience::kJobsUser : Audience::kCaller;
  return AtFreshRound(call, audience,
                      [name, &sampler = call.context.sampler, asked_at = SinceBoot()](
                          Recorder& recorder, const Caller& caller) {
                        return recorder.TheJobs().Stop(
                            name, caller, *recorder.LastNode(),
                            sampler.RoundsAreSlow() ? std::optional(asked_at) : std::nullopt);
                      });
}

RouteResult<> Attend(const Call& call) {
  FastSampling& fast_sampling = call.context.fast_sampling;
  net::Response done = call.viewer.Present({}, [](const wire::UsageReply&) { return "{}\n"; });
  fast_sampling.Renew();
  if (!call.Text("round")) return done;
  return net::Response{.later = [&fast_sampling, done](const std::shared_ptr<Exchange>& exchange) {
    fast_sampling.AwaitRound([exchange, done] { exchange->Reply(done); });
  }};
}

}  // namespace gpuward::agent::routes
