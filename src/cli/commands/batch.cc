// A scheduler takes a hook that fails for a broken node, and one that hangs for a broken job. So
// whatever goes wrong here is only said, and the work is done by a child that can be given up on.

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "api/usage_shapes.h"
#include "base/system/process.h"
#include "base/system/random.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "batch/slurm/drain.h"
#include "batch/scheduler_job.h"
#include "batch/user_file.h"
#include "cli/render/receipts.h"
#include "cli/source/local_agent.h"
#include "cli/render/report.h"
#include "config/directories.h"
#include "config/privacy.h"
#include "host/procfs.h"
#include "wire/snapshot/codec.h"

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToExit = 3s;

void WarnIfFailed(const Result<>& outcome) {
  if (!outcome) Warn(OneLine(outcome.error()));
}

class Hook {
 public:
  Hook(NodeSource agent, const BatchOptions& options, bool json)
      : agent_(std::move(agent)), options_(options), json_(json) {}

  Result<> Prolog() {
    const Ticket ticket = TRY(ReadTicket(options_));
    if (!MayHaveGpus(ticket, options_)) return {};
    const Result<Node> node = ReadCurrent();
    if (!node) {
      if (!NoteStart(ticket)) return Failure(node.error());
      return Fail(node.error().message + ", so the job is recorded once an agent is back");
    }
    WarnIfFailed(Open(ticket, *node));
    return DrainIfSick(ticket, *node);
  }

  Result<> Epilog() {
    const Ticket ticket = TRY(ReadTicket(options_));
    // TORQUE may have removed the job's file by now.
    if (ticket.kind == JobKind::kSlurm && !MayHaveGpus(ticket, options_)) return {};
    std::optional<Job> job = TRY(Close(ticket));
    const Node node = TRY(job ? SeeOffLeftovers(*job) : ReadCurrent());
    WarnIfFailed(DrainIfSick(ticket, node));
    return job ? Report(ticket, *job, node) : Result<>();
  }

  Result<> HealthCheck() {
    const Result<Node> node = ReadCurrent();
    const Result<std::string> reason = node ? Verdict(*node) : Failure(node.error());
    const bool torque = options_.scheduler.empty() ? !Environment("SLURMD_NODENAME") &&
                                                         Exists(PbsHome(options_) + "/mom_priv")
                                                   : options_.scheduler == "torque";
    if (torque)
      TRY(TellTorque(agent_.Directory() + "/torque-verdict",
                     reason ? std::optional(*reason) : std::nullopt));
    const std::string known = TRY(reason);
    return torque ? Result<>() : TellSlurm(SlurmNodeName(*node), known);
  }

 private:
  /// An agent that has fallen silent says nothing of the GPUs, for better or worse.
  Result<Node> ReadCurrent() {
    Node node = TRY(agent_.Read());
    if (!node.ready || IsStale(node, SinceBoot(), BootId()))
      return Fail("the agent is not reporting");
    return node;
  }

  /// Empty if the node is sound. An error if that cannot be told, and so nothing is to change.
  Result<std::string> Verdict(const Node& node) const {
    std::string reason = DrainReason(node, LeastToDrain());
    if (node.gpus.empty()) return Fail("no GPU is known, so the node is left as it is");
    if (reason.empty() && !node.agent.store_error.empty()) {
      return Fail("the node is left as it is, since faults may have been forgotten: " +
                  node.agent.store_error);
    }
    return reason;
  }

  Health LeastToDrain() const {
    return options_.drain_on == "warning" ? Health::kWarning : Health::kFailed;
  }

  // Slurm asks hooks not to call it, so a sound node's never do.
  Result<> DrainIfSick(const Ticket& ticket, const Node& node) const {
    const std::string reason = DrainReason(node, LeastToDrain());
    return ticket.kind == JobKind::kSlurm && !reason.empty()
               ? TellSlurm(SlurmNodeName(node), reason)
               : Result<>();
  }

  Result<std::vector<std::string>> DevicesOf(const Ticket& ticket, const Node& node) const {
    const std::string& proc_root = agent_.Settings().proc_root;
    return DevicesOfJob(ticket, options_, node, proc_root.empty() ? "/proc" : proc_root);
  }

