#include "agent/agent.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "agent/fleet/holders.h"
#include "agent/jobs/job_notes.h"
#include "agent/jobs/observed_jobs.h"
#include "agent/jobs/run_claims.h"
#include "agent/routes/routes.h"
#include "agent/sampling/wanted_cards.h"
#include "api/response.h"
#include "base/log.h"
#include "base/system/process.h"
#include "base/system/unix_socket.h"
#include "base/time/clock.h"
#include "config/directories.h"
#include "config/privacy.h"
#include "control/node_text.h"
#include "host/procfs.h"
#include "usage/diagnosis/episodes.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr auto kMinSnapshotLifetime = 5s;
constexpr auto kMinPublishInterval = 20ms;
constexpr auto kHeartbeatSlack = 300ms;
constexpr auto kRatesTimeout = 250ms;
constexpr auto kIdleTimeout = 5s;
constexpr auto kAttachTimeoutPerGpu = 3s;
constexpr auto kMaxWaitForDriver = 9s;
constexpr auto kMaxLifetimeWhileOpening = 40s;

/// A manual job is left out, because its ID is its user's own text.
std::vector<exporter::LiveDiagnoses> LiveDiagnosesOf(std::span<const Job> jobs) {
  std::vector<exporter::LiveDiagnoses> all;
  for (const Job& job : jobs) {
    if (job.kind != JobKind::kManual)
      all.push_back({EnumName(job.kind), job.id, RaisedIn(job.summary.diagnoses.found)});
  }
  return all;
}

SteadyTime Now() { return std::chrono::steady_clock::now(); }

}  // namespace

void Agent::Publish() {
  const auto node = std::make_shared<Node>(Collect());
  RoundChanges changes = Annotate(*node);
  Consume(node, std::move(changes));
}

// Stage 1 gathers the facts: the probes' readings, the processes behind their PIDs, the kernel log,
// and the notes of the schedulers' hooks.
Node Agent::Collect() {
  static const std::string pid_namespace = OwnPidNamespace();
  Node node{
      .name = config_.node_name,
      .source = setup_.source,
      .simulation = config_.simulate,
      .time = std::chrono::system_clock::now(),
      .boot_id = BootId(),
      .taken_at = SinceBoot(),
      .max_age = std::max<std::chrono::nanoseconds>(kMinSnapshotLifetime, 3 * config_.interval),
      .agent = {getpid(), std::string(Version()), setup_.url, config_.fingerprint, config_.warnings,
                config_.file, config_error_, config_.nvml_library, config_.sysroot, pid_namespace}};
  node.agent.cuda_library = setup_.machine.cuda_library;
  node.agent.opencl_library = setup_.machine.opencl_library;
  node.agent.diagnose_after = config_.policy.diagnose_after;
  node.agent.warnings.insert(node.agent.warnings.end(), reload_warnings_.begin(),
                             reload_warnings_.end());
  sampler_.Collect(node);

  // Readings from before a pause of the agent are dropped first, or `Expire` would blame the driver
  // for their age.
  if (node_ && FollowsPause(node, node_->taken_at)) resumed_at_ = node.taken_at;
  DropReadingsFromBeforePause(node, resumed_at_);
  ExpireReadings(node, node.taken_at, node.boot_id);

  processes_.Fill(node.gpus, node.taken_at);
  kernel_log_.Collect(node);
  sampler_.AddFailedStarts(node, std::bind_front(&KernelLogWatcher::StartFailureOf, &kernel_log_));
  node_records_.Monitor().SetAcceptedAddresses(sampler_.Bus().AcceptedAddresses());
  ports_.Collect(node);
  if (node_records_.IsPersistent()) {
    ApplyJobNotes(setup_.runtime_dir, node, node_records_.Jobs(),
                  [&] { return node_records_.NextId(node.time); });
  }
  // This comes after `Fill`, because the node is not ready while a user's name is being looked up.
  ReportOwnState(node);
  return node;
}

