// Checks the encoder's lists of fields against the .fbs files, with FlatBuffers' own parser.

#include <flatbuffers/idl.h>
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "wire/records/records.h"
#include "wire/snapshot/codec.h"

namespace gpuward::wire {
namespace {

using namespace std::chrono_literals;

/// Converts between JSON and buffers whose root is one table of the schemas.
class SchemaParser {
 public:
  explicit SchemaParser(const std::string& root) {
    std::array<const char*, 3> folders{GPUWARD_SCHEMAS "/snapshot", GPUWARD_SCHEMAS "/records"};
    const std::string source = "include \"records.fbs\"; root_type gpuward.fb." + root + ";";
    EXPECT_TRUE(parser_.Parse(source.c_str(), folders.data())) << parser_.error_;
    parser_.file_identifier_ = root == "Snapshot" ? "GPUW" : "";
    parser_.opts.output_default_scalars_in_json = true;
  }

  std::string ToBytes(const std::string& json) {
    EXPECT_TRUE(parser_.ParseJson(json.c_str())) << parser_.error_;
    return {reinterpret_cast<char*>(parser_.builder_.GetBufferPointer()),
            parser_.builder_.GetSize()};
  }

  std::string ToJson(const std::string& bytes) const {
    std::string json;
    EXPECT_TRUE(flatbuffers::GenerateText(parser_, bytes.data(), &json));
    return json;
  }

  /// Returns the names of the fields under the root that `json` does not mention.
  std::string FieldsMissingFrom(const std::string& json,
                                const flatbuffers::StructDef* table = nullptr) const {
    std::string missing;
    for (const auto* field : (table ? table : parser_.root_struct_def_)->fields.vec) {
      if (!json.contains(field->name + ":")) missing += field->name + " ";
      if (const auto* child = field->value.type.struct_def)
        missing += FieldsMissingFrom(json, child);
    }
    return missing;
  }

 private:
  flatbuffers::Parser parser_;
};

/// Expects that `value` and `json`, which has to set every field, stand for the same buffer.
template <typename T, typename Decoder>
void ExpectSame(const std::string& root, const T& value, Decoder decode, const std::string& json) {
  SchemaParser parser(root);
  EXPECT_EQ(parser.FieldsMissingFrom(json), "");
  const std::string bytes = parser.ToBytes(json);
  EXPECT_EQ(parser.ToJson(Encode(value)), parser.ToJson(bytes));
  EXPECT_EQ(Encode(decode(bytes).value()), Encode(value));
}

// Within a table, no two fields of one type have the same value, so a swap cannot go unnoticed.
Process SomeProcess() {
  return {1,   2, "a", 3, 4,  "b", 5, "c", 6ns, {{OwnerKind::kPod, "d", "e", "f", "g", "h"}},
          7ns, 8, 6ns, 9, 10, 11};
}
std::string ProcessJson() {
  return R"({pid: 1, contexts: 2, partition_uuid: "a", memory_used_bytes: 3,
    utilization_ratio: 4, name: "b", uid: 5, user: "c", started_at_ns: 6, owners: [{kind: 2,
    id: "d", pod_namespace: "e", pod_name: "f", container_name: "g", container_id: "h"}],
    idle_since_ns: 7, cpu_cores: 8, worked_at_ns: 6, memory_busy_ratio: 9, encoder_ratio: 10,
    decoder_ratio: 11})";
}

HealthReason SomeReason() { return {"a", "b", "c", WallTime(1ns), Health::kOk}; }
std::string ReasonJson() {
  return R"({code: "a", message: "b", action: "c", since_unix_ns: 1, severity: 0})";
}

Identity SomeIdentity() { return {"a", "b", "c", "d", 1}; }
std::string IdentityJson() {
  return R"({uuid: "a", name: "b", pci_address: "c", pci_id: "d", minor_number: 1})";
}

NvidiaDetails SomeDetails() {
  Properties properties;
  properties[Property{0}] = 9;
  return {properties,
          {{1, 2, 3, 4}},
          {{1, 2, true}},
          {{1, 2, 3, 4, 5}},
          {1},
          {{PortCounter::kSentBytes, {2}, {3}}}};
}
std::string DetailsJson() {
  std::vector<int> missing(kEnumNames<Property>.size(), 1);
  missing[0] = 0;
  return fmt::format("{{properties: {{values: [9], missing: [{}]}},", fmt::join(missing, ",")) +
         R"(supported_clocks: [{memory: 1, highest: 2, step: 3, count: 4}],
    retired_pages: [{address: 1, unix_seconds: 2, uncorrected: true}],
    location_errors: [{location: 1, corrected_volatile: 2, corrected_aggregate: 3,
                       uncorrected_volatile: 4, uncorrected_aggregate: 5}],
    ports: [1], port_counts: [{counter: 1, ports: [2], values: [3]}]})";
}

