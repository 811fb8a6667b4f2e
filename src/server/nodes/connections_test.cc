// These tests play the nodes' side of the fleet protocol, on a clock that only the test moves.

#include "server/nodes/connections.h"

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using testing::HasSubstr;
using wire::FromNode;
using wire::FromServer;
using wire::NodeQueryResult;
using Strings = std::vector<std::string>;

constexpr auto kReportInterval = 10s;
constexpr auto kCertificateLife = 100h;
constexpr auto kNodeClockOffset = 500h;  // The node booted this much earlier than the server.

/// A clock, timers and a database that holds the one node "n1".
struct FakeEnvironment final : ConnectionEnvironment {
  /// Moves the clock on, and runs every task that comes due.
  void Advance(nanoseconds duration) {
    const nanoseconds end = now + duration;
    while (!tasks.empty() && tasks.begin()->first <= end) {
      const auto due = tasks.extract(tasks.begin());
      now = std::max(now, due.key());
      due.mapped()();
    }
    now = end;
  }

  void Post(net::Task task) { tasks.emplace(now, std::move(task)); }

  template <typename T>
  net::AwaitCallback<Result<T>> InDatabase(std::function<Result<T>()> work) {
    return net::AwaitCallback<Result<T>>([this, work = std::move(work)](auto done) {
      tasks.emplace(now + database_delay, [this, work, done = std::move(done)] {
        done(database_works ? work() : Fail("the disk is full"));
      });
    });
  }

  void Synchronize() {
    for (const std::string& name : registry.Apply({row})) on_node_changed(name);
  }

  nanoseconds Now() const override { return now; }
  WallTime WallNow() const override { return wall_clock_at_boot + now; }
  TimerHandle After(nanoseconds delay, net::Task task) override {
    auto handle = std::make_shared<net::Task>(std::move(task));
    tasks.emplace(now + delay, [weak = std::weak_ptr(handle)] {
      if (const auto alive = weak.lock()) (*alive)();
    });
    return handle;
  }
  void StoreRecords(std::string, wire::RecordBatch batch,
                    std::function<void(std::optional<std::int64_t>)> done) override {
    tasks.emplace(now + database_delay, [this, through = batch.through, done = std::move(done)] {
      done(database_works ? std::optional(through) : std::nullopt);
    });
  }
  void SaveStatus(const std::string&, bool significant) override { saves.push_back(significant); }
  net::AwaitCallback<Result<>> RefreshRegistry() override {
    return InDatabase<void>([this] {
      Synchronize();
      return Result<>();
    });
  }
  net::AwaitCallback<Result<>> EditSpec(std::string, std::function<bool(NodeSpec&)> edit) override {
    return InDatabase<void>([this, edit = std::move(edit)] {
      if (edit(row.spec)) ++row.revision;
      return Result<>();
    });
  }
  net::AwaitCallback<Result<std::vector<Receipt>>> StoreNodeReceipts(
      std::string, std::vector<Receipt> receipts) override {
    return InDatabase<std::vector<Receipt>>([this, receipts = std::move(receipts)] {
      stored_receipts += receipts.size();
      return receipts;
    });
  }
  net::AwaitCallback<Result<std::vector<Receipt>>> OpenReceipts() override {
    return InDatabase<std::vector<Receipt>>([this] { return open_receipts; });
  }
  net::AwaitCallback<Result<std::string>> IssueCertificate(net::PeerIdentity,
                                                           std::chrono::seconds) override {
    ++signing_attempts;
    return InDatabase<std::string>([this] { return certificate; });
  }
  void AskOtherReplica(const NodeEntry&, const wire::NodeQuery&, QueryCallback done) override {
    relayed_queries.push_back(std::move(done));
  }

  nanoseconds now = 1h;
  WallTime wall_clock_at_boot{1000h};
  std::multimap<nanoseconds, net::Task> tasks;
  NodeRegistry registry{"this replica", WallNow()};
  std::function<void(const std::string&)> on_node_changed;

  StoredNode row{"n1", 1, {.key = "key"}};
  bool database_works = true;
  nanoseconds database_delay = 0s;
  std::vector<bool> saves;  // For each call of `SaveStatus`, whether the change was significant.
  std::size_t stored_receipts = 0;
  std::vector<Receipt> open_receipts;
  Result<std::string> certificate = "renewed";
  int signing_attempts = 0;
  std::vector<QueryCallback> relayed_queries;
};

/// The node's end of a connection.
struct FakeAgent {
  /// Sends the bytes as one message, and lets the server do all that takes no time.
  void SendBytes(std::string_view message) {
    const std::uint32_t size = htole32(static_cast<std::uint32_t>(message.size()));
    const std::string frame =
        std::string(reinterpret_cast<const char*>(&size), sizeof size).append(message);
    for (std::size_t at = 0; open && at < frame.size();) {
      const std::size_t count = frame.copy(read_buffer.data(), read_buffer.size(), at);
      at += count;
      std::exchange(on_read, nullptr)(count);
    }
    environment.Advance(0s);
  }

  /// Sends a message that was made `delay` ago.
  void Send(FromNode message, nanoseconds delay = 0s) {
    message.sent_at = Clock() - delay;
    SendBytes(wire::ToBytes(message));
  }

  void AnswerLastQuery(std::string body = "", bool has_more = false) {
    const std::int64_t id = Last(&FromServer::query).request_id;
    Send({.result = NodeQueryResult{id, 200, std::move(body), has_more}});
  }

  void HangUp() { std::exchange(on_read, nullptr)(0); }