// Stage 2 adds what follows from the facts. Each comment says why its step has that position.
Agent::RoundChanges Agent::Annotate(Node& node) {
  idle_tracker_.Annotate(node);
  pod_claims_.Annotate(node);
  // This compares each pod's use with its claim, so it follows the pods' claims.
  over_share_monitor_.Annotate(node);
  // These two need only the facts. They add findings and claims, so they precede the health step.
  reconciler_.Annotate(node, sampler_.SettingsFilter());
  node_records_.Jobs().Annotate(node);
  node_records_.Jobs().FillUserNames(std::bind_front(&ProcessTable::UserOf, &processes_));
  job_environments_.Fill(node_records_.Jobs().Running());
  // This follows the jobs, which would otherwise take its workers for their own processes.
  diag_runs_.Annotate(node);
  // This follows the schedulers' claims, so that a job is named before a `run` inside it.
  AddRunClaims(node);
  // This adds findings too.
  peer_checks_.Annotate(node, {.records = node_records_.Monitor().Record().gpus,
                               .configured_settings =
                                   [this](const Gpu& gpu) {
                                     return reconciler_.DesiredFor(gpu, sampler_.SettingsFilter());
                                   },
                               .command_is_running = controller_.IsWorking(),
                               .hotter_for = config_.policy.health.hotter_for});
  node_records_.Monitor().SetRepairFindings(repairs_.Annotate(node));

  // The health step turns each change of a finding into an event, and derives the allocation states
  // from the health and the claims. No later step may add a finding or a claim.
  std::vector<Event> events = node_records_.Monitor().Annotate(node);
  for (Event& event : events) event.id = node_records_.NextId(node.time);
  RecordCheckStates(node, SetupOfChecks(node));
  // This decides from the health and the repairs.
  drain_.Annotate(node);
  node_records_.Accounting().Unheld().SetDrained(IsDrained(node.drain));

  // This times the claims, so it follows every step that adds one.
  gpu_idle_times_.Observe(node);

  // This is last, because the intervals copy the processes, whose owners must be final.
  return {std::move(events), node_records_.Accounting().Annotate(node)};
}

CheckSetup Agent::SetupOfChecks(const Node& node) {
  const CollectorSet& disabled = config_.policy.disabled;
  return {
      .reads_kernel_log = !disabled.Has(Collector::kFaults),
      .watches_ports = !disabled.Has(Collector::kNetwork),
      .metrics_with_thresholds =
          [this](const Gpu& gpu) { return MetricsWithThresholds(config_.policy.health, gpu); },
      .has_desired_settings =
          [this](const Gpu& gpu) {
            return !reconciler_.DesiredFor(gpu, sampler_.SettingsFilter()).empty();
          },
      .links_are_settling =
          [&](const Gpu& gpu) { return node_records_.Monitor().Links().AreSettling(node, gpu); },
      .was_tested = std::bind_front(&HealthMonitor::WasTested, &node_records_.Monitor()),
  };
}

