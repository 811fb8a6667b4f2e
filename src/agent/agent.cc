#include "agent/agent.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "agent/routes/routes.h"
#include "api/shapes.h"
#include "base/log.h"
#include "base/system/process.h"
#include "base/system/unix_socket.h"
#include "base/time/clock.h"
#include "config/directories.h"
#include "config/privacy.h"
#include "host/procfs.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr auto kShortestMaxAge = 5s;
constexpr auto kShortestPause = 20ms;
constexpr auto kHeartbeatSlack = 300ms;
constexpr auto kTimeToWaitForDetails = 250ms;
constexpr auto kIdleLife = 5s;
constexpr auto kTimeToAttachOne = 3s;
constexpr auto kTimeToWaitForOpening = 9s;
constexpr auto kLongestOpening = 40s;

Time Now() { return std::chrono::steady_clock::now(); }

}  // namespace

Agent::Agent(net::EventLoop& loop, Setup setup, config::Config config,
             std::unique_ptr<Publisher> publisher)
    : loop_(loop),
      setup_(std::move(setup)),
      config_(std::move(config)),
      started_(Now()),
      publisher_(std::move(publisher)),
      sampler_(
          loop, setup_.machine, setup_.pin_file, setup_.source == Source::kAgent,
          [this] { Publish(); },
          [this](const wire::ProbeReport& report, ProbeId probe) {
            for (const int pid : report.newcomers) processes_.Meet(pid, SinceBoot());
            for (const Xid& xid : report.xids) recorder_.OnXid(xid, probe);
          }),
      fast_sampling_(loop, sampler_, [this] { Publish(); }),
      processes_(setup_.machine.proc_root, setup_.machine.sysroot,
                 Under(config_.sysroot, "/var/log"), loop.Waker([this] { Publish(); })),
      pod_claims_(setup_.runtime_dir + config::kPodClaimsFile),
      recorder_(loop, setup_.machine, setup_.database, setup_.runtime_dir,
                [this] { PublishSoon(); }),
      controller_(MakeControlScheduler(loop), MakeControlProbes(setup_.machine), setup_.journal,
                  setup_.detach_file, setup_.machine.BootId(), HooksForController()),
      reconciler_(setup_.runtime_dir + "/lent-modes", setup_.override_file, setup_.machine.BootId(),
                  [this](const Command& command, ReceiptCallback done) {
                    controller_.Submit(command, SinceBoot() + command.timeout, std::move(done));
                  }),
      fleet_session_(
          loop, controller_, fast_sampling_,
          {setup_.enrolment, setup_.journal, setup_.machine.ProductUuid(), setup_.reachable_at,
           [this](const net::Request& request) { return Respond(request); },
           [this](std::vector<Gpu> gpus) {
             sampler_.Expect(std::move(gpus));
             Publish();
           }}),
      heartbeat_(loop, [this] { Publish(); }),
      idle_(loop, [this] { LeaveIfIdle(); }),
      leave_(loop, [this] { loop_.Stop(); }) {}

ControllerHooks Agent::HooksForController() {
  return {
      .latest_node = [this]() -> const Node& { return *recorder_.LastNode(); },
      .running_jobs = [this] { return recorder_.TheJobs().Running(); },
      .await_round = [this](net::Task task) { fast_sampling_.AwaitRound(std::move(task)); },
      .await_stored = [this](net::Task task) { recorder_.AfterNextTake(std::move(task)); },
      .read_everything = [this] { sampler_.ReadEverything(); },
      .start_detached = std::bind_front(&Sampler::StartDetached, &sampler_),
      .set_detached = std::bind_front(&Sampler::Detach, &sampler_),
      .probes_have_exited = [this] { return sampler_.HasLetGo(); },
      .driver_inventory = [this] { return sampler_.Drivers(); },
      .clear_health = std::bind_front(&HealthMonitor::Clear, &recorder_.TheMonitor()),
      .forget_gpu =
          [this](const std::string& uuid, const std::string& reason) {
            sampler_.Forget(uuid);
            recorder_.TheMonitor().Forget(uuid, reason);
          },
      .on_receipt =
          [this](const Receipt& receipt) {
            reconciler_.OnReceipt(receipt);
            fleet_session_.OnReceipt();
          },
  };
}