  nanoseconds Clock() const { return environment.now + kNodeClockOffset; }

  /// Returns every value that the server has sent in this field.
  template <typename T>
  std::vector<T> All(std::optional<T> FromServer::* field) const {
    std::vector<T> values;
    for (const FromServer& message : received) {
      if (message.*field) values.push_back(*(message.*field));
    }
    return values;
  }

  template <typename T>
  T Last(std::optional<T> FromServer::* field) const {
    const std::vector<T> values = All(field);
    return values.at(values.size() - 1);
  }

  bool IsAdmitted() const { return open && !Last(&FromServer::welcome).wants_introduction; }
  const FromServer& LastMessage() const { return received.at(received.size() - 1); }
  std::string DisconnectReason() const { return open ? "" : LastMessage().disconnect_reason; }

  FakeEnvironment& environment;
  bool open = true;
  std::vector<FromServer> received = {};
  std::span<char> read_buffer = {};
  net::Stream::Done on_read = {};
};

/// The server's end of a connection to a `FakeAgent`.
class FakeStream final : public net::Stream {
 public:
  explicit FakeStream(FakeAgent& agent) : agent_(agent) {}

  void Read(std::span<char> buffer, Done done) override {
    agent_.read_buffer = buffer;
    agent_.on_read = std::move(done);
  }
  void Write(std::string_view head, std::string_view, Done done) override {
    for (std::size_t at = 0; agent_.open && at < head.size();) {
      std::uint32_t size = 0;
      std::memcpy(&size, head.substr(at).data(), sizeof size);
      const std::string_view message = head.substr(at + sizeof size, le32toh(size));
      agent_.received.push_back(wire::FromBytes<FromServer>(message).value());
      at += sizeof size + message.size();
    }
    agent_.environment.Post([done = std::move(done), size = head.size()] { done(size); });
  }
  void FinishWriting() override {}
  void Close() override {
    agent_.open = false;
    if (agent_.on_read)
      agent_.environment.Post([done = std::exchange(agent_.on_read, nullptr)] { done(0); });
  }
  bool IsOpen() const override { return agent_.open; }

 private:
  FakeAgent& agent_;
};

FromNode ReportOf(const Strings& uuids) {
  NodeSummary summary;
  for (int index = 0; const std::string& uuid : uuids)
    summary.gpus.push_back({.index = index++, .identity = {uuid}});
  return {.report = summary};
}

Strings NumberedNames(std::size_t count) {
  Strings uuids;
  while (uuids.size() < count) uuids.push_back(std::to_string(uuids.size()));
  return uuids;
}

HostIdentity HostWith(Strings gpus, std::string agent_run = "first run") {
  return {.name = "n1", .agent_run = std::move(agent_run), .gpus = std::move(gpus)};
}

FromNode ReceiptsOf(const Strings& ids) {
  FromNode message;
  for (const std::string& id : ids) message.receipts.push_back({"n1", {id}, Outcome::kDone});
  return message;
}

struct ConnectionsTest : testing::Test {
  ConnectionsTest() {
    environment.on_node_changed = [this](const auto& name) { connections.OnNodeChanged(name); };
    environment.Synchronize();
  }

  FakeAgent& Dial(std::optional<net::PeerIdentity> peer, std::string address = "10.0.0.1") {
    FakeAgent& agent = agents.emplace_back(environment);
    connections.Accept(std::move(peer), std::move(address), std::make_unique<FakeStream>(agent));
    environment.Advance(0s);
    return agent;
  }

  net::PeerIdentity Certificate(std::string key = "key") const {
    return {"n1", std::move(key), environment.WallNow() + kCertificateLife};
  }

  FakeAgent& Introduce(const HostIdentity& host, std::string address = "10.0.0.1") {
    FakeAgent& agent = Dial(Certificate(), std::move(address));
    agent.Send({.introduction = host});
    return agent;
  }

  /// Connects the node and sends its first report.
  FakeAgent& Connect(const Strings& gpus = {"a"}) {
    FakeAgent& agent = Introduce(HostWith(gpus));
    agent.Send(ReportOf(gpus));
    return agent;
  }

  void Dispatch(nanoseconds timeout, nanoseconds age = 0s) {
    connections.Dispatch("n1", {.id = "c1", .timeout = timeout}, age, [this](Receipt given) {
      EXPECT_FALSE(std::exchange(receipt, std::move(given))) << "a second receipt";
    });
    environment.Advance(0s);
  }

  void ExpectReceipt(Outcome outcome, ErrorCode code) {
    ASSERT_TRUE(receipt);
    EXPECT_EQ(receipt->outcome, outcome);
    EXPECT_EQ(CodeOf(receipt->error), code);
    receipt.reset();
  }

  void Ask() {
    answer = {};
    connections.Ask("n1", {.route = "/v1/events"},
                    [this](NodeQueryResult given) { answer = std::move(given); });
    environment.Advance(0s);
  }

  void ChangeRow(const std::function<void(StoredNode&)>& change) {
    change(environment.row);
    ++environment.row.revision;
    environment.Synchronize();
  }

  /// Stores the status that another replica would write for the node.
  void ConnectAtOtherReplica() {
    environment.registry.Replicas().alive.insert("other replica");
    ChangeRow([&](StoredNode& row) {
      row.status = {.session = Status().session + 1,
                    .replica = "other replica",
                    .connected = true,
                    .summary = *ReportOf({"a"}).report,
                    .host = HostWith({"a"}),
                    .host_key = "key"};
    });
  }

