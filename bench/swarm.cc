// Simulates many nodes in one process, to load a server. Run it as `swarm SERVERS COUNT`, with a
// reusable join token in GPUWARD_TOKEN. Each node joins with a key of its own, connects with the
// agent's real `FleetConnection`, reports eight made-up GPUs, and answers every command at once.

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

namespace gpuward {
namespace {

using namespace std::chrono_literals;

constexpr int kGpus = 8;

class FakeNode {
 public:
  FakeNode(net::EventLoop& loop, net::BackgroundQueue& dial_queue, int number)
      : number_(number),
        fleet_connection_(loop, dial_queue,
                          {[this] { return Report(); }, [this] { return Introduction(); },
                           [this](const auto& message) { AnswerCommand(message); }}) {}

  agent::FleetConnection& Connection() { return fleet_connection_; }

 private:
  std::string UuidOf(int index) const {
    return fmt::format("GPU-{:08x}-0000-4000-8000-{:012x}", number_, index);
  }

  NodeSummary Report() const {
    NodeSummary summary{.drivers = {{Vendor::kNvidia, DriverState::kOk, "590.48.01"}},
                        .simulated = true,
                        .version = std::string(Version()),
                        .listen = ":9490"};
    for (int index = 0; index < kGpus; ++index) {
      const double load = Seconds(RandomDuration(1s));
      summary.gpus.push_back(
          {Vendor::kNvidia,
           index,
           index,
           {UuidOf(index), "NVIDIA H100 80GB HBM3", fmt::format("0000:{:02x}:00.0", 16 + index),
            "10de:2330", index},
           Health::kOk,
           "",
           Allocation::kShared,
           ComputeMode::kDefault,
           {load, load / 2, load * 8e10, 8e10, 30 + 40 * load, 700 * load, 700, NAN, 1, 0, 0}});
    }
    return summary;
  }

  HostIdentity Introduction() const {
    return {.name = fmt::format("n{:05}", number_),
            .agent_run = agent_run_,
            .gpus = PresentUuids(Report())};
  }

  void AnswerCommand(const wire::FromServer& message) {
    if (!message.dispatch) return;
    const Command& command = message.dispatch->command;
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
};

Result<ExitStatus> Run(const std::string& servers, std::int64_t count) {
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
    Enrolment enrolment = TRY(client.Ask("POST", api::kJoinRoute,
                                         {{"node", fmt::format("n{:05}", number)},
                                          {"public_key", Hex(keys.public_der)}}))
                              .enrolment.value();
    enrolment.servers = servers;
    enrolment.key = keys.private_pem;
    TRY(nodes.emplace_back(loop, dial_queues[number % dial_queues.size()], number)
            .Connection()
            .Connect(enrolment));
  }
  loop.Run();
  return ExitStatus::kDone;
}

}  // namespace
}  // namespace gpuward

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&]() -> Result<ExitStatus> {
    const auto count = argc == 3 ? ParseInteger(argv[2]) : std::nullopt;
    return count ? Run(argv[1], *count) : BadInput("usage: swarm SERVERS COUNT");
  });
}
