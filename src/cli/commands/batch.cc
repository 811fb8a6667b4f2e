// The commands under `gpuward batch`. A scheduler treats a hook that fails as a broken node, and a
// hook that hangs as a broken job. So a hook only prints its errors, and does its work in a child
// process that can be abandoned.

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "api/usage_documents.h"
#include "base/system/process.h"
#include "base/system/random.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "batch/scheduler_job.h"
#include "batch/slurm/drain.h"
#include "batch/slurm/gres_conf.h"
#include "batch/slurm/job.h"
#include "batch/torque/health_check.h"
#include "batch/torque/job.h"
#include "batch/user_file.h"
#include "cli/commands/commands.h"
#include "cli/commands/diag/hook_run.h"
#include "cli/render/receipts.h"
#include "cli/render/report.h"
#include "cli/source/gpu_selection.h"
#include "cli/source/local_source.h"
#include "config/directories.h"
#include "config/privacy.h"
#include "control/drain_reason.h"
#include "host/procfs.h"
#include "wire/snapshot/codec.h"

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;
using batch::HookOptions;
using batch::SchedulerJob;

constexpr auto kExitTimeout = 3s;
/// The time that a test has to stop and to drain the node, once it has reached `--diag-timeout`.
/// It is longer than the run itself waits for a GPU that is stuck.
constexpr auto kDiagStopTimeout = 45s;

std::string ProcRootOf(const config::Config& config) {
  return config.proc_root.empty() ? "/proc" : config.proc_root;
}

void WarnIfFailed(const Result<>& outcome) {
  if (!outcome) Warn(MessageWithHint(outcome.error()));
}

/// The work of the three hooks. It runs in the child process.
class SchedulerHook {
 public:
  SchedulerHook(LocalAgent agent, const HookOptions& options, bool json)
      : agent_(std::move(agent)), options_(options), json_(json) {}

  Result<> Prolog() {
    const SchedulerJob scheduled = TRY(ReadSchedulerJob(options_));
    if (!MayHaveGpus(scheduled, options_)) return {};
    const Result<Node> node = ReadCurrent();
    if (!node) {
      if (!SaveStartForNextAgent(scheduled)) return Failure(node.error());
      return Fail(node.error().message + ", so the job is recorded once an agent is back");
    }
    WarnIfFailed(StartRecording(scheduled, *node));
    return DrainIfUnhealthy(scheduled, *node);
  }

  Result<> Epilog() {
    const SchedulerJob scheduled = TRY(ReadSchedulerJob(options_));
    // TORQUE may have removed the job's file by now.
    if (scheduled.kind == JobKind::kSlurm && !MayHaveGpus(scheduled, options_)) return {};
    std::optional<Job> job = TRY(StopRecording(scheduled));
    const Node node = TRY(job ? HandleLeftovers(*job) : ReadCurrent());
    WarnIfFailed(DrainIfUnhealthy(scheduled, node));
    return job ? WriteReport(scheduled, *job, node) : Result<>();
  }

  Result<> Diag(const config::FlagValues& flags, std::chrono::nanoseconds timeout) const {
    const SchedulerJob scheduled = TRY(ReadSchedulerJob(options_));
    const std::optional<Node> failed = TRY(TestGpusOfJob(scheduled, options_, flags, timeout));
    return failed ? DrainIfUnhealthy(scheduled, *failed) : Result<>();
  }

  Result<> HealthCheck() {
    const Result<Node> node = ReadCurrent();
    const Result<std::string> reason = node ? DrainReasonIfKnown(*node) : Failure(node.error());
    const bool torque = options_.scheduler.empty() ? !GetEnvironmentVariable("SLURMD_NODENAME") &&
                                                         Exists(PbsHome(options_) + "/mom_priv")
                                                   : options_.scheduler == "torque";
    if (torque)
      TRY(batch::ReportToTorque(agent_.Directory() + "/torque-verdict",
                                reason ? std::optional(*reason) : std::nullopt));
    if (!reason) return Failure(reason.error());
    if (torque) return {};
    return UpdateSlurm(
        *node, [this]() -> Result<std::string> { return DrainReasonIfKnown(TRY(ReadCurrent())); });
  }

 private:
  /// Fails on a stale snapshot, which says nothing about the GPUs' present health.
  Result<Node> ReadCurrent() {
    Node node = TRY(agent_.Read());
    if (!node.ready || IsStale(node, SinceBoot(), BootId()))
      return Fail("the agent is not reporting");
    return node;
  }