  /// Leaves the job for the next agent, on the GPUs that the last one's snapshot shows.
  Result<> NoteStart(const Ticket& ticket) const {
    const std::string directory = agent_.Directory();
    const auto node =
        wire::Decode(TRY(ReadFile(directory + wire::kPublicFile, wire::kLargestSnapshot)));
    if (!node || !node->ready || node->boot_id != BootId()) return Fail("no GPU is known");
    const WallTime now = std::chrono::system_clock::now();
    Job job{.kind = ticket.kind,
            .id = ticket.id,
            .name = std::string(CutToBytes(ticket.name, kLongestJobText)),
            .alias = ticket.alias,
            .uid = ticket.user.uid,
            .user = ticket.user.name,
            .devices = TRY(DevicesOf(ticket, *node)),
            .boot_id = node->boot_id,
            .started_at = SinceBoot(),
            .summary = {now, now}};
    if (job.devices.empty()) return Fail("the job has no GPU");
    OpenAccounts(job, node->gpus);
    const std::string note = config::StartedJobFile(directory, Word(job.kind), job.id);
    TRY(MakeDirectories(DirectoryOf(note), 0700));
    // The agent may not be root, and has to read and remove the note.
    struct stat agents{};
    if (stat(directory.c_str(), &agents) != 0 ||
        lchown(DirectoryOf(note).c_str(), agents.st_uid, agents.st_gid) != 0)
      return FailWithErrno("cannot give {} to the agent's user", DirectoryOf(note));
    return ReplaceFile(note, wire::Encode(job), 0644);
  }

  Result<> Open(const Ticket& ticket, const Node& node) {
    const std::vector<std::string> devices = TRY(DevicesOf(ticket, node));
    if (devices.empty()) return {};
    api::Parameters parameters{{"kind", std::string(Word(ticket.kind))},
                               {"id", ticket.id},
                               {"name", std::string(CutToBytes(ticket.name, kLongestJobText))},
                               {"alias", ticket.alias},
                               {"uid", std::to_string(ticket.user.uid)},
                               {"user", ticket.user.name}};
    for (const std::string& uuid : devices) parameters.emplace_back("gpu", uuid);
    TRY(agent_.Tell(api::kStartJobRoute, parameters));
    return SetMode(ticket, node, devices);
  }

  /// The agent sets it back once the job's claims and processes have gone.
  Result<> SetMode(const Ticket& ticket, const Node& node, std::vector<std::string> devices) {
    const std::string mode = ModeFor(ticket, options_);
    std::erase_if(devices, [&](const std::string& uuid) {
      const Gpu* gpu = FindGpu(node.gpus, uuid);
      if (gpu == nullptr || !gpu->sample.compute_mode) return true;
      // A job's wish alone opens no GPU that an operator has closed.
      return gpu->sample.compute_mode == ComputeMode::kProhibited && options_.compute_mode.empty();
    });
    if (mode.empty() || devices.empty()) return {};
    TRY(StatusOf(TRY(RunHere(agent_, {.id = RandomHex(8),
                                      .gpus = Join(devices, ","),
                                      .instructions = {{Action::kComputeMode, mode}},
                                      .timeout = TRY(ParseDuration(options_.timeout)),
                                      .job = ticket.id}))));
    return {};
  }

  /// None if the agent knows no such job. If no agent answers, the next one finds a note.
  Result<std::optional<Job>> Close(const Ticket& ticket) {
    const std::string note = config::EndedJobFile(agent_.Directory(), Word(ticket.kind), ticket.id);
    if (Exists(agent_.Directory()) && MakeDirectories(DirectoryOf(note), 0755))
      std::ignore = ReplaceFile(note, std::to_string(SinceBoot().count()), 0644);
    Result<wire::UsageReply> records = agent_.Tell(
        api::kStopJobRoute, {{"kind", std::string(Word(ticket.kind))}, {"id", ticket.id}});
    if (!records && !api::IsNotFound(records.error())) return Failure(records.error());
    if (!records || records->warning.empty()) unlink(note.c_str());
    return records ? std::optional(records->jobs.at(0)) : std::nullopt;
  }