TEST(SchemaFormat, ASnapshotHasTheFieldsOfItsSchema) {
  Readings readings;
  readings[Metric{0}] = 7;
  std::vector<int> missing(kMetricCount, 1);
  missing[0] = 0;
  const std::string readings_json =
      fmt::format("{{values: [7], missing: [{}]}}", fmt::join(missing, ","));
  const Sample sample{1ns,
                      ComputeMode::kProhibited,
                      readings,
                      {{"a", "b", 1, 2, readings, Allocation::kShared, 3, 4, {{"c", "d"}}}},
                      {SomeProcess()},
                      {{"e", "f"}},
                      {2, "g", {{true, "h", 2, 3, 4, 5, 6, 7}}, {{"i", PcieDistance::kBoard}}},
                      {{readings}},
                      {{EngineKind::kCopy, 2, 3, 4}},
                      {{{Metric{1}}, "j"}},
                      true,
                      {{1ns, "k", 2, {SomeProcess()}}},
                      3,
                      SomeDetails()};
  const Gpu gpu{Vendor{1},
                3,
                4,
                SomeIdentity(),
                sample,
                Health::kLost,
                {SomeReason()},
                Allocation::kExclusive,
                {{"n", "", ""}},
                {{1, 2}},
                {{{OwnerKind::kTorque, "a"}, "b", 1, 2}},
                {{1, 2ns, 3, "a", 4, 5}},
                {CheckState::kMade, CheckState::kAsleep}};
  const Node node{"a",
                  SnapshotOrigin::kOnDemand,
                  "b",
                  false,
                  WallTime(2ns),
                  "c",
                  3ns,
                  4ns,
                  {{Vendor{1}, DriverState::kAbsent, "a", "b", "c", "d"}},
                  {gpu},
                  ProcessVisibility::kNone,
                  {1, "a", "b", "c", {"d"}, "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", 2ns},
                  {SomeReason()},
                  {{"m", true}},
                  {CheckState::kNoReadings},
                  {true, "a", Scheduler::kSlurm, SchedulerState::kDrainedByOthers, "b", false, "c"},
                  {{"a", "b", 1, true, false, "c", Remedy::kReboot, RepairStep::kTesting,
                    WallTime(3ns), WallTime(4ns), "d", "e"}}};
  ExpectSame("Snapshot", node, Decode,
             R"({format_version: 1, node: "a", source: 1, simulation: "b", ready: false,
      time_unix_ns: 2, boot_id: "c", taken_at_ns: 3, max_age_ns: 4, processes_shown: 2,
      drivers: [{vendor: 1, state: 2, version: "a", message: "b", library_version: "c",
                 simulation: "d"}],
      agent: {pid: 1, version: "a", url: "b", fingerprint: "c", warnings: ["d"], config_file: "e",
              config_error: "f", nvml_library: "g", sysroot: "h", pid_namespace: "i",
              store_error: "j", kernel_log_error: "k", pci_scan_error: "l",
              cuda_library: "m", opencl_library: "n", diagnose_after_ns: 2},
      findings: [{code: "a", message: "b", action: "c", since_unix_ns: 1, severity: 0}],
      network_ports: [{name: "m", active: true}], checks: [2],
      drain: {by_operator: true, operator_reason: "a", scheduler: 1, state: 3,
              scheduler_reason: "b", has_jobs: false, problem: "c"},
      repairs: [{id: "a", uuid: "b", index: 1, automatic: true, skips_breaker: false, cause: "c",
                 remedy: 2, step: 5, started_unix_ns: 3, step_since_unix_ns: 4, message: "d",
                 action: "e"}],
      gpus: [{vendor: 1, index: 3, ordinal: 4, health: 4, allocation: 2, notices: [{code: "n"}],
        xids: [{code: 1, count: 2}], checks: [1, 3], identity: )" +
                 IdentityJson() + ", reasons: [" + ReasonJson() + R"(],
        claims: [{owner: {kind: 1, id: "a"}, partition_uuid: "b", memory_bytes: 1,
                  utilization_ratio: 2}],
        process_energy: [{pid: 1, started_at_ns: 2, uid: 3, partition_uuid: "a", joules: 4,
                          divisions: 5}],
        sample: {read_at_ns: 1, compute_mode: 3, numa_node: 2, cpus: "g", suspended: true,
          mean_utilization: 3, attributes: [{key: "e", value: "f"}],
          links: [{to_switch: true, remote_pci_address: "h", tile: 2, remote_tile: 3, lanes: 4,
                   sent_bytes: 5, tx_bytes_per_second: 6, port: 7}],
          paths: [{peer_uuid: "i", distance: 1}], notes: [{metrics: [1], text: "j"}],
          engines: [{kind: 1, instance: 2, tile: 3, utilization_ratio: 4}],
          partitions: [{uuid: "a", profile: "b", gpu_instance: 1, compute_instance: 2,
                        allocation: 1, render_minor: 3, gpu_slices: 4,
                        attributes: [{key: "c", value: "d"}], readings: )" +
                 readings_json + R"(}],
          glimpses: [{at_ns: 1, partition_uuid: "k", memory_used_bytes: 2, processes: [)" +
                 ProcessJson() + "]}], processes: [" + ProcessJson() +
                 "], tiles: [{readings: " + readings_json + "}], readings: " + readings_json +
                 ", nvidia: " + DetailsJson() + "}}]}");
}

TEST(SchemaFormat, AnAbsentFieldHasTheSchemasDefaultAndNotTheStructs) {
  const std::string bytes =
      SchemaParser("Snapshot")
          .ToBytes("{format_version: 1, drivers: [{}], gpus: [{reasons: [{}], claims: [{}]}]}");
  const Node node = Decode(bytes).value();
  EXPECT_EQ(node.drivers.at(0).state, DriverState::kOk);
  EXPECT_EQ(node.gpus.at(0).allocation, Allocation::kUnallocated);
  EXPECT_EQ(node.gpus.at(0).reasons.at(0).severity, Health::kWarning);
  EXPECT_EQ(node.gpus.at(0).claims.at(0).owner.kind, OwnerKind::kOther);
}

TEST(SchemaFormat, AUsageReplyHasTheFieldsOfItsSchema) {
  Usage usage{1, WallTime(2ns), WallTime(3ns)};
  usage.metrics.fill({.missing = Missing::kNotSupported});
  usage.metrics[0] = {1, 2, 3, 4, WallTime(5ns)};
  usage.metrics[1].missing = Missing::kDisabled;
  for (double amount = 4; const UsageTotal total : kAllValues<UsageTotal>)
    usage.totals.Add(total, amount++);
  const Event event{1,
                    EventKind::kXid,
                    SomeReason(),
                    FaultCause::kHardware,
                    2,
                    "a",
                    "b",
                    Health::kLost,
                    3,
                    SomeProcess(),
                    "c",
                    true,
                    "j",
                    4};
  const UsageSummary summary{
      WallTime(1ns),
      WallTime(2ns),
      3,
      {{"a", "b", 1, "c", "d", 2, usage, true, 3, 4, 5, "e", 6, 7, {1, {2}, {3}, {4}, {5}, {6}}}},
      {event},
      4,
      {{WallTime(1ns), WallTime(2ns), GapCause::kDetached}},
      false,
      {1, 2, 3, 4, 5},
      {{{DiagnosisCode::kStraggler,
         WallTime(2ns),
         WallTime(3ns),
         true,
         {{"a", 1, 2, "b", "p", 3}},
         "c",
         "d",
         4,
         WallTime(5ns),
         true}},
       1,
       2,
       {MissingEvidence::kSmActivity}}};
  const Job job{1,
                JobKind::kSlurm,
                "a",
                2,
                "b",
                "c",
                3,
                "d",
                JobState::kRequeued,
                {"e"},
                "f",
                4ns,
                {},
                {SomeProcess()},
                true,
                {"a", "b", "c", "d", "e", 1}};
  const std::string event_json = R"({id: 1, kind: 2, cause: 1, index: 2, uuid: "a",
      partition_uuid: "b", health: 4, xid: 3, detail: "c", process_withheld: true,
      job_id: "j", job_uid: 4, reason: )" +
                                 ReasonJson() + ", process: " + ProcessJson() + "}";
  const std::string metrics_json = fmt::format(
      "[{{metric: {}, seconds: 1, min: 2, mean: 3, max: 4, max_at_unix_ns: 5}},"
      " {{metric: {}, missing: 2}}]",
      std::to_underlying(kStatisticMetrics[0]), std::to_underlying(kStatisticMetrics[1]));
  ExpectSame("Records", UsageReply{summary, {job}, {event}, "w", WallTime(1ns)},
             DecodeRecord<UsageReply>,
             R"({warning: "w", as_of_unix_ns: 1,
      summary: {start_unix_ns: 1, end_unix_ns: 2, seconds: 3,
      fault_count: 4, gaps: [{start_unix_ns: 1, end_unix_ns: 2, cause: 2}],
      cpu: {seconds: 1, cpu_seconds: 2, limit_cores: 3, throttled_seconds: 4, io_wait_seconds: 5},
      diagnoses: {examined_seconds: 1, required_seconds: 2, missing: [1], found: [{code: 1,
        start_unix_ns: 2, end_unix_ns: 3, ongoing: true, evidence: "c", advice: "d", weight: 4,
        runs_out_at_unix_ns: 5, is_across_nodes: true,
        gpus: [{uuid: "a", index: 1, rank: 2, node: "b",
        partition_uuid: "p", gpu_instance: 3}]}]},
      accounts: [{gpu_uuid: "a", partition_uuid: "b", index: 1, name: "c", profile: "d", size: 2,
        by_process: true, shared_seconds: 3, divisions: 4, gpu_instance: 5, serial: "e",
        absent_seconds: 6, others_seconds: 7, timeline: {step_seconds: 1, seconds: [2],
          utilization: [3], sm_active: [4], power_watts: [5], peak_memory_bytes: [6]},
        usage: {seconds: 1, first_unix_ns: 2, last_unix_ns: 3, energy_joules: 4, idle_seconds: 5,
          throttled_seconds: 6, power_throttled_seconds: 7, thermal_throttled_seconds: 8,
          clock_lost_seconds: 9, stuck_seconds: 10,
          metrics: )" +
                 metrics_json + "}}], faults: [" + event_json + "]}, events: [" + event_json + R"(],
      jobs: [{serial: 1, kind: 1, id: "a", run: 2, name: "b", alias: "c", uid: 3, user: "d",
        state: 2, devices: ["e"], boot_id: "f", started_at_ns: 4, has_cgroup: true,
        summary: {cpu: {}, diagnoses: {}},
        labels: {cluster: "a", account: "b", partition: "c", pod_namespace: "d", workload: "e",
          restart_count: 1},
        leftovers: [)" +
                 ProcessJson() + "]}]}");
}

TEST(SchemaFormat, AHealthRecordHasTheFieldsOfItsSchema) {
  const GpuHealthRecord gpu{Vendor{1},
                            SomeIdentity(),
                            {SomeReason()},
                            {{{{"m", "", ""}, 1ns}}, {{Metric{2}, 3}}, {{4, 5}}, 6, 7},
                            "s",
                            8,
                            {{WallTime(9ns), "f"}},
                            true,
                            {{WallTime(10ns), "o"}},
                            {{"c", "d"}},
                            {{"t", "", ""}},
                            WallTime(11ns),
                            WallTime(12ns)};
  const HostHealthRecord host{{{"r", "", ""}}, {{{"h", "", ""}, 2ns}}, {{"p", "q"}}};
  ExpectSame("HealthRecord", NodeHealthRecord{"a", 1, {gpu}, {{.serial = "r"}}, host, {"e"}},
             DecodeRecord<NodeHealthRecord>,
             R"({boot_id: "a", kernel_sequence: 1, removed: [{identity: {}, serial: "r"}],
      accepted_addresses: ["e"],
      host: {announced: [{code: "r"}], marks: [{reason: {code: "h"}, passes_at_ns: 2}],
             expected_ports: [{name: "p", pci_address: "q"}]},
      gpus: [{vendor: 1, marks: [{reason: {code: "m"}, passes_at_ns: 1}], serial: "s", last_xid: 6,
        counts: [{metric: 2, count: 3}], xids: [{code: 4, count: 5}], energy_joules: 7,
        expected_links: 8, fatal_faults: [{time_unix_ns: 9, code: "f"}], accepted_fewer_links: true,
        ongoing_faults: [{time_unix_ns: 10, code: "o"}],
        commanded_settings: [{key: "c", value: "d"}], diag_findings: [{code: "t"}],
        tested_at_unix_ns: 11, new_start_at_unix_ns: 12, identity: )" +
                 IdentityJson() + ", announced: [" + ReasonJson() + "]}]}");
}

TEST(SchemaFormat, TheLastRoundsHaveTheFieldsOfTheirSchema) {
  ExpectSame("LastRounds", LastRounds{"a", {{"b", 1ns, 2, {SomeProcess()}, {{"", 3}, {"c", 4}}}}},
             DecodeRecord<LastRounds>,
             R"({boot_id: "a", gpus: [{gpu_uuid: "b", read_at_ns: 1, energy_joules: 2,
      partition_uuids: ["c"], processes: [)" +
                 ProcessJson() + "]}]}");
}

}  // namespace
}  // namespace gpuward::wire