// Stage 3 hands the finished `Node` to its consumers, which cannot change it.
void Agent::Consume(std::shared_ptr<const Node> node, RoundChanges changes) {
  const bool became_ready = node->ready && !(node_ && node_->ready);
  LogNewWarnings(node->agent.warnings);
  node_ = std::move(node);

  // The totals are updated before they are saved, and before a waiting job is started or stopped.
  node_records_.Accounting().AddToTotals(*node_, changes.intervals, changes.events);
  if (node_records_.IsPersistent()) {
    node_records_.Jobs().FollowObserved(
        *node_, ObserveJobs(*node_, std::bind_front(&PodClaimsFile::WorkloadOf, &pod_claims_)),
        [this] { return node_records_.NextId(node_->time); });
  }
  DiagnoseJobs(changes);
  otlp_.PushEvents(*node_, changes.events);
  node_records_.Writer().SaveIfDue(node_, std::move(changes.events));
  const exporter::AgentStatus status{sampler_.ProbeCount(), config_error_.empty(),
                                     node_records_.Feed().Failures(), notifications_.Targets(),
                                     otlp_.Statuses()};
  const std::vector diagnoses = LiveDiagnosesOf(node_records_.Jobs().Running());
  if (!config_.dcgm_counters.empty()) dcgm_events_.Observe(*node_);
  metrics_.emplace(node_, status, diagnoses, &dcgm_events_);
  if (node_records_.IsPersistent()) enforcement_.OnPublished(node_, pod_claims_.InForce(*node_));
  snapshot_writer_->Write(node_, privacy_ == config::Privacy::kOwn);
  otlp_.PushMetricsIfDue(*node_, status, diagnoses);
  publishing_soon_ = false;
  heartbeat_.After(node_->ready ? config_.interval + kHeartbeatSlack : kRatesTimeout);

  // These consumers can ask for another snapshot, so they run after the heartbeat has been set.
  diag_runs_.OnPublished(*node_);
  fleet_session_.OnPublished(node_);
  notifications_.OnPublished(*node_, node_records_.Jobs().Running());
  fast_sampling_.OnPublished(*node_, node_records_.Jobs().HeldGpus());
  if (setup_.source == SnapshotOrigin::kAgent) {
    // The settings go first, so that a repair tests a GPU only once its settings are back.
    reconciler_.Act(*node_, controller_.IsWorking());
    repairs_.OnPublished();
  }
  if (became_ready) {
    RestartIdleTimer();
    setup_.on_ready();
  }
}

void Agent::DiagnoseJobs(RoundChanges& changes) {
  measured_blocks_.Add(*node_, changes.intervals);
  if (!fleet_session_.IsConnected()) job_diagnoser_.SetVerdicts({});
  if (node_->ready && analysis_context_.StartEvaluationIfDue(node_->taken_at)) {
    job_diagnoser_.Evaluate();
    measured_blocks_.Evaluate();
  }
  for (Event& event : job_diagnoser_.TakeEvents(*node_)) {
    event.id = node_records_.NextId(node_->time);
    changes.events.push_back(std::move(event));
  }
}