  const NodeStatus& Status() const { return environment.registry.Find("n1")->status; }
  NodeView View() {
    return BuildNodeView(*environment.registry.Find("n1"), environment.registry.Replicas(),
                         environment.WallNow(), true);
  }

  FakeEnvironment environment;
  std::deque<FakeAgent> agents;
  NodeConnections connections{
      environment.registry, environment, {kReportInterval, kCertificateLife}};
  std::optional<Receipt> receipt;
  NodeQueryResult answer;
};

using Admission = ConnectionsTest;

TEST_F(Admission, ANodeIsAdmittedByItsIntroductionAndIsUpAfterItsFirstReport) {
  FakeAgent& agent = Dial(Certificate());
  EXPECT_FALSE(agent.IsAdmitted());
  agent.Send({.introduction = HostWith({"a"})});
  EXPECT_TRUE(agent.IsAdmitted());
  EXPECT_EQ(agent.Last(&FromServer::welcome).report_interval, kReportInterval);
  EXPECT_EQ(View().state, NodeState::kUnknown);
  agent.Send(ReportOf({"a"}));
  EXPECT_EQ(View().state, NodeState::kUp);
  EXPECT_EQ(View().address, "10.0.0.1");
}

TEST_F(Admission, AnAgentOfRelease1IsAdmittedByItsFirstReportAndWelcomedOnce) {
  FakeAgent& agent = Dial(Certificate());
  agent.Send(ReportOf({"a"}));
  EXPECT_EQ(View().state, NodeState::kUp);
  EXPECT_EQ(agent.All(&FromServer::welcome).size(), 1);
}

TEST_F(Admission, AClientWithoutTheNodesKeyIsToldToJoin) {
  EXPECT_THAT(Dial(std::nullopt).DisconnectReason(), HasSubstr("gpuward join"));
  EXPECT_THAT(Dial(Certificate("other key")).DisconnectReason(), HasSubstr("gpuward join"));
  EXPECT_THAT(Dial(net::PeerIdentity{"n2", "key", {}}).DisconnectReason(),
              HasSubstr("gpuward join"));
}

TEST_F(Admission, AKeyThatAnotherReplicaHasJustStoredIsAccepted) {
  environment.row = {"n1", 2, {.key = "new key"}};
  EXPECT_TRUE(Dial(Certificate("new key")).open);
}

TEST_F(Admission, TheWelcomeListsTheGpusThatTheNodeHadBefore) {
  Connect({"a", "b"}).HangUp();
  EXPECT_EQ(Introduce(HostWith({"a"})).Last(&FromServer::welcome).expected_gpus.size(), 2);
}

TEST_F(Admission, RevokingANodeDisconnectsIt) {
  const FakeAgent& agent = Connect();
  ChangeRow([](StoredNode& row) { row.spec.key.clear(); });
  EXPECT_THAT(agent.DisconnectReason(), HasSubstr("revoked"));
}

TEST_F(Admission, ASecondHostIsRefusedAndListedIfTheFirstStillAnswers) {
  FakeAgent& node = Connect();
  const FakeAgent& copy = Introduce(HostWith({"a"}, "copy's run"), "10.0.0.2");
  node.AnswerLastQuery();
  EXPECT_THAT(copy.DisconnectReason(), HasSubstr("enrolment of n1, which is n1 at 10.0.0.1"));
  EXPECT_TRUE(node.IsAdmitted());
  EXPECT_EQ(View().refused_hosts.at(0).host.address, "10.0.0.2");
}

TEST_F(Admission, ACandidatesReportsAndReceiptsAreIgnoredWhileAnotherHostIsConnected) {
  Connect();
  FakeAgent& copy = Introduce(HostWith({"a"}, "copy's run"));
  copy.Send(ReportOf({"a", "b"}));
  copy.Send(ReceiptsOf({"local"}));
  EXPECT_TRUE(copy.open);
  EXPECT_EQ(View().gpus, 1);
  EXPECT_EQ(environment.stored_receipts, 0);
}

TEST_F(Admission, ARebootedNodeReplacesItsOwnDeadConnectionAfterFiveSeconds) {
  const FakeAgent& dead = Connect();
  FakeAgent& rebooted = Introduce(HostWith({"a"}, "second run"), "10.0.0.2");
  environment.Advance(4999ms);
  EXPECT_FALSE(rebooted.IsAdmitted());
  environment.Advance(1ms);
  EXPECT_TRUE(rebooted.IsAdmitted());
  EXPECT_FALSE(dead.open);
  rebooted.Send(ReportOf({"a"}));
  environment.Advance(10s);
  EXPECT_EQ(View().state, NodeState::kUp);
  EXPECT_EQ(View().address, "10.0.0.2");
  EXPECT_TRUE(View().refused_hosts.empty());
  Dispatch(10s);
  EXPECT_EQ(rebooted.All(&FromServer::dispatch).size(), 1);
}

TEST_F(Admission, ACandidateIsAdmittedAsSoonAsTheOldConnectionEnds) {
  FakeAgent& old = Connect();
  const FakeAgent& restarted = Introduce(HostWith({"a"}, "second run"));
  old.HangUp();
  environment.Advance(0s);
  EXPECT_TRUE(restarted.IsAdmitted());
}

TEST_F(Admission, AReportThatWaitedForAdmissionIsDatedFromWhenItWasMade) {
  Connect();
  const WallTime made = environment.WallNow();
  Dial(Certificate()).Send(ReportOf({"a", "b"}));
  environment.Advance(5s);
  EXPECT_EQ(View().gpus, 2);
  EXPECT_LT(std::chrono::abs(View().reported_at.value() - made), 10ms);
}