Agent::~Agent() {
  if (!servers_.empty()) unlink((setup_.runtime_dir + config::kSocketFile).c_str());
  servers_.clear();
  if (!node_) return;
  auto last = std::make_shared<Node>(*node_);
  last->max_age = {};
  NarrowProcesses(*last, std::nullopt);
  publisher_->Publish(std::move(last), false);
  publisher_->Flush();
}

Result<> Agent::Prepare(Fd tcp) {
  TRY(sampler_.Configure(config_));
  sampler_.Expect(recorder_.TheMonitor().Inventory());
  Configure();
  Serve(TRY(ListenUnix(setup_.runtime_dir + config::kSocketFile)));
  if (tcp) Serve(std::move(tcp));
  return {};
}

void Agent::Start() {
  Publish();
  OnClient();
}

net::Response Agent::Respond(const net::Request& request) {
  // After the agent was stopped or starved, or the node slept, a request can overtake the
  // heartbeat.
  if (SinceBoot() - node_->taken_at > config_.interval + kHeartbeatSlack) Publish();
  return Answer(request, {config_, privacy_, *node_, phase_ != Phase::kWaiting, *metrics_, sampler_,
                          fast_sampling_, processes_, recorder_, controller_,
                          [this] { leave_.After(2ms); }, [this] { fleet_session_.Load(); }});
}

void Agent::Serve(Fd listener) {
  net::HttpHandlers handlers{
      .answer = [this](const net::Request& request) { return Respond(request); },
      .refuse = [](auto... problem) { return api::Problem(problem...); },
      .on_connect = [this] { OnClient(); }};
  servers_.push_back(
      std::make_unique<net::HttpServer>(loop_, std::move(listener), std::move(handlers)));
}

void Agent::Reload(Result<config::Config> loaded) {
  reload_warnings_.clear();
  const Result<> adopted = Adopt(std::move(loaded));
  config_error_ = adopted ? "" : OneLine(adopted.error());
  if (adopted) {
    LogInfo("reloaded the config");
  } else {
    reload_warnings_.push_back("keeping the old config: " + config_error_);
  }
  Publish();
}

Result<> Agent::Adopt(Result<config::Config> loaded) {
  config::Config next = TRY(config::Reloaded(config_, std::move(loaded)));
  TRY(sampler_.Configure(next));
  const auto keep = [&](std::string_view key, auto member) {
    if (next.*member == config_.*member) return;
    reload_warnings_.push_back(fmt::format("the change of {} takes a restart of the agent", key));
    next.*member = config_.*member;
  };
  keep("listen", &config::Config::listen);
  keep("runtime_dir", &config::Config::runtime_dir);
  keep("state_dir", &config::Config::state_dir);
  keep("sysroot", &config::Config::sysroot);
  keep("proc_root", &config::Config::proc_root);
  keep("nvml_library", &config::Config::nvml_library);
  keep("level_zero_library", &config::Config::level_zero_library);
  keep("simulate", &config::Config::simulate);
  config_ = std::move(next);
  Configure();
  return {};
}

void Agent::Configure() {
  privacy_ = config::EffectivePrivacy(config_);
  recorder_.Configure(config_.policy, privacy_);
  reconciler_.Configure(config_.policy.control.settings);
  fleet_session_.Load();
}

void Agent::ReapChildren() {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    sampler_.OnChildExit(pid, status);
    recorder_.TheFeed().OnChildExit(pid, status);
  }
}

// A storm of Xids is published no more than fifty times a second.
void Agent::PublishSoon() {
  if (std::exchange(publishing_soon_, true)) return;
  heartbeat_.After(node_ ? node_->taken_at + kShortestPause - SinceBoot() : 0s);
}