  /// Returns an empty string if the node is healthy. Fails if its health is unknown, in which case
  /// the scheduler's state must not change.
  Result<std::string> DrainReasonIfKnown(const Node& node) const {
    std::string reason = DrainReason(node, DrainThreshold());
    if (const std::string why = WhyHealthIsUnknown(node); reason.empty() && !why.empty())
      return Fail(why);
    return reason;
  }

  Health DrainThreshold() const {
    return options_.drain_on == "warning" ? Health::kWarning : Health::kFailed;
  }

  // Slurm's manual asks prologs and epilogs not to run its commands, so they do that only for a
  // fault. The agent makes the other drains.
  Result<> DrainIfUnhealthy(const SchedulerJob& scheduled, const Node& node) const {
    std::string reason = DrainReason(node, DrainThreshold());
    if (scheduled.kind != JobKind::kSlurm || reason == DrainReason(node, std::nullopt)) return {};
    return UpdateSlurm(node, [&] { return reason; });
  }

  /// Asks for the reason only once Slurm has answered, so as not to undo what the agent has done in
  /// the meantime.
  static Result<> UpdateSlurm(const Node& node,
                              const std::function<Result<std::string>()>& current_reason) {
    const std::string name = batch::SlurmNodeName(node);
    const batch::SlurmNodeState present = TRY(batch::ParseSlurmNodeState(
        TRY(batch::RunSlurmCommand(batch::NodeStateCommand(name))), name));
    const std::string reason = TRY(current_reason());
    if (!batch::NeedsUpdate(present, reason)) return {};
    TRY(batch::RunSlurmCommand(batch::UpdateCommand(name, reason)));
    Warn(reason.empty()
             ? "resumed " + name
             : fmt::format("drained {}: {}", name, reason.substr(kDrainReasonPrefix.size())));
    return {};
  }

  Result<std::vector<std::string>> DevicesOf(const SchedulerJob& scheduled,
                                             const Node& node) const {
    const auto [uuids, warnings] =
        TRY(DevicesOfJob(scheduled, options_, node, ProcRootOf(agent_.Settings())));
    for (const std::string& warning : warnings) Warn(warning);
    return uuids;
  }

  /// Writes the job to a file that the next agent reads. The job's GPUs are looked up in the
  /// previous agent's snapshot.
  Result<> SaveStartForNextAgent(const SchedulerJob& scheduled) const {
    const std::string directory = agent_.Directory();
    const auto node =
        wire::Decode(TRY(ReadFile(directory + wire::kPublicFile, wire::kMaxSnapshotBytes)));
    if (!node || !node->ready || node->boot_id != BootId()) return Fail("no GPU is known");
    const WallTime now = std::chrono::system_clock::now();
    Job job{.kind = scheduled.kind,
            .id = scheduled.id,
            .name = scheduled.name,
            .alias = scheduled.alias,
            .uid = scheduled.user.uid,
            .user = scheduled.user.name,
            .devices = TRY(DevicesOf(scheduled, *node)),
            .boot_id = node->boot_id,
            .started_at = SinceBoot(),
            .summary = {now, now},
            .labels = scheduled.labels};
    if (job.devices.empty()) return Fail("the job has no GPU");
    OpenAccounts(job, node->gpus);
    const std::string marker = config::StartedJobFile(directory, EnumName(job.kind), job.id);
    TRY(MakeDirectories(DirectoryOf(marker), 0700));
    // The agent may run as another user, and must be able to read and remove the file.
    struct stat status{};
    if (stat(directory.c_str(), &status) != 0 ||
        lchown(DirectoryOf(marker).c_str(), status.st_uid, status.st_gid) != 0)
      return FailWithErrno("cannot give {} to the agent's user", DirectoryOf(marker));
    return ReplaceFile(marker, wire::Encode(job), 0644);
  }

  Result<> StartRecording(const SchedulerJob& scheduled, const Node& node) {
    const std::vector<std::string> devices = TRY(DevicesOf(scheduled, node));
    if (devices.empty()) return {};
    api::QueryParameters parameters{
        {"kind", std::string(EnumName(scheduled.kind))},
        {"id", scheduled.id},
        {"name", scheduled.name},
        {"alias", scheduled.alias},
        {"uid", std::to_string(scheduled.user.uid)},
        {"user", scheduled.user.name},
        {"cluster", scheduled.labels.cluster},
        {"account", scheduled.labels.account},
        {"partition", scheduled.labels.partition},
        {"restart_count", std::to_string(scheduled.labels.restart_count)}};
    for (const std::string& uuid : devices) parameters.emplace_back("gpu", uuid);
    TRY(agent_.Post(api::kStartJobRoute, parameters));
    return SetComputeMode(scheduled, node, devices);
  }