Agent::Agent(net::EventLoop& loop, AgentSetup setup, config::Config config,
             std::unique_ptr<SnapshotWriter> snapshot_writer)
    : loop_(loop),
      setup_(std::move(setup)),
      config_(std::move(config)),
      started_(Now()),
      snapshot_writer_(std::move(snapshot_writer)),
      sampler_(
          loop, setup_.machine, setup_.pin_file, setup_.source == SnapshotOrigin::kAgent,
          [this] { Publish(); },
          [this](const wire::ProbeReport& report, ProbeId probe) {
            for (const int pid : report.new_pids) processes_.Prefetch(pid, SinceBoot());
            for (const Xid& xid : report.xids) kernel_log_.OnProbeXid(xid, probe);
          }),
      fast_sampling_(loop, sampler_, [this] { Publish(); }),
      processes_(setup_.machine.proc_root, setup_.machine.sysroot,
                 PathUnder(config_.sysroot, "/var/log"), loop.Waker([this] { Publish(); })),
      job_environments_(setup_.machine.proc_root),
      pod_claims_(setup_.runtime_dir + config::kPodClaimsFile),
      node_records_(loop, setup_.machine, setup_.database, setup_.runtime_dir,
                    [this] { PublishSoon(); }),
      analysis_context_(setup_.machine.proc_root, setup_.machine.sysroot),
      job_diagnoser_(node_records_.Jobs(), analysis_context_),
      measured_blocks_(analysis_context_),
      kernel_log_(loop, setup_.machine.kernel_log, setup_.machine.sysroot,
                  node_records_.IsPersistent(), node_records_.Monitor(), [this] { PublishSoon(); }),
      ports_(loop, setup_.machine.sysroot, node_records_.Monitor(), [this] { PublishSoon(); }),
      controller_(MakeControlScheduler(loop), MakeControlProbes(setup_.machine), setup_.journal,
                  setup_.detach_file, setup_.machine.BootId(), HooksForController()),
      enforcement_(loop, setup_.runtime_dir + config::kKubeSocketFile,
                   {.running_jobs = [this] { return node_records_.Jobs().Running(); },
                    .record = std::bind_front(&Controller::Record, &controller_)}),
      diag_runs_(loop, setup_.runtime_dir + config::kSocketFile, node_records_.TakeSpeedBaselines(),
                 HooksForDiagRuns()),
      repairs_(loop, setup_.repair_file, setup_.machine,
               node_records_.Monitor().GpusWithdrawnByRepairs(), HooksForRepairs()),
      reconciler_(setup_.runtime_dir + "/lent-modes", setup_.override_file, setup_.machine.BootId(),
                  [this](const Command& command, ReceiptCallback done) {
                    controller_.Submit(command, SinceBoot() + command.timeout, std::move(done));
                  }),
      drain_(loop, {setup_.drain_file, setup_.enrolment, setup_.machine.proc_root,
                    [this] { PublishSoon(); },
                    [this](Command command, ChangeRecord change) {
                      controller_.Record(std::move(command), {std::move(change)}, [](bool) {});
                    }}),
      fleet_session_(
          loop, controller_, fast_sampling_, node_records_.Store(),
          {setup_.enrolment, setup_.journal, setup_.machine.ProductUuid(), setup_.reachable_at,
           [this](const net::HttpRequest& request) { return Respond(request); },
           [this](std::vector<Gpu> gpus) {
             sampler_.Expect(std::move(gpus));
             Publish();
           },
           std::bind_front(&NodeDrain::SetOperatorDrain, &drain_),
           [this](NodeSummary& summary, const Node& node) {
             AddHolders(summary, node, node_records_.Jobs().Running(),
                        config::SendsUserNames(config_, privacy_));
             gpu_idle_times_.AddTo(summary, node);
           },
           [this](const CardFaults& card) {
             node_records_.Monitor().SetFaultsElsewhere(card.uuid, card);
             PublishSoon();
           },
           std::bind_front(&JobDiagnoser::Activities, &job_diagnoser_),
           std::bind_front(&JobDiagnoser::SetVerdicts, &job_diagnoser_)}),
      notifications_(loop, setup_.notifications, config_.sysroot, [this] { PublishSoon(); }),
      otlp_(loop, std::move(setup_.otel_variables)),
      heartbeat_(loop, [this] { Publish(); }),
      idle_timer_(loop, [this] { ExitIfIdle(); }),
      exit_timer_(loop, [this] { loop_.Stop(); }) {
  node_records_.Writer().OnImportantSave([this] { fleet_session_.Records().SendSoon(); });
}