TEST_F(Admission, OfTwoWaitingCandidatesOnlyOneIsAdmitted) {
  Connect();
  FakeAgent& first = Introduce(HostWith({"a"}, "second run"));
  const FakeAgent& second = Introduce(HostWith({"a"}, "copy's run"));
  environment.Advance(5s);
  ASSERT_TRUE(first.IsAdmitted());
  first.AnswerLastQuery();
  EXPECT_FALSE(second.open);
  EXPECT_TRUE(first.IsAdmitted());
}

TEST_F(Admission, ACandidateThatIsRevokedWhileItWaitsIsRefused) {
  Connect();
  const FakeAgent& candidate = Introduce(HostWith({"a"}, "second run"));
  ChangeRow([](StoredNode& row) { row.spec.key.clear(); });
  environment.Advance(0s);
  EXPECT_THAT(candidate.DisconnectReason(), HasSubstr("revoked"));
}

TEST_F(Admission, AHostWithOtherHardwareIsRefusedEvenWhileTheNodeIsAway) {
  Connect().HangUp();
  EXPECT_THAT(Introduce(HostWith({"x"}, "copy's run"), "10.0.0.2").DisconnectReason(),
              HasSubstr("enrolment of n1"));
  EXPECT_EQ(View().state, NodeState::kDown);
}

TEST_F(Admission, TheNodeTakesItsPlaceBackFromACopyAndDoesNotInheritItsGpus) {
  Connect().HangUp();
  FakeAgent& copy = Introduce(HostWith({"x"}, "copy's run"));
  copy.Send(ReportOf({"x"}));
  ASSERT_EQ(View().missing, 1);
  FakeAgent& node = Introduce(HostWith({"a"}, "second run"));
  copy.AnswerLastQuery();
  EXPECT_FALSE(copy.open);
  EXPECT_EQ(node.Last(&FromServer::welcome).expected_gpus.size(), 1);
  node.Send(ReportOf({"a"}));
  EXPECT_EQ(View().gpus, 1);
  EXPECT_EQ(View().refused_hosts.at(0).host.gpus, Strings{"x"});
}

TEST_F(Admission, AHostThatIsConnectedToAnotherReplicaIsChallengedThere) {
  ConnectAtOtherReplica();
  const FakeAgent& copy = Introduce(HostWith({"a"}, "copy's run"));
  environment.relayed_queries.at(0)({.status = 200});
  environment.Advance(0s);
  EXPECT_FALSE(copy.open);
  const FakeAgent& rebooted = Introduce(HostWith({"a"}, "second run"));
  environment.relayed_queries.at(1)({.status = 502});
  environment.Advance(0s);
  EXPECT_TRUE(rebooted.IsAdmitted());
}

TEST_F(Admission, ANodeWhoseReplicaHasStoppedIsAdmittedAtOnce) {
  ConnectAtOtherReplica();
  environment.registry.Replicas().alive.erase("other replica");
  EXPECT_TRUE(Introduce(HostWith({"a"})).IsAdmitted());
}

TEST_F(Admission, ANodeThatMovesToAnotherReplicaLosesItsOldConnectionAndStaysUp) {
  const FakeAgent& old = Connect();
  ConnectAtOtherReplica();
  EXPECT_FALSE(old.open);
  EXPECT_EQ(View().state, NodeState::kUp);
}

TEST_F(Admission, TheSeventeenthCandidateClosesTheOldest) {
  for (int count = 0; count < 16; ++count) Dial(Certificate());
  EXPECT_TRUE(agents[0].open);
  Dial(Certificate());
  EXPECT_THAT(agents[0].DisconnectReason(), HasSubstr("too many hosts"));
  EXPECT_TRUE(agents[1].open);
}

TEST_F(Admission, AnIntroductionHasTheLimitsOfAReport) {
  const std::string too_long(Limit("A string in a node's report") + 1, 'x');
  EXPECT_FALSE(Introduce(HostWith({too_long})).open);
  EXPECT_FALSE(Introduce(HostWith(NumberedNames(Limit("A node's GPUs") + 1))).open);
}

using Reports = ConnectionsTest;

TEST_F(Reports, ABadMessageDisconnectsTheNodeAndLeavesItsLastReport) {
  const std::size_t gpus = Limit("A node's GPUs");
  const std::size_t bytes = Limit("A string in a node's report");
  const std::vector<std::pair<std::string, std::string>> cases{
      {std::string(100, '\xff'), "malformed"},
      {"", "malformed"},
      {std::string(Limit("A fleet message") + 1, 'x'), "the limit is"},
      {wire::ToBytes(ReportOf(NumberedNames(gpus + 1))), fmt::format("over {} GPUs", gpus)},
      {wire::ToBytes(ReportOf({std::string(bytes + 1, 'x')})), fmt::format("over {} bytes", bytes)},
      {wire::ToBytes(ReportOf({"a", "a"})), "not unique"},
      {wire::ToBytes(ReportOf({""})), "empty"},
      {wire::ToBytes(ReceiptsOf({"no ID"})), "malformed receipts"},
      {wire::ToBytes(ReceiptsOf(NumberedNames(17))), "malformed receipts"}};
  for (const auto& [message, reason] : cases) {
    FakeAgent& agent = Connect();
    ASSERT_EQ(View().state, NodeState::kUp);
    agent.SendBytes(message);
    EXPECT_FALSE(agent.open) << reason;
    EXPECT_EQ(View().state, NodeState::kDown);
    EXPECT_THAT(View().reason, HasSubstr(reason));
    EXPECT_EQ(View().gpus, 1);
  }
}