void Agent::Publish() {
  static const std::string pid_namespace = OwnPidNamespace();
  auto node = std::make_shared<Node>(
      Node{.name = config_.node_name,
           .source = setup_.source,
           .simulation = config_.simulate,
           .time = std::chrono::system_clock::now(),
           .boot_id = BootId(),
           .taken_at = SinceBoot(),
           .max_age = std::max<std::chrono::nanoseconds>(kShortestMaxAge, 3 * config_.interval),
           .agent = {getpid(), std::string(Version()), setup_.url, config_.fingerprint,
                     config_.warnings, config_.file, config_error_, config_.nvml_library,
                     config_.sysroot, pid_namespace}});
  node->agent.warnings.insert(node->agent.warnings.end(), reload_warnings_.begin(),
                              reload_warnings_.end());
  sampler_.Describe(*node);
  for (const DriverStatus& driver : node->drivers) {
    if (node->simulation.empty()) node->simulation = driver.simulation;
  }
  if (node_ && FollowsPause(*node, node_->taken_at)) resumed_at_ = node->taken_at;
  DropReadingsFromBeforePause(*node, resumed_at_);
  Expire(*node, node->taken_at, node->boot_id);
  processes_.Fill(node->gpus, node->taken_at);
  pod_claims_.Annotate(*node);
  shares_.Annotate(*node);

  const Phase before = phase_;
  if (phase_ != Phase::kComplete) phase_ = std::max(phase_, PhaseNow());
  node->ready = phase_ == Phase::kComplete;
  if (std::string trouble = fleet_session_.Trouble(); !trouble.empty())
    node->agent.warnings.push_back(std::move(trouble));
  reconciler_.Annotate(*node, sampler_.SettingsFilter());
  recorder_.Take(node);
  LogNewWarnings(node->agent.warnings);
  node_ = std::move(node);
  metrics_.emplace(node_, Vitals{sampler_.ProbeCount(), config_error_.empty()});
  publisher_->Publish(node_, privacy_ == config::Privacy::kOwn);
  publishing_soon_ = false;
  heartbeat_.After(node_->ready ? config_.interval + kHeartbeatSlack : kTimeToWaitForDetails);
  fleet_session_.OnPublished(node_);
  fast_sampling_.OnPublished(*node_, recorder_.TheJobs().HeldGpus());
  if (setup_.source == Source::kAgent) reconciler_.Act(*node_, controller_.IsWorking());
  if (node_->ready && before != phase_) {
    OnClient();
    setup_.on_ready();
  }
}

Agent::Phase Agent::PhaseNow() {
  if (!sampler_.Settled()) return Phase::kWaiting;
  // Without persistence mode it is an on-demand agent that starts up the GPUs, which takes seconds
  // for each. Only once they have stopped turning up are the rest taken for hung.
  const bool turning_up = sampler_.MayBeOpening() &&
                          Now() - sampler_.LastIdentification().value_or(Now()) < kTimeToAttachOne;
  if (setup_.source == Source::kOnDemand && turning_up &&
      Now() - started_ < kTimeToWaitForOpening) {
    return Phase::kWaiting;
  }
  if (!settled_at_) settled_at_ = Now();
  if (Now() - *settled_at_ >= kTimeToWaitForDetails) return Phase::kComplete;
  if (processes_.AwaitsNames()) return Phase::kWaiting;
  return sampler_.WarmingUp() ? Phase::kServing : Phase::kComplete;
}

void Agent::LogNewWarnings(const std::vector<std::string>& warnings) const {
  for (const std::string& warning : warnings) {
    if (!node_ || std::ranges::count(node_->agent.warnings, warning) == 0) {
      Log(LogLevel::kWarning, warning);
    }
  }
}

void Agent::OnClient() {
  if (setup_.source == Source::kOnDemand) idle_.After(kIdleLife);
}

// A driver that takes long to open would never be seen open if each agent left in the middle.
void Agent::LeaveIfIdle() {
  if (sampler_.MayBeOpening() && Now() - started_ < kLongestOpening) {
    OnClient();
  } else {
    loop_.Stop();
  }
}

}  // namespace gpuward::agent