  /// Leaves in the job those that do not end by themselves in time.
  Result<Node> SeeOffLeftovers(Job& job) {
    Result<Node> node = ReadCurrent();
    const auto await_end = [&](std::vector<Process>& processes) {
      PollFor(kTimeToExit, [&] {
        if (!processes.empty() && node) node = agent_.ReadAfresh();
        if (processes.empty() || !node) return true;
        std::erase_if(processes, [&](const Process& process) {
          return std::ranges::none_of(node->gpus,
                                      [&](const Gpu& gpu) { return HasProcess(gpu, process); });
        });
        return false;
      });
    };
    await_end(job.leftovers);
    std::vector<Process> killed;
    for (const Process& process : job.leftovers) {
      const bool ours = node && node->agent.pid_namespace == OwnPidNamespace();
      const bool gone =
          options_.kill && ours && KillIfSame(static_cast<pid_t>(process.pid), process.started_at);
      if (gone) killed.push_back(process);
      Warn(fmt::format("job {} has left PID {} ({}) on its GPU{}", job.id, process.pid,
                       process.name, gone ? ", and it was killed" : ""));
    }
    await_end(killed);
    return node;
  }

  Result<> Report(const Ticket& ticket, const Job& job, const Node& node) const {
    const std::string& directory =
        options_.report_dir.empty() ? ticket.directory : options_.report_dir;
    if (options_.no_report) return {};
    if (directory.empty())
      return Fail("the job has no directory for its report", "name one with --report-dir");
    // By node, because a job's nodes share its directory.
    std::string name = fmt::format("gpuward-{}-{}", job.id, node.name);
    std::ranges::replace(name, '/', '_');
    const bool is_private = config::EffectivePrivacy(agent_.Settings()) == config::Privacy::kOwn;
    return WriteAsUser(ticket.user, directory + "/" + name, json_ ? ".json" : ".txt",
                       json_ ? api::JobJson(node, job) : JobReport(node, job, Terminal()),
                       is_private ? 0600 : 0644);
  }

  NodeSource agent_;
  const BatchOptions& options_;
  bool json_;
};

Result<> Work(const Invocation& invocation, const std::string& name, const BatchOptions& options) {
  Hook hook(TRY(NodeSource::Open(invocation.flags, Need::kRealAgent)), options, invocation.json);
  if (name == "prolog") return hook.Prolog();
  return name == "epilog" ? hook.Epilog() : hook.HealthCheck();
}

}  // namespace

Result<ExitStatus> RunHook(const Invocation& invocation, const std::string& hook,
                           const BatchOptions& options) {
  const auto timeout = TRY(ParseDuration(options.timeout));
  // The scheduler waits until its pipes close, so a child that cannot be ended must not hold them.
  const std::array<Fd, 2> said{Fd(memfd_create("stdout", MFD_CLOEXEC)),
                               Fd(memfd_create("stderr", MFD_CLOEXEC))};
  signal(SIGCHLD, SIG_DFL);
  signal(SIGPIPE, SIG_IGN);
  const pid_t worker = said[0] && said[1] ? fork() : -1;
  if (worker < 0) return FailWithErrno("cannot start the {}", hook);
  if (worker == 0) {
    dup2(said[0].Get(), STDOUT_FILENO);
    dup2(said[1].Get(), STDERR_FILENO);
    _exit(RunProgram([&]() -> Result<ExitStatus> {
      TRY(Work(invocation, hook, options));
      return ExitStatus::kDone;
    }));
  }
  int status = 0;
  const bool in_time =
      PollFor(timeout, [&] { return waitpid(worker, &status, WNOHANG) == worker; });
  if (!in_time) kill(worker, SIGKILL);
  for (int target = STDOUT_FILENO; const Fd& file : said)
    std::ignore = WriteAll(target++, Rewound(file).value_or(""));
  if (!in_time) return Fail(fmt::format("the {} was given up after {}", hook, options.timeout));
  if (WIFSIGNALED(status)) return Fail(fmt::format("the {} {}", hook, DescribeExit(status)));
  return ExitStatus::kDone;
}

}  // namespace gpuward::cli
