// The targets of src/snapshot and src/library.

#include <algorithm>
#include <cmath>

#include "api/commands.h"
#include "api/fleet_documents.h"
#include "api/gpu_documents.h"
#include "api/health_documents.h"
#include "api/usage_documents.h"
#include "base/text/strings.h"
#include "export/amd_dialect.h"
#include "export/dcgm_dialect.h"
#include "export/native.h"
#include "export/owners.h"
#include "export/prometheus_text.h"
#include "export/xpum2_dialect.h"
#include "export/xpum_dialect.h"
#include "gpuward/gpuward.hpp"
#include "library/snapshot_view.h"
#include "target.h"
#include "wire/fleet/messages.h"
#include "wire/kube/messages.h"
#include "wire/probe/messages.h"
#include "wire/records/history_reply.h"
#include "wire/records/records.h"
#include "wire/snapshot/codec.h"

namespace gpuward::fuzz {
namespace {

using namespace std::literals;
using namespace wire;

/// What was read can be written, and then reads as what is written the same. Bytes are compared
/// since values may be NaN.
template <typename Read, typename Write>
auto RoundTrip(std::string_view input, Read read, Write write) {
  auto value = read(input);
  if (!value) return value;
  const std::string bytes = write(*value);
  const auto again = read(bytes);
  REQUIRE(again && write(*again) == bytes);
  return value;
}

template <typename Record>
std::optional<Record> RecordIn(std::string_view input) {
  return RoundTrip(input, DecodeRecord<Record>, [](const Record& r) { return Encode(r); });
}

template <typename Message>
std::optional<Message> MessageIn(std::string_view input) {
  return RoundTrip(input, FromBytes<Message>, ToBytes<Message>);
}

bool NodeSnapshot(std::string_view input) {
  return Accepted(RoundTrip(input, Decode, [](const Node& node) { return Encode(node); }));
}

// A server shows what a node has sent it.
bool NodeDocuments(std::string_view input) {
  auto node = Decode(input);
  if (!node) return false;
  ConvertToLocalClock(*node, 1h);
  ExpireReadings(*node, 1h, "");
  REQUIRE(IsJson(api::GpusJson(*node, 1h)));
  REQUIRE(IsJson(api::TopologyJson(*node)) && IsJson(api::HealthJson(*node, true)));

  exporter::PrometheusTextSink page(exporter::TextFormat::kPrometheus);
  exporter::WriteNative(page, *node, {}, 1h);
  exporter::WriteOwners(page, *node);
  exporter::WriteDcgm(page, *node, DefaultDcgmCounters());
  exporter::WriteXpum(page, *node);
  exporter::WriteXpum2(page, *node);
  exporter::WriteAmd(page, *node, "amd_");
  REQUIRE(IsExposition(std::move(page).Finish()));
  return true;
}

/// Of bytes that stay on the heap, where ASan sees their end, and not in the arena.
class Indexed {
 public:
  Indexed(std::string_view bytes, const library::ProcessEnvironment& here)
      : bytes_(bytes.begin(), bytes.end()),
        view_(library::SnapshotView::Make(GPUWARD_DAMAGED, bytes.size())) {
    library::IndexSnapshot(*view_, bytes_, "", here, true);
  }
  Indexed(const Indexed&) = delete;
  Indexed& operator=(const Indexed&) = delete;
  ~Indexed() { view_->Free(); }

  const gpuward_snapshot* operator->() const { return view_; }