TEST_F(Reports, HoldersAndDetailsHaveLimits) {
  const std::size_t of_gpu = Limit("Holders of one GPU in a node's report");
  const std::size_t gpus = Limit("Holders in a node's report") / of_gpu;
  const std::string too_long(Limit("A string in a node's report") + 1, 'x');
  FromNode full = ReportOf(NumberedNames(gpus + 1));
  for (std::size_t i = 0; i < gpus; ++i) full.report->gpus[i].holders.resize(of_gpu);
  using Change = std::function<void(std::vector<GpuSummary>&)>;
  const std::vector<std::pair<Change, std::string>> cases{
      {[](auto& all) { all.front().holders.emplace_back(); }, "holders of one GPU"},
      {[](auto& all) { all.back().holders.emplace_back(); }, "256 holders"},
      {[&](auto& all) { all.front().holders[0].account = too_long; }, "bytes"},
      {[&](auto& all) { all.front().vbios = too_long; }, "bytes"}};
  for (const auto& [change, reason] : cases) {
    FakeAgent& agent = Connect({"0"});
    agent.Send(full);
    ASSERT_EQ(View().state, NodeState::kUp);
    FromNode bad = full;
    change(bad.report->gpus);
    agent.Send(bad);
    EXPECT_THAT(View().reason, HasSubstr(reason));
  }
}

TEST_F(Reports, AReportMayReachEveryLimit) {
  Strings uuids = NumberedNames(Limit("A node's GPUs"));
  uuids.back().resize(Limit("A string in a node's report"), 'x');
  std::string message = wire::ToBytes(ReportOf(uuids));
  message.resize(Limit("A fleet message"));
  Connect({"0"}).SendBytes(message);
  EXPECT_EQ(View().state, NodeState::kUp);
  EXPECT_EQ(View().gpus, uuids.size());
}

TEST_F(Reports, ANodesWorstFindingsSetItsHealthHoweverManyAndLongTheyAre) {
  const std::size_t limit = Limit("A node's own findings in its report");
  const std::string text(Limit("A string in a node's report") + 1, 'x');
  Node node;
  node.findings.assign(limit, {text, text, text});
  node.findings.push_back({"sxid_1", "a switch has failed", "", {}, Health::kFailed});
  wire::FromNode message = ReportOf({"a"});
  std::vector<HealthReason>& findings = message.report->findings;
  findings = SummarizeNode(node).findings;
  EXPECT_EQ(findings.size(), limit);
  findings.push_back({"one too many", "", ""});
  FakeAgent& agent = Connect();
  agent.Send(message);
  EXPECT_EQ(View().health, Health::kFailed);
  EXPECT_EQ(View().problem, "a switch has failed");
  EXPECT_EQ(View().summary.findings.size(), limit);

  findings = {{"code", text, ""}};
  agent.Send(message);
  EXPECT_FALSE(agent.open);
  EXPECT_TRUE(View().summary.findings.empty());
}

TEST_F(Reports, LostGpusCountTowardsTheLimit) {
  const std::size_t limit = Limit("A node's GPUs");
  Connect(NumberedNames(limit)).Send(ReportOf({"one more"}));
  EXPECT_THAT(View().reason, HasSubstr(fmt::format("had over {} GPUs", limit)));
  EXPECT_EQ(View().gpus, limit);
}

TEST_F(Reports, AGpuThatIsLeftOutIsLostAndStaysExpected) {
  FakeAgent& agent = Connect({"a", "b", "c"});
  for (const Strings& uuids : {Strings{"c", "b"}, Strings{}, Strings{"b", "c", "a"}}) {
    agent.Send(ReportOf(uuids));
    EXPECT_EQ(View().missing, 3 - uuids.size());
    EXPECT_EQ(View().gpus, 3);
  }
}

TEST_F(Reports, ABurstOverTheRateLimitDisconnectsTheNode) {
  FakeAgent& agent = Connect();
  environment.Advance(1s);
  // Each message's few bytes count too, so the burst falls just short of the stated number.
  for (std::size_t left = Limit("Rate of fleet messages") - 2; left > 0; --left) agent.Send({});
  EXPECT_TRUE(agent.open);
  for (int more = 0; more < 3; ++more) agent.Send({});
  EXPECT_THAT(agent.DisconnectReason(), HasSubstr("too fast"));
  EXPECT_THAT(View().reason, HasSubstr("too fast"));
}

TEST_F(Reports, ANodeMayKeepSendingAHundredMessagesASecond) {
  FakeAgent& agent = Connect();
  for (int count = 0; count < 390; ++count) agent.Send({});
  const auto send_every = [&](nanoseconds gap) {
    for (int count = 0; count < 500; ++count) {
      environment.Advance(gap);
      agent.Send({});
    }
  };
  send_every(10100us);
  EXPECT_TRUE(agent.open);
  send_every(9500us);
  EXPECT_FALSE(agent.open);
}

TEST_F(Reports, ALargeMessageCountsAsSeveral) {
  FakeAgent& agent = Connect();
  std::string message = wire::ToBytes(FromNode());
  message.resize(std::size_t{63} << 14);  // It counts as 64 messages.
  for (int count = 0; count < 6; ++count) agent.SendBytes(message);
  EXPECT_TRUE(agent.open);
  agent.SendBytes(message);
  EXPECT_FALSE(agent.open);
}

