// Simulates many nodes in one process, to load a server. Run it as
// `swarm SERVERS COUNT JOBS_A_SECOND`, with a reusable join token in GPUWARD_TOKEN. Each node joins
// with a key of its own, connects with the agent's real `FleetConnection`, reports eight made-up
// GPUs, and answers every command at once. Each node also runs four made-up jobs at a time, and
// sends records as an agent would. On SIGUSR1 a GPU fails on every node, and its repair waits for
// a permit.

#include <sys/resource.h>

#include <cmath>
#include <csignal>
#include <deque>

#include "agent/fleet/connection.h"
#include "api/fleet_client.h"
#include "api/fleet_documents.h"
#include "base/system/process.h"
#include "base/system/random.h"
#include "base/text/strings.h"
#include "fake_records.h"

namespace gpuward {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kRunningJobs = 4;

WallTime Now() { return std::chrono::system_clock::now(); }

class FakeNode {
 public:
  FakeNode(net::EventLoop& loop, net::BackgroundQueue& dial_queue, int number)
      : number_(number),
        fleet_connection_(loop, dial_queue,
                          {[this] { return Report(); }, [this] { return Introduction(); },
                           [this](const auto& message) { OnMessage(message); }}),
        progress_timer_(loop, [this] { SendProgress(); }) {}

  /// Ends the oldest job, and starts another.
  void ReplaceJob() {
    if (!position_ || awaits_ack_) return;
    const Job ended = JobNumber(oldest_job_++, JobState::kStopped);
    SendRecords({RecordOf(ended), UsageRecordOf(ended),
                 RecordOf(JobNumber(oldest_job_ + kRunningJobs - 1))});
  }

  void FailGpu() {
    failed_at_ = Now();
    fleet_connection_.ReportSoon();
  }

  agent::FleetConnection& Connection() { return fleet_connection_; }

 private:
  std::string UuidOf(int index) const { return FakeGpuUuid(number_, index); }

  Job JobNumber(std::int64_t serial, JobState state = JobState::kRunning) const {
    return FakeJob(number_, serial, started_at_ - 1h, Now(), state);
  }

  void SendProgress() {
    progress_timer_.After(awaits_ack_ ? 1s : progress_period_);
    if (!position_ || awaits_ack_) return;
    std::vector records{GpuDayRecord(number_, Now())};
    for (std::int64_t i = 0; i < kRunningJobs; ++i)
      records.push_back(RecordOf(JobNumber(oldest_job_ + i)));
    SendRecords(std::move(records));
  }

  /// The usage of the running jobs changes all the time, so every batch has it.
  void SendRecords(std::vector<wire::EncodedRecord> records) {
    records.push_back(FreeCapacityRecord(number_, Now()));
    for (std::int64_t i = 0; i < kRunningJobs; ++i)
      records.push_back(UsageRecordOf(JobNumber(oldest_job_ + i)));
    const std::int64_t after = position_.value_or(0);
    awaits_ack_ = true;
    fleet_connection_.Send(
        {.records = wire::RecordBatch{kFakeLogId, after, after + 1, std::move(records), true}});
  }

  void OnMessage(const wire::FromServer& message) {
    if (message.welcome) {
      position_.reset();
      fleet_connection_.Send({.records = wire::RecordBatch{kFakeLogId, -1, -1}});
    }
    if (const auto& ack = message.record_ack) {
      awaits_ack_ = false;
      progress_period_ = ack->progress_period;
      if (!position_) progress_timer_.After(RandomDuration(progress_period_));
      if (ack->stored_through) position_ = ack->stored_through;
    }
    if (message.dispatch) AnswerCommand(message.dispatch->command);
  }