 private:
  std::vector<std::uint8_t> bytes_;
  library::SnapshotView* view_;
};

void CheckAgree(const gpuward_device& device, const std::string& uuid, const Readings& readings) {
  REQUIRE(device.uuid == uuid.substr(0, uuid.find('\0')));
  for (const MetricInfo& metric : Catalogue()) {
    const gpuward_reading reading = library::ReadMetric(device, std::to_underlying(metric.id));
    REQUIRE(reading.status == GPUWARD_OK ? readings[metric.id] == reading.value
                                         : std::isnan(reading.value));
    REQUIRE(!readings[metric.id] || reading.status == GPUWARD_OK ||
            reading.status == GPUWARD_STALE);
  }
  REQUIRE(library::ReadTextProperty(device, "serial") != nullptr);
  for (const gpuward_process* process : ProcessesOn(&device))
    REQUIRE(process->device == &device || process->device->parent == &device);
}

bool BothReaders(std::string_view input) {
  const Indexed view(input, {.sysroot = Scratch().c_str()});
  const auto node = Decode(input);
  if (view->gpu_count == 0 || !node) return false;
  REQUIRE(view->gpu_count == node->gpus.size());
  for (std::size_t i = 0; const Gpu& gpu : node->gpus) {
    const gpuward_device& device = *view->gpus[i++];
    CheckAgree(device, gpu.identity.uuid, gpu.sample.readings);
    REQUIRE(device.partition_count == gpu.sample.partitions.size());
    for (std::size_t k = 0; const Partition& partition : gpu.sample.partitions)
      CheckAgree(*device.partitions[k++], partition.uuid, partition.readings);
  }
  return true;
}

// A line for each variable, in their order. "-" is one that is not set.
bool VisibleDevices(std::string_view input) {
  static const std::string bytes = Encode(SampleNode());
  const std::vector<std::string_view> lines = Split(input, '\n');
  const std::vector<std::string> values(lines.begin(), lines.end());
  library::ProcessEnvironment here{.sysroot = Scratch().c_str()};
  for (std::size_t i = 0; i < std::min(values.size(), here.variables.size()); ++i)
    here.variables[i] = values[i] == "-" ? nullptr : values[i].c_str();

  const Indexed view(bytes, here);
  REQUIRE(view->gpu_count == SampleNode().gpus.size());
  for (const gpuward_device* device : List(view->visible, view->visible_count)) {
    REQUIRE(device->reachable == 1 && device->partition_count == 0);
    REQUIRE(device->visibility == GPUWARD_VISIBLE || *view->ambiguity != '\0');
    REQUIRE(device->ordinal >= -1 && device->ordinal <= 2 * std::ssize(input) + 2);
  }
  return view->visible_count > 0;
}

/// The frames as they are written again, and whether the stream broke.
template <auto Next>
std::pair<std::string, bool> Reframed(std::string_view stream, std::size_t step) {
  FrameReader reader;
  std::string frames;
  for (std::size_t at = 0; at < stream.size(); at += step) {
    reader.Feed(stream.substr(at, step));
    while (const auto message = (reader.*Next)()) frames += EncodeFrame(*message);
  }
  return {frames, reader.Broken()};
}

template <auto Next>
bool ProbeStream(std::string_view input) {
  const auto whole = Reframed<Next>(input, input.size());
  REQUIRE(Reframed<Next>(input, 61) == whole);
  const std::string& frames = whole.first;
  REQUIRE(Reframed<Next>(frames, frames.size()) == std::pair(frames, false));
  return !frames.empty();
}

bool StoredRecords(std::string_view input) {
  const Node node{"gpu01"};
  const auto event = RecordIn<Event>(input);
  if (event) REQUIRE(IsJson(api::EventJson(node, *event)));
  const auto records = RecordIn<UsageReply>(input);
  if (records) {
    REQUIRE(IsJson(api::StatsJson(node, records->summary)));
    REQUIRE(IsJson(api::JobsJson(node, records->jobs)));
  }
  const auto history = DecodeHistoryReply(input);
  if (history) {
    REQUIRE(IsJson(api::HistoryJson(node, {history->start, history->end}, history->resolution,
                                    history->series, kStatisticMetrics)));
  }
  return std::ranges::max({event.has_value(), records.has_value(), history.has_value(),
                           RecordIn<Job>(input).has_value(), RecordIn<Usage>(input).has_value(),
                           RecordIn<NodeHealthRecord>(input).has_value()});
}

bool LinkMessages(std::string_view input) {
  const auto up = MessageIn<FromNode>(input);
  for (const Receipt& receipt : up.value_or(FromNode()).receipts)
    REQUIRE(IsJson(api::ReceiptJson(receipt)));
  if (up && up->report) {
    const NodeSummary merged = AddLostGpus(SummarizeNode(SampleNode()), *up->report);
    REQUIRE(merged.gpus.size() >= up->report->gpus.size());
    REQUIRE(IsJson(api::NodeJson({.name = "gpu01", .state = NodeState::kUp, .summary = merged})));
  }
  return MessageIn<FromServer>(input) || up;
}

template <typename... Messages>
bool AnyMessage(std::string_view input) {
  return std::ranges::max({MessageIn<Messages>(input).has_value()...});
}

bool KubeMessages(std::string_view input) {
  const auto write = [](const auto& message) { return Encode(message); };
  const bool roll = RoundTrip(input, DecodeGpuInventory, write).has_value();
  return RoundTrip(input, DecodePodClaims, write) || roll;
}

std::vector<std::string> SnapshotSeeds() {
  std::vector<std::string> seeds;
  for (const Gpu& gpu : SampleNode().gpus) {
    Node node = SampleNode();
    node.gpus = {gpu};
    seeds.push_back(Encode(node));
  }
  return seeds;
}

std::vector<std::string> RecordSeeds() {
  const Gpu& gpu = SampleNode().gpus[1];
  Usage usage{.seconds = 2, .last = WallTime(2s)};
  usage.metrics[0] = {2, 0, 0.5, 1};
  usage.totals.Add(UsageTotal::kEnergy, 100);
  const HealthReason reason{"xid_79", "a", "b"};
  const Event event{.id = 1, .reason = reason, .xid = 79, .process = gpu.sample.processes[0]};
  const UsageSummary summary{{},      usage.last, 2,   {{.gpu_uuid = "GPU-a", .usage = usage}},
                             {event}, 1,          {{}}};
  const Job job{.kind = JobKind::kSlurm, .id = "42", .devices = {"GPU-a"}, .summary = summary};
  const GpuHealthRecord record{
      {}, gpu.identity, {reason}, {{{reason, 1s}}, {{Metric::kEccDeferred, 1}}, {{79, 1}}}};
  return {Encode(usage), Encode(event), Encode(job), Encode(NodeHealthRecord{"boot", 1, {record}}),
          Encode(UsageReply{summary, {job}, {event}})};
}

}  // namespace

Targets SnapshotTargets() {
  const Gpu& gpu = SampleNode().gpus[1];
  const NodeSummary summary = SummarizeNode(SampleNode());
  const Instruction instruction{Action::kPowerLimit, "300W", 300, 300};
  const Command command{.id = "a", .gpus = "0", .instructions = {instruction}};
  const ChangeRecord change{.index = 0, .action = Action::kMigProfiles, .profiles = {{"1g.10gb"}}};
  const Receipt receipt{
      "gpu01", command, Outcome::kFailed, Error{ErrorCode::kFailed, "no"}, {change}};
  const ProbeReport report{
      SampleNode().drivers[0],
      2,
      {{0, gpu.identity, gpu.sample}, {.fault = GpuFault{FaultKind::kLost, "gone"}}},
      {1},
      {{"GPU-a", {"GPU-b"}}},
      {{79}}};
  const std::string junk = "\x0c\0\0\0not a message"s;
  return {
      {"snapshot", NodeSnapshot, SnapshotSeeds(), {junk}},
      {"snapshot_documents", NodeDocuments, SnapshotSeeds(), {junk}},
      {"snapshot_library", BothReaders, SnapshotSeeds(), {junk}},
      {"visible_devices",
       VisibleDevices,
       {"0,1:0,nvidia.com/gpu=all\n1,0\nPCI_BUS_ID\n0\n-\n0.1\nCOMPOSITE\n1",
        "-\nMIG-GPU-11111111/2/0,GPU-0111, MIG-aaaa\n-\n-\nGPU-21\n1\n-\n-\n42"},
       {"none\n\n-\n9\n-\n9"}},
      {"probe_requests",
       ProbeStream<&FrameReader::NextRequest>,
       {EncodeFrame(ProbeRequest{{0}, {1, 2}, {1, 2}}) +
        EncodeFrame(ProbeRequest{.sample_between_rounds = {1}, .read_slow_values = {1}})},
       {junk}},
      {"probe_reports", ProbeStream<&FrameReader::NextReport>, {EncodeFrame(report)}, {junk}},
      {"records", StoredRecords, RecordSeeds(), {junk}},
      {"link_messages",
       LinkMessages,
       {ToBytes(FromNode{1s, summary, "a", {receipt}, NodeQueryResult{1, 200, "{}"}}),
        ToBytes(FromServer{ServerWelcome{1s, 1s, {summary.gpus[0]}},
                           DispatchedCommand{command},
                           NodeQuery{},
                           {"a"}})},
       {junk}},
      {"fleet_records",
       AnyMessage<ControlRequest, ControlReply, Receipt, Token, Enrolment, NodeSpec, NodeStatus,
                  ReplicaMessage, ApiReply>,
       {ToBytes(ControlRequest{gpu.identity, instruction}),
        ToBytes(ControlReply{.setting = {.linked_gpus = {"a"}}}), ToBytes(receipt),
        ToBytes(NodeSpec{.drain_reason = "a", .declared = NodeDeclaration{"a", 1, 1, {"b"}}}),
        ToBytes(NodeStatus{.summary = summary}), ToBytes(ReplicaMessage{.command = command}),
        ToBytes(ApiReply{{}, {{"gpu01"}}, {{"ops"}}, "a", Enrolment{}})},
       {junk}},
      {"kube_messages",
       KubeMessages,
       {Encode(GpuInventory{{gpu}, "/"}), Encode(PodClaims{.claims = {{"GPU-a", gpu.claims[0]}}})},
       {junk}},
  };
}

}  // namespace gpuward::fuzz