TEST_F(Reports, AReportThatWasHeldUpIsDatedFromWhenItWasMade) {
  FakeAgent& agent = Connect();
  environment.Advance(6s);
  agent.Send(ReportOf({"a"}), 4s);
  EXPECT_LT(std::chrono::abs(environment.WallNow() - 4s - View().reported_at.value()), 10ms);
}

TEST_F(Reports, OnlyAChangeBeyondTheReadingsIsSignificant) {
  FakeAgent& agent = Connect();
  FromNode report = ReportOf({"a"});
  report.report->gpus[0].values = {0.5};
  agent.Send(report);
  report.report->gpus[0].health = Health::kLost;
  agent.Send(report);
  agent.HangUp();
  EXPECT_EQ(environment.saves, (std::vector{true, false, true, true}));
}

using Silence = ConnectionsTest;

TEST_F(Silence, ANodeIsDownAfterThreeIntervalsAndFiveSecondsWithoutAMessage) {
  const FakeAgent& agent = Connect();
  environment.Advance(35s);
  EXPECT_EQ(View().state, NodeState::kUp);
  environment.Advance(1s);
  EXPECT_FALSE(agent.open);
  EXPECT_EQ(View().state, NodeState::kDown);
  EXPECT_EQ(View().reason, "the node has sent nothing for 35 s");
  EXPECT_EQ(View().since, environment.WallNow());
}

TEST_F(Silence, EachReportIsAnsweredAndKeepsTheNodeUp) {
  FakeAgent& agent = Connect();
  agent.received.clear();
  for (int count = 0; count < 10; ++count) {
    environment.Advance(30s);
    agent.Send(ReportOf({"a"}));
  }
  EXPECT_EQ(agent.received.size(), 10);
  EXPECT_EQ(View().state, NodeState::kUp);
}

TEST_F(Silence, AJumpOfTheWallClockDisconnectsNobody) {
  const FakeAgent& agent = Connect();
  environment.wall_clock_at_boot += 24h;
  environment.Advance(2s);
  EXPECT_TRUE(agent.open);
}

TEST_F(Silence, ACandidateThatNeverSpeaksIsClosedWithoutTheNodeGoingDown) {
  FakeAgent& node = Connect();
  const FakeAgent& mute = Dial(Certificate());
  environment.Advance(30s);
  node.Send(ReportOf({"a"}));
  environment.Advance(6s);
  EXPECT_FALSE(mute.open);
  EXPECT_EQ(View().state, NodeState::kUp);
}

TEST_F(Silence, AnAgentThatStopsIsDownAtOnce) {
  Connect().Send({.stopping = true});
  EXPECT_EQ(View().reason, "its agent was stopped");
}

TEST_F(Silence, TheNodeOfAStoppedReplicaIsUnknownFor150SecondsAndThenDown) {
  ConnectAtOtherReplica();
  environment.registry.Replicas().alive.erase("other replica");
  environment.Advance(1min);
  environment.registry.Replicas().stopped_at["other replica"] = environment.WallNow();
  environment.Advance(149s);
  EXPECT_EQ(View().state, NodeState::kUnknown);
  environment.Advance(1s);
  EXPECT_EQ(View().state, NodeState::kDown);
}

using Commands = ConnectionsTest;

TEST_F(Commands, TheCallerGetsTheReceiptOnlyOnceItIsStored) {
  FakeAgent& agent = Connect();
  Dispatch(10s);
  environment.database_delay = 1s;
  agent.Send(ReceiptsOf({"c1"}));
  EXPECT_FALSE(receipt);
  environment.Advance(1s);
  ExpectReceipt(Outcome::kDone, ErrorCode::kNone);
  EXPECT_EQ(agent.LastMessage().stored_receipt_ids, Strings{"c1"});
  environment.Advance(20s);
  EXPECT_FALSE(receipt);
}

TEST_F(Commands, TheDeadlinesAreOnTheNodesClockAndAllowForTheCommandsAge) {
  const FakeAgent& agent = Connect();
  Dispatch(60s, 2s);
  const wire::DispatchedCommand sent = agent.All(&FromServer::dispatch).at(0);
  EXPECT_EQ(sent.accept_by, agent.Clock() + 3s);
  EXPECT_EQ(sent.start_by, agent.Clock() + 58s);
}

TEST_F(Commands, ADeadlineAllowsForANodeClockThatRunsSlow) {
  const FakeAgent& agent = Connect();
  environment.Advance(30s);
  Dispatch(2s);
  EXPECT_EQ(agent.All(&FromServer::dispatch).at(0).accept_by, agent.Clock() + 2s - 30ms);
}

TEST_F(Commands, ACommandThatHasAlreadyExpiredIsNotSent) {
  const FakeAgent& agent = Connect();
  Dispatch(60s, 5s);
  ExpectReceipt(Outcome::kExpired, ErrorCode::kExpired);
  EXPECT_TRUE(agent.All(&FromServer::dispatch).empty());
}

TEST_F(Commands, ACommandIsRefusedUntilTheNodeHasReported) {
  Dispatch(10s);
  ExpectReceipt(Outcome::kRefused, ErrorCode::kUnreachable);
  Introduce(HostWith({"a"}));
  Dispatch(10s);
  ExpectReceipt(Outcome::kRefused, ErrorCode::kUnreachable);
}

TEST_F(Commands, ACommandThatIsStillPendingIsNotSentAgain) {
  const FakeAgent& agent = Connect();
  Dispatch(10s);
  Dispatch(10s);
  ExpectReceipt(Outcome::kRefused, ErrorCode::kUnreachable);
  EXPECT_EQ(agent.All(&FromServer::dispatch).size(), 1);
}