  /// The agent restores the mode once the job's claims and processes are gone.
  Result<> SetComputeMode(const SchedulerJob& scheduled, const Node& node,
                          std::vector<std::string> devices) {
    const std::string mode = ComputeModeFor(scheduled, options_);
    std::erase_if(devices, [&](const std::string& uuid) {
      const Gpu* gpu = FindGpu(node.gpus, uuid);
      if (gpu == nullptr || !gpu->sample.compute_mode) return true;
      // A job's own request must not open a GPU that an operator has set to prohibited.
      return gpu->sample.compute_mode == ComputeMode::kProhibited && options_.compute_mode.empty();
    });
    if (mode.empty() || devices.empty()) return {};
    const Receipt receipt =
        TRY(RunOnLocalAgent(agent_, {.id = RandomHex(8),
                                     .gpus = Join(devices, ","),
                                     .instructions = {{Action::kComputeMode, mode}},
                                     .timeout = TRY(ParseDuration(options_.timeout)),
                                     .job = scheduled.id}));
    return CheckReceipt(receipt, false);
  }

  /// Returns nothing if the agent does not know the job. If no agent answers, a marker file tells
  /// the next agent that the job has ended.
  Result<std::optional<Job>> StopRecording(const SchedulerJob& scheduled) {
    const std::string marker =
        config::EndedJobFile(agent_.Directory(), EnumName(scheduled.kind), scheduled.id);
    if (Exists(agent_.Directory()) && MakeDirectories(DirectoryOf(marker), 0755))
      std::ignore = ReplaceFile(marker, std::to_string(SinceBoot().count()), 0644);
    Result<wire::UsageReply> reply =
        agent_.Post(api::kStopJobRoute,
                    {{"kind", std::string(EnumName(scheduled.kind))}, {"id", scheduled.id}});
    if (!reply && !api::IsNotFound(reply.error())) return Failure(reply.error());
    if (!reply || reply->warning.empty()) unlink(marker.c_str());
    return reply ? std::optional(reply->jobs.at(0)) : std::nullopt;
  }

  /// Waits for the job's leftover processes to exit, and kills them with --kill. `job.leftovers`
  /// keeps the processes that did not exit by themselves. Returns the latest snapshot.
  Result<Node> HandleLeftovers(Job& job) {
    Result<Node> node = ReadCurrent();
    const auto await_exit = [&](std::vector<Process>& processes) {
      PollFor(kExitTimeout, [&] {
        if (!processes.empty() && node) node = agent_.ReadNewRound();
        if (processes.empty() || !node) return true;
        std::erase_if(processes, [&](const Process& process) {
          return std::ranges::none_of(node->gpus,
                                      [&](const Gpu& gpu) { return HasProcess(gpu, process); });
        });
        return false;
      });
    };
    await_exit(job.leftovers);
    std::vector<Process> killed;
    for (const Process& process : job.leftovers) {
      const bool same_namespace = node && node->agent.pid_namespace == OwnPidNamespace();
      const bool was_killed =
          options_.kill && same_namespace &&
          KillIfSameProcess(static_cast<pid_t>(process.pid), process.started_at);
      if (was_killed) killed.push_back(process);
      Warn(fmt::format("job {} has left PID {} ({}) on its GPU{}", job.id, process.pid,
                       process.name, was_killed ? ", and it was killed" : ""));
    }
    await_exit(killed);
    return node;
  }

  Result<> WriteReport(const SchedulerJob& scheduled, const Job& job, const Node& node) const {
    const std::string& directory =
        options_.report_dir.empty() ? scheduled.directory : options_.report_dir;
    if (options_.no_report) return {};
    if (directory.empty())
      return Fail("the job has no directory for its report", "name one with --report-dir");
    // The name includes the node, because all nodes of a job share its directory.
    std::string name = fmt::format("gpuward-{}-{}", job.id, node.name);
    std::ranges::replace(name, '/', '_');
    const bool is_private = config::EffectivePrivacy(agent_.Settings()) == config::Privacy::kOwn;
    return batch::WriteAsUser(scheduled.user, directory + "/" + name, json_ ? ".json" : ".txt",
                              json_ ? api::JobJson(node, job) : JobReport(node, job, Terminal()),
                              is_private ? 0600 : 0644);
  }