ControllerHooks Agent::HooksForController() {
  return {
      .latest_node = [this]() -> const Node& { return *node_records_.LastNode(); },
      .running_jobs = [this] { return node_records_.Jobs().Running(); },
      .await_round = [this](net::Task task) { fast_sampling_.AwaitRound(std::move(task)); },
      .await_stored = [this](net::Task task) { node_records_.AfterNextSave(std::move(task)); },
      .read_everything = [this] { sampler_.ReadEverything(); },
      .start_detached = std::bind_front(&Sampler::StartDetached, &sampler_),
      .set_detached = std::bind_front(&Sampler::Detach, &sampler_),
      .probes_have_exited = [this] { return sampler_.DetachedProbesHaveExited(); },
      .driver_inventory = [this] { return sampler_.Drivers(); },
      .clear_health = std::bind_front(&HealthMonitor::Clear, &node_records_.Monitor()),
      .forget_gpu =
          [this](const std::string& uuid, const std::string& reason) {
            sampler_.Forget(uuid);
            node_records_.Monitor().Forget(uuid, reason);
          },
      .clear_node_health = std::bind_front(&HealthMonitor::ClearNode, &node_records_.Monitor()),
      .accept_ports = std::bind_front(&HealthMonitor::AcceptPorts, &node_records_.Monitor()),
      .accept_links = std::bind_front(&HealthMonitor::AcceptLinks, &node_records_.Monitor()),
      .clear_lasting_findings =
          [this](const std::string& uuid) {
            node_records_.Monitor().ClearLastingFindings(uuid);
            repairs_.OnHealthClear(uuid);
          },
      .plan_repairs = std::bind_front(&RepairRunner::PlanCommand, &repairs_),
      .start_or_cancel_repairs = std::bind_front(&RepairRunner::ApplyCommand, &repairs_),
      .start_run = std::bind_front(&DiagRuns::Start, &diag_runs_),
      .cancel_run = std::bind_front(&DiagRuns::Cancel, &diag_runs_),
      .give_way =
          [this](std::vector<std::string> uuids, std::string name, std::function<void(bool)> done) {
            diag_runs_.GiveWay({std::move(uuids), std::move(name)}, std::move(done));
          },
      .on_receipt =
          [this](const Receipt& receipt) {
            reconciler_.OnReceipt(receipt);
            node_records_.Monitor().OnReceipt(receipt);
            fleet_session_.OnReceipt();
          },
  };
}

DiagRunHooks Agent::HooksForDiagRuns() {
  return {
      .latest_node = [this] { return node_; },
      .publish = [this] { Publish(); },
      .update_findings =
          [this](const DiagReport& before, const DiagReport& after) {
            return node_records_.Monitor().OnDiagReport(before, after, *node_);
          },
      .save =
          [this](const DiagReport& report, wire::SpeedBaselines baselines) {
            node_records_.Writer().SaveDiagRun(report, std::move(baselines));
            repairs_.OnDiagReport(report);
          },
      .audit =
          [this](const std::string& run_id, std::vector<ChangeRecord> verdicts, net::Task done) {
            controller_.Record({.who = "agent", .instructions = {{Action::kDiagResult, run_id}}},
                               std::move(verdicts), [done = std::move(done)](bool) { done(); });
          },
  };
}

RepairHooks Agent::HooksForRepairs() {
  return {
      .latest_node = [this]() -> const Node& { return *node_; },
      .publish_soon = [this] { PublishSoon(); },
      .permit = std::bind_front(&FleetSession::PermitForRepairs, &fleet_session_),
      .awaits_links =
          [this](const Gpu& gpu) { return node_records_.Monitor().AwaitsLinks(*node_, gpu); },
      .command_is_running = [this] { return controller_.IsWorking(); },
      .submit =
          [this](const Command& command, ReceiptCallback done) {
            controller_.Submit(command, SinceBoot() + command.timeout, std::move(done));
          },
      .cancel_test = [this](const std::string& run_id) { diag_runs_.Cancel(run_id); },
      .audit =
          [this](Command command, ChangeRecord change) {
            controller_.Record(std::move(command), {std::move(change)}, [](bool) {});
          },
      .end_holders =
          [this](const auto&... arguments) { enforcement_.EndHoldersOf(*node_, arguments...); },
  };
}

Agent::~Agent() {
  if (!servers_.empty()) unlink((setup_.runtime_dir + config::kSocketFile).c_str());
  servers_.clear();
  if (!node_) return;
  auto last = std::make_shared<Node>(*node_);
  last->max_age = {};
  KeepProcessesOfUser(*last, std::nullopt);
  snapshot_writer_->Write(std::move(last), false);
  snapshot_writer_->Flush();
}