  NodeSummary Report() const {
    NodeSummary summary{.drivers = {{Vendor::kNvidia, DriverState::kOk, "590.48.01"}},
                        .simulated = true,
                        .version = std::string(Version()),
                        .listen = ":9490"};
    JobActivity job{fmt::format("slurm {} 0 cluster", number_ / 4), 1, "4711042", Now(), 4min};
    for (int index = 0; index < kGpusOfFakeNode; ++index) {
      const double load = Seconds(RandomDuration(1s));
      summary.gpus.push_back({Vendor::kNvidia,
                              index,
                              index,
                              {UuidOf(index), "NVIDIA H100 80GB HBM3",
                               fmt::format("0000:{:02x}:00.0", 16 + index), "10de:2330", index},
                              Health::kOk,
                              "",
                              Allocation::kShared,
                              ComputeMode::kDefault,
                              {load, load / 2, load * 8e10, 8e10, 30 + 40 * load, 700 * load, 700,
                               NAN, 1, 0, 0, 5, 16},
                              {{OwnerKind::kSlurm, "4711042", "project123", "", "user1234", true}},
                              "1654321098765",
                              "96.00.74.00.01",
                              18});
      // Each job has all the GPUs of four nodes, which work alike.
      job.gpus.push_back({{UuidOf(index), index, number_ % 4 * kGpusOfFakeNode + index},
                          WorkState::kWorking,
                          {},
                          GpuLoad{1, 0.8F, 1.7e9F, 1.98e9F, 690, 70, 1, 0, 0, 0, 0.8F}});
    }
    summary.jobs = {std::move(job)};
    if (failed_at_) {
      GpuSummary& gpu = summary.gpus.front();
      gpu.health = Health::kFailed;
      gpu.code = "xid_48";
      gpu.reason = "Xid 48: a double-bit ECC error";
      summary.repairs = {{.id = agent_run_,
                          .uuid = gpu.identity.uuid,
                          .index = 0,
                          .automatic = true,
                          .started_at = *failed_at_}};
    }
    return summary;
  }

  HostIdentity Introduction() const {
    return {.name = FakeNodeName(number_), .agent_run = agent_run_, .gpus = PresentUuids(Report())};
  }

  void AnswerCommand(const Command& command) {
    const Instruction& instruction = command.instructions.at(0);
    fleet_connection_.Send({.accepted_command_id = command.id});
    fleet_connection_.Send({.receipts = {{"",
                                          command,
                                          Outcome::kDone,
                                          {},
                                          {{0, UuidOf(0), instruction.action, "700W",
                                            instruction.value, instruction.value, Outcome::kDone}},
                                          true}}});
  }

  int number_;
  std::string agent_run_ = RandomHex(8);
  agent::FleetConnection fleet_connection_;
  WallTime started_at_ = Now();
  std::optional<WallTime> failed_at_;
  std::int64_t oldest_job_ = 1000;  // The serial numbers below this are left to seed_records.
  std::optional<std::int64_t> position_;
  bool awaits_ack_ = false;
  std::chrono::nanoseconds progress_period_{};
  net::Timer progress_timer_;
};

Result<ExitStatus> Run(const std::string& servers, std::int64_t count, double jobs_a_second) {
  signal(SIGPIPE, SIG_IGN);
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);

  net::EventLoop loop;
  std::array<net::BackgroundQueue, 4> dial_queues{
      net::BackgroundQueue(loop), net::BackgroundQueue(loop), net::BackgroundQueue(loop),
      net::BackgroundQueue(loop)};
  std::deque<FakeNode> nodes;
  api::FleetClient client = TRY(
      api::FleetClient::Open(servers, GetEnvironmentVariable("GPUWARD_TOKEN").value_or(""), ""));
  for (int number = 0; number < count; ++number) {
    const net::KeyPair keys = TRY(net::NewKeyPair());
    Enrolment enrolment =
        TRY(client.Ask("POST", api::kJoinRoute,
                       {{"node", FakeNodeName(number)}, {"public_key", Hex(keys.public_der)}}))
            .enrolment.value();
    enrolment.servers = servers;
    enrolment.key = keys.private_pem;
    TRY(nodes.emplace_back(loop, dial_queues[number % dial_queues.size()], number)
            .Connection()
            .Connect(enrolment));
  }
  const auto began_at = SinceBoot();
  std::int64_t jobs_ended = 0;
  net::Timer job_timer(loop, [&] {
    job_timer.After(10ms);
    const auto due = static_cast<std::int64_t>(Seconds(SinceBoot() - began_at) * jobs_a_second);
    for (; jobs_ended < due; ++jobs_ended) nodes[jobs_ended * 7919 % count].ReplaceJob();
  });
  job_timer.After(0s);
  loop.OnSignal(SIGUSR1, [&] {
    for (FakeNode& node : nodes) node.FailGpu();
  });
  loop.Run();
  return ExitStatus::kDone;
}

}  // namespace
}  // namespace gpuward

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&]() -> Result<ExitStatus> {
    const auto count = argc == 4 ? ParseInteger(argv[2]) : std::nullopt;
    const auto rate = argc == 4 ? ParseNumber(argv[3]) : std::nullopt;
    return count && rate ? Run(argv[1], *count, *rate)
                         : BadInput("usage: swarm SERVERS COUNT JOBS_A_SECOND");
  });
}