  LocalAgent agent_;
  const HookOptions& options_;
  bool json_;
};

/// Runs `work` in a child process, and kills that process after `timeout`. `name` and
/// `timeout_text` are for messages.
Result<> RunInWorker(const std::string& name, std::chrono::nanoseconds timeout,
                     const std::string& timeout_text, const std::function<Result<>()>& work) {
  // The scheduler waits until the hook's pipes close. The child writes to memory files instead, so
  // that it cannot hold the pipes open if it is stuck in the kernel.
  const std::array<Fd, 2> outputs{Fd(memfd_create("stdout", MFD_CLOEXEC)),
                                  Fd(memfd_create("stderr", MFD_CLOEXEC))};
  const pid_t worker = outputs[0] && outputs[1] ? fork() : -1;
  if (worker < 0) return FailWithErrno("cannot start the {}", name);
  if (worker == 0) {
    dup2(outputs[0].Get(), STDOUT_FILENO);
    dup2(outputs[1].Get(), STDERR_FILENO);
    _exit(RunProgram([&]() -> Result<ExitStatus> {
      TRY(work());
      return ExitStatus::kDone;
    }));
  }
  int status = 0;
  const bool in_time =
      PollFor(timeout, [&] { return waitpid(worker, &status, WNOHANG) == worker; });
  if (!in_time) kill(worker, SIGKILL);
  for (int target = STDOUT_FILENO; const Fd& file : outputs)
    std::ignore = WriteAll(target++, ReadCapturedOutput(file).value_or(""));
  if (!in_time) return Fail(fmt::format("the {} timed out after {}", name, timeout_text));
  if (WIFSIGNALED(status)) return Fail(fmt::format("the {} {}", name, DescribeExit(status)));
  return {};
}

}  // namespace

Result<ExitStatus> RunHook(const CommonOptions& common, const std::string& hook,
                           const HookOptions& options) {
  const auto timeout = TRY(ParseDuration(options.timeout));
  const auto diag_timeout = TRY(ParseDuration(options.diag_timeout));
  signal(SIGCHLD, SIG_DFL);
  signal(SIGPIPE, SIG_IGN);
  const auto open_hook = [&]() -> Result<SchedulerHook> {
    return SchedulerHook(TRY(LocalAgent::Open(common.flags, AgentKind::kPersistent)), options,
                         common.json);
  };
  // The test has a worker of its own, so that the job is recorded whatever becomes of the test.
  const auto test_gpus = [&] {
    WarnIfFailed(RunInWorker(
        hook + "'s test", diag_timeout + kDiagStopTimeout, options.diag_timeout,
        [&]() -> Result<> { return TRY(open_hook()).Diag(common.flags, diag_timeout); }));
  };
  // The test comes outside the job's record, which keeps its energy out of the job's account.
  if (options.diag && hook == "prolog") test_gpus();
  const Result<> done = RunInWorker(hook, timeout, options.timeout, [&]() -> Result<> {
    SchedulerHook opened = TRY(open_hook());
    if (hook == "prolog") return opened.Prolog();
    return hook == "epilog" ? opened.Epilog() : opened.HealthCheck();
  });
  if (options.diag && hook == "epilog") test_gpus();
  TRY(done);
  return ExitStatus::kDone;
}

Result<ExitStatus> PrintGres(const CommonOptions& common) {
  GpuSelection selection = TRY(GpuSelection::Open(common));
  const Node node = TRY(selection.Read());
  const config::Config& config = selection.Settings();
  std::vector<batch::GresDevice> devices = batch::GresDevicesOf(node, ProcRootOf(config));
  std::erase_if(devices, [](const batch::GresDevice& device) {
    if (NeverStarted(*device.gpu)) {
      Warn("the GPU at " + device.gpu->identity.pci_address +
           " is left out: its driver has not started it");
      return true;
    }
    if (!IsMigWithoutInstances(*device.gpu)) return false;
    Warn(DisplayName(*device.gpu) + " is left out: it is in MIG mode, but has no instance");
    return true;
  });
  return Print(TRY(batch::MakeGresConf(node, std::move(devices), config.sysroot)));
}

}  // namespace gpuward::cli