Result<> Agent::Prepare(Fd tcp) {
  TRY(sampler_.Configure(config_));
  sampler_.Expect(node_records_.Monitor().ExpectedGpus());
  sampler_.Bus().SetAcceptedAddresses(node_records_.Monitor().Record().accepted_addresses);
  node_records_.Monitor().NodeItself().SetVendorQueries(
      {.is_detached = std::bind_front(&Sampler::IsDetached, &sampler_), .survey_cards = [this] {
         return SurveyCards(setup_.machine, config_.policy.devices,
                            sampler_.Bus().AcceptedAddresses());
       }});
  ApplyConfig();
  Serve(TRY(ListenUnix(setup_.runtime_dir + config::kSocketFile)));
  if (tcp) Serve(std::move(tcp));
  return {};
}

void Agent::Start() {
  Publish();
  diag_runs_.EndUnfinished(node_records_.TakeUnfinishedDiagRuns());
  RestartIdleTimer();
}

net::HttpResponse Agent::Respond(const net::HttpRequest& request) {
  // After the agent was stopped or starved of CPU, or after the node slept, a request can arrive
  // before the heartbeat has replaced the stale snapshot.
  if (SinceBoot() - node_->taken_at > config_.interval + kHeartbeatSlack) Publish();
  return HandleRequest(
      request,
      {config_, privacy_, *node_, phase_ != StartupPhase::kWaiting, *metrics_, sampler_,
       fast_sampling_, processes_, node_records_, controller_, diag_runs_, measured_blocks_,
       [this] { exit_timer_.After(2ms); }, [this] { fleet_session_.LoadEnrolment(); }, drain_});
}

void Agent::Serve(Fd listener) {
  net::HttpHandlers handlers{
      .answer = [this](const net::HttpRequest& request) { return Respond(request); },
      .refuse = [](auto... problem) { return api::ProblemResponse(problem...); },
      .on_connect = [this] { RestartIdleTimer(); }};
  servers_.push_back(
      std::make_unique<net::HttpServer>(loop_, std::move(listener), std::move(handlers)));
}

void Agent::Reload(Result<config::Config> loaded) {
  reload_warnings_.clear();
  const Result<> replaced = ReplaceConfig(std::move(loaded));
  config_error_ = replaced ? "" : MessageWithHint(replaced.error());
  if (replaced) {
    LogInfo("reloaded the config");
  } else {
    reload_warnings_.push_back("keeping the old config: " + config_error_);
  }
  Publish();
}

Result<> Agent::ReplaceConfig(Result<config::Config> loaded) {
  config::Config next = TRY(config::CheckReload(config_, std::move(loaded)));
  TRY(sampler_.Configure(next));
  const auto keep = [&](std::string_view key, auto member) {
    if (next.*member == config_.*member) return;
    reload_warnings_.push_back(
        fmt::format("the change of {} takes effect only after a restart of the agent", key));
    next.*member = config_.*member;
  };
  keep("listen", &config::Config::listen);
  keep("runtime_dir", &config::Config::runtime_dir);
  keep("state_dir", &config::Config::state_dir);
  keep("sysroot", &config::Config::sysroot);
  keep("proc_root", &config::Config::proc_root);
  keep("nvml_library", &config::Config::nvml_library);
  keep("level_zero_library", &config::Config::level_zero_library);
  keep("cuda_library", &config::Config::cuda_library);
  keep("opencl_library", &config::Config::opencl_library);
  keep("simulate", &config::Config::simulate);
  config_ = std::move(next);
  ApplyConfig();
  return {};
}