TEST_F(Commands, ANodeThatDoesNotAcceptACommandInTimeIsUnreachable) {
  Connect();
  for (const auto& [timeout, wait] : {std::pair(60s, 5s), std::pair(2s, 2s)}) {
    Dispatch(timeout);
    environment.Advance(wait);
    EXPECT_FALSE(receipt);
    environment.Advance(100ms);
    ExpectReceipt(Outcome::kUnknown, ErrorCode::kUnreachable);
  }
}

TEST_F(Commands, AnAcceptedCommandTimesOutASecondAfterItsOwnTimeout) {
  FakeAgent& agent = Connect();
  Dispatch(20s);
  environment.Advance(3s);
  agent.Send({.accepted_command_id = "c1"});
  environment.Advance(17999ms);
  EXPECT_FALSE(receipt);
  environment.Advance(1ms);
  ExpectReceipt(Outcome::kUnknown, ErrorCode::kTimedOut);
}

TEST_F(Commands, AConnectionThatGoesSilentLeavesTheOutcomeUnknownUntilTheNodeReportsIt) {
  FakeAgent& agent = Connect();
  Dispatch(60s);
  agent.Send({.accepted_command_id = "c1"});
  environment.Advance(36s);
  ExpectReceipt(Outcome::kUnknown, ErrorCode::kUnreachable);
  FakeAgent& again = Connect();
  again.Send(ReceiptsOf({"c1"}));
  EXPECT_EQ(again.LastMessage().stored_receipt_ids, Strings{"c1"});
  EXPECT_TRUE(again.All(&FromServer::dispatch).empty());
}

TEST_F(Commands, AReceiptThatCannotBeStoredIsNotAcknowledged) {
  FakeAgent& agent = Connect();
  Dispatch(10s);
  agent.received.clear();
  environment.database_works = false;
  agent.Send(ReceiptsOf({"c1"}));
  EXPECT_TRUE(agent.received.empty());
  EXPECT_FALSE(receipt);
}

TEST_F(Commands, ASlowDatabaseHoldsBackLocalReceiptsButNeverARequestedOne) {
  FakeAgent& agent = Connect();
  Dispatch(10s);
  environment.database_delay = 1s;
  for (int count = 0; count < 5; ++count) agent.Send(ReceiptsOf(NumberedNames(16)));
  agent.Send(ReceiptsOf({"c1"}));
  environment.Advance(1s);
  EXPECT_EQ(environment.stored_receipts, 32 + 1);
  ExpectReceipt(Outcome::kDone, ErrorCode::kNone);
}

TEST_F(Commands, LocalReceiptsAreStoredAtALimitedRate) {
  FakeAgent& agent = Connect();
  for (int count = 0; count < 20; ++count) agent.Send(ReceiptsOf(NumberedNames(16)));
  EXPECT_EQ(environment.stored_receipts, 256);
  EXPECT_TRUE(agent.open);
}

struct OpenCommands : ConnectionsTest {
  OpenCommands() { environment.open_receipts = {{"n1", {"c1", environment.WallNow() + 1h}}}; }

  static std::size_t TimesAsked(const FakeAgent& agent) {
    return std::ranges::count_if(agent.received, [](const FromServer& message) {
      return !message.unresolved_commands.empty();
    });
  }
};

TEST_F(OpenCommands, TheNodeIsAskedEveryTwoSecondsOnceTheCommandCanNoLongerArrive) {
  const FakeAgent& agent = Connect();
  environment.Advance(7s);  // The server first sees the command after 2 s.
  EXPECT_EQ(TimesAsked(agent), 0);
  environment.Advance(3s);
  EXPECT_EQ(TimesAsked(agent), 2);
  EXPECT_EQ(agent.LastMessage().unresolved_commands.at(0).id, "c1");
  environment.open_receipts.clear();
  environment.Advance(10s);
  EXPECT_EQ(TimesAsked(agent), 2);
}

TEST_F(OpenCommands, AnAgentIsNotAskedAboutAnActionThatItCannotDecode) {
  environment.open_receipts[0].command.instructions = {{Action::kDiag, "quick"}};
  FakeAgent& agent = Connect();
  environment.Advance(10s);
  EXPECT_EQ(TimesAsked(agent), 0);
  FromNode upgraded = ReportOf({"a"});
  upgraded.report->runs_diag = true;
  agent.Send(upgraded);
  environment.Advance(2s);
  EXPECT_EQ(TimesAsked(agent), 1);
}

TEST_F(OpenCommands, ANodeThatWasAwayIsAskedWhenItReturns) {
  environment.Advance(1min);
  const FakeAgent& agent = Connect();
  environment.Advance(2s);
  EXPECT_EQ(TimesAsked(agent), 1);
}

TEST_F(OpenCommands, TheNodeIsNotAskedAboutACommandThatItIsRunning) {
  FakeAgent& agent = Connect();
  Dispatch(60s);
  agent.Send({.accepted_command_id = "c1"});
  environment.Advance(20s);
  EXPECT_EQ(TimesAsked(agent), 0);
}

TEST_F(OpenCommands, AskingResumesAfterTheDatabaseHasFailed) {
  const FakeAgent& agent = Connect();
  environment.database_works = false;
  environment.Advance(10s);
  environment.database_works = true;
  environment.Advance(8s);
  EXPECT_EQ(TimesAsked(agent), 1);
}

using Queries = ConnectionsTest;

TEST_F(Queries, ThePartsOfAnAnswerAreJoined) {
  FakeAgent& agent = Connect();
  Ask();
  agent.AnswerLastQuery("one, ", true);
  EXPECT_EQ(answer.status, 0);
  agent.AnswerLastQuery("two");
  EXPECT_EQ(answer.status, 200);
  EXPECT_EQ(answer.body, "one, two");
}

TEST_F(Queries, AQueryTimesOutAfterEightSecondsAndALateAnswerIsIgnored) {
  FakeAgent& agent = Connect();
  Ask();
  agent.AnswerLastQuery("the start", true);
  environment.Advance(7999ms);
  EXPECT_EQ(answer.status, 0);
  environment.Advance(1ms);
  EXPECT_EQ(answer.status, 504);
  for (int part = 0; part < 32; ++part)
    agent.AnswerLastQuery(std::string(wire::kAnswerPartBytes, 'x'), part < 31);
  EXPECT_EQ(answer.status, 504);
  EXPECT_TRUE(agent.open);
}

TEST_F(Queries, ASilentNodeIsNamedAfterFiveSecondsAndThenAfterOne) {
  FakeAgent& agent = Connect();
  Ask();
  environment.Advance(4999ms);
  EXPECT_EQ(answer.status, 0);
  environment.Advance(1ms);
  EXPECT_EQ(answer.status, 504);
  EXPECT_THAT(answer.body, HasSubstr("n1 does not answer, and has sent nothing for 5 s"));
  Ask();
  environment.Advance(1s);
  EXPECT_THAT(answer.body, HasSubstr("has sent nothing for 6 s"));

  agent.AnswerLastQuery("late");
  Ask();
  environment.Advance(4s);
  EXPECT_EQ(answer.status, 0);
}

TEST_F(Queries, ASlowNodeThatAnswersTheLivenessCheckGetsTheWholeTimeout) {
  FakeAgent& agent = Connect();
  Ask();
  environment.Advance(1s);
  agent.AnswerLastQuery("ok");
  environment.Advance(6999ms);
  EXPECT_EQ(answer.status, 0);
  environment.Advance(1ms);
  EXPECT_THAT(answer.body, HasSubstr("n1 has not answered in time"));
}

TEST_F(Queries, AServerThatWasHeldUpChecksTheNodeBeforeItCallsItSilent) {
  FakeAgent& agent = Connect();
  Ask();
  environment.now += 6s;
  environment.Advance(0s);
  EXPECT_EQ(answer.status, 0);
  agent.AnswerLastQuery("ok");
  environment.Advance(2s);
  EXPECT_THAT(answer.body, HasSubstr("n1 has not answered in time"));
}

TEST_F(Queries, AQueryFailsWhenTheNodeIsOrBecomesDisconnected) {
  Ask();
  EXPECT_EQ(answer.status, 502);
  FakeAgent& agent = Connect();
  Ask();
  agent.HangUp();
  EXPECT_EQ(answer.status, 502);
}

TEST_F(Queries, AnAnswerMayReachTheLimitAtFullSpeedButNotExceedIt) {
  const std::size_t limit = Limit("A node's answer to a query");
  FakeAgent& agent = Connect();
  Ask();
  for (std::size_t sent = 0; sent < limit; sent += wire::kAnswerPartBytes)
    agent.AnswerLastQuery(std::string(wire::kAnswerPartBytes, 'x'), true);
  EXPECT_TRUE(agent.open);
  agent.AnswerLastQuery("x");
  EXPECT_THAT(View().reason, HasSubstr(fmt::format("an answer of over {} bytes", limit)));
  EXPECT_EQ(answer.status, 502);
}

TEST_F(Queries, TinyPartsCountAgainstTheRateLimit) {
  FakeAgent& agent = Connect();
  Ask();
  for (int part = 0; part < 500; ++part) agent.AnswerLastQuery("x", true);
  EXPECT_THAT(agent.DisconnectReason(), HasSubstr("too fast"));
}

struct Certificates : ConnectionsTest {
  static std::size_t Renewals(const FakeAgent& agent) {
    return std::ranges::count(agent.received, "renewed", &FromServer::certificate);
  }

  void ReportAfter(FakeAgent& agent, nanoseconds delay) {
    environment.Advance(delay);
    agent.Send(ReportOf({"a"}));
  }
};

TEST_F(Certificates, ACertificateIsRenewedEachTimeHalfItsLifeHasPassed) {
  FakeAgent& agent = Connect();
  for (std::size_t renewals = 0; renewals < 2; ++renewals) {
    environment.wall_clock_at_boot += kCertificateLife / 2 - 90s;
    for (int report = 0; report < 3; ++report) ReportAfter(agent, 30s);
    EXPECT_EQ(Renewals(agent), renewals);
    ReportAfter(agent, 1s);
    EXPECT_EQ(Renewals(agent), renewals + 1);
  }
}

TEST_F(Certificates, AFailedRenewalIsLoggedAndRetriedEveryMinute) {
  FakeAgent& agent = Connect();
  environment.wall_clock_at_boot += kCertificateLife / 2;
  environment.certificate = Fail("signing failed");
  testing::internal::CaptureStderr();
  for (int report = 0; report < 12; ++report) ReportAfter(agent, 10s);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("cannot renew the certificate of n1"));
  EXPECT_EQ(environment.signing_attempts, 2);
  environment.certificate = "renewed";
  ReportAfter(agent, 10s);
  EXPECT_EQ(Renewals(agent), 1);
}

}  // namespace
}  // namespace gpuward::server