void Agent::ApplyConfig() {
  // An open event stream keeps the privacy setting under which it was opened.
  const config::Privacy privacy = config::EffectivePrivacy(config_);
  if (std::exchange(privacy_, privacy) != privacy) node_records_.Feed().EndSubscriptions();
  node_records_.Configure(config_.policy);
  analysis_context_.SetScales({config_.policy.diagnose_after});
  enforcement_.Configure(config_.policy.idle);
  kernel_log_.SetEnabled(!config_.policy.disabled.Has(Collector::kFaults));
  // An on-demand agent cannot know which ports have been active.
  ports_.Configure(
      node_records_.IsPersistent() && !config_.policy.disabled.Has(Collector::kNetwork),
      config_.interval);
  drain_.Configure(config_);
  reconciler_.Configure(config_.policy.control.settings);
  repairs_.Configure(config_.policy.repair);
  notifications_.Configure(config_.policy.notify);
  // An on-demand agent has the environment of some user's command, and lives for only seconds.
  if (setup_.source == SnapshotOrigin::kAgent) otlp_.Configure(config_);
  fleet_session_.Records().SetSendsUserNames(config::SendsUserNames(config_, privacy_));
  fleet_session_.LoadEnrolment();
}

void Agent::ReapChildren() {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    sampler_.OnChildExit(pid, status);
    drain_.OnChildExit(pid, status);
    enforcement_.OnChildExit(pid, status);
    diag_runs_.OnChildExit(pid);
    repairs_.OnChildExit(pid, status);
    node_records_.Feed().OnChildExit(pid, status);
  }
}

// The delay limits a burst of errors to fifty snapshots a second.
void Agent::PublishSoon() {
  if (std::exchange(publishing_soon_, true)) return;
  heartbeat_.After(node_ ? node_->taken_at + kMinPublishInterval - SinceBoot() : 0s);
}

void Agent::ReportOwnState(Node& node) {
  if (phase_ != StartupPhase::kReady) phase_ = std::max(phase_, CurrentPhase());
  node.ready = phase_ == StartupPhase::kReady;
  if (std::string problem = fleet_session_.ConnectionWarning(); !problem.empty())
    node.agent.warnings.push_back(std::move(problem));
  notifications_.AddWarnings(node.agent.warnings);
  otlp_.AddWarnings(node.agent.warnings);
  if (const std::string& error = node_records_.Feed().LastError(); !error.empty())
    node.agent.warnings.push_back(fmt::format("{}: {}", kOnChangeFailsPrefix, error));
  node.agent.store_error = node_records_.Store().StoreError();
  if (!node.agent.store_error.empty())
    node.agent.warnings.push_back("nothing is being stored: " + node.agent.store_error);
}

Agent::StartupPhase Agent::CurrentPhase() {
  if (!sampler_.Settled()) return StartupPhase::kWaiting;
  // Without persistence mode, an on-demand agent is what initialises the GPUs, which takes seconds
  // for each. The remaining GPUs count as hung only once no further GPUs are being identified.
  const bool still_attaching =
      sampler_.MayBeOpening() &&
      Now() - sampler_.LastIdentification().value_or(Now()) < kAttachTimeoutPerGpu;
  if (setup_.source == SnapshotOrigin::kOnDemand && still_attaching &&
      Now() - started_ < kMaxWaitForDriver) {
    return StartupPhase::kWaiting;
  }
  if (!settled_at_) settled_at_ = Now();
  if (Now() - *settled_at_ >= kRatesTimeout) return StartupPhase::kReady;
  if (processes_.AwaitsNames()) return StartupPhase::kWaiting;
  return sampler_.WarmingUp() ? StartupPhase::kServing : StartupPhase::kReady;
}

void Agent::LogNewWarnings(const std::vector<std::string>& warnings) const {
  for (const std::string& warning : warnings) {
    if (!node_ || std::ranges::count(node_->agent.warnings, warning) == 0) {
      Log(LogLevel::kWarning, warning);
    }
  }
}

void Agent::RestartIdleTimer() {
  if (setup_.source == SnapshotOrigin::kOnDemand) idle_timer_.After(kIdleTimeout);
}

// If each on-demand agent exited while a slow driver was opening, no agent would ever see that
// driver open.
void Agent::ExitIfIdle() {
  if (sampler_.MayBeOpening() && Now() - started_ < kMaxLifetimeWhileOpening) {
    RestartIdleTimer();
  } else {
    loop_.Stop();
  }
}

}  // namespace gpuward::agent
