#include "agent/health/monitor.h"

#include <algorithm>

#include "agent/diag/findings.h"
#include "agent/health/finding_events.h"
#include "agent/health/peers/peer_checks.h"
#include "agent/health/repeat_offenders.h"
#include "model/allocation.h"
#include "model/leading_xid.h"
#include "model/peers.h"
#include "model/repair.h"

namespace gpuward::agent {
namespace {

constexpr double kMinWatts = 5;

const std::string& UuidOf(const GpuHealthRecord& record) { return record.identity.uuid; }

/// Whether a fault hides the GPU, so that the absence of its other findings proves nothing.
bool IsHiddenByFault(const Gpu& gpu) {
  return gpu.health >= Health::kUnresponsive || (gpu.health == Health::kFailed && !IsUp(gpu));
}

/// Returns the reason for a finding that has ended without a reset, a reboot or a command.
std::string_view HowItEndedByItself(const HealthReason& finding) {
  if (finding.code == kInRepairCode) return "the repair has ended";
  if (finding.code == kNotRepairedCode) return "the earlier repair no longer holds the GPU back";
  return finding.severity >= Health::kUnresponsive ? "the GPU answers again"
                                                   : "the checks no longer find it";
}

}  // namespace

HealthMonitor::HealthMonitor(NodeHealthRecord stored, const std::string& boot_id,
                             std::vector<std::string> in_history)
    : record_(std::move(stored)), in_history_(std::move(in_history)) {
  if (std::exchange(record_.boot_id, boot_id) == boot_id) return;
  record_.kernel_sequence.reset();
  for (GpuHealthRecord& gpu : record_.gpus) {
    gpu.boot = {};
    how_cleared_[gpu.identity.uuid] = "the node has rebooted";
  }
  ClearNode("the node has rebooted");
}

void HealthMonitor::Clear(const std::string& uuid, const std::string& how) {
  reports_.NoteReset(uuid);
  for (GpuHealthRecord& gpu : record_.gpus) {
    if (gpu.identity.uuid == uuid) gpu.boot.held_findings.clear();
  }
  how_cleared_[uuid] = how;
  changed_ = true;
}

void HealthMonitor::Forget(const std::string& uuid, const std::string& how) {
  Clear(uuid, how);
  forgotten_.push_back(uuid);
}

void HealthMonitor::ClearNode(const std::string& how) {
  node_monitor_.Clear(record_.host, how);
  changed_ = true;
}

void HealthMonitor::AcceptPorts(const std::string& how) {
  node_monitor_.AcceptPorts(record_.host, how);
  changed_ = true;
}

bool HealthMonitor::AcceptLinks(const std::string& uuid, bool despite_peers,
                                const std::string& how) {
  const auto record = std::ranges::find(record_.gpus, uuid, UuidOf);
  if (record == record_.gpus.end() || !link_checks_.Accept(*record, despite_peers)) return false;
  how_cleared_[uuid] = how;
  changed_ = true;
  return true;
}

bool HealthMonitor::AwaitsLinks(const Node& node, const Gpu& gpu) const {
  const auto record = std::ranges::find(record_.gpus, gpu.identity.uuid, UuidOf);
  return record != record_.gpus.end() && link_checks_.AreSettling(node, gpu) &&
         gpu.sample.readings[Metric::kActiveLinks].value_or(0) < record->expected_links;
}

std::vector<std::string> HealthMonitor::GpusWithdrawnByRepairs() const {
  std::vector<std::string> uuids;
  for (const GpuHealthRecord& record : record_.gpus) {
    if (std::ranges::any_of(record.raised_findings, IsRepairFinding, &HealthReason::code))
      uuids.push_back(UuidOf(record));
  }
  return uuids;
}

bool HealthMonitor::AdvanceKernelSequence(std::uint64_t sequence) {
  if (record_.kernel_sequence >= sequence) return false;
  record_.kernel_sequence = sequence;
  return true;
}

std::vector<Event> HealthMonitor::Annotate(Node& node) {
  if (!first_round_at_) first_round_at_ = node.taken_at;
  annotated_at_ = node.time;
  std::vector<Event> events;
  link_checks_.Observe(node);
  for (const Gpu& gpu : node.gpus) checks_[gpu.identity.uuid].Pcie().Observe(gpu.sample.readings);
  const ErrorReports::Round round{node, policy_, events};
  reports_.ApplyToNode(round, record_.host);
  for (Gpu& gpu : node.gpus) AnnotateGpu(round, gpu);
  reports_.EndRound(node);
  changed_ = reports_.TakeChange() || changed_;

  std::erase_if(record_.gpus, [&](GpuHealthRecord& record) {
    const std::string& uuid = record.identity.uuid;
    const bool gone = uuid.starts_with(kUnidentifiedPrefix)
                          ? node.ready
                          : std::ranges::count(forgotten_, uuid) > 0;
    if (!gone || FindGpu(node.gpus, uuid)) return false;
    Gpu gpu{.identity = record.identity};
    AddChangeEvents(node, gpu, record, events);
    checks_.erase(uuid);
    NoteRemoved(record);
    return true;
  });
  forgotten_.clear();
  if (node_monitor_.Annotate(node, policy_.clear_after, record_.host, events)) changed_ = true;
  for (Event& event : events) {
    if (event.kind == EventKind::kCleared && event.detail.empty())
      event.detail = HowItEndedByItself(event.reason);
  }
  changed_ = changed_ || !events.empty();
  return events;
}

void HealthMonitor::AnnotateGpu(const ErrorReports::Round& round, Gpu& gpu) {
  const Node& node = round.node;
  std::vector<Event>& events = round.events;
  const std::size_t first_event = events.size();
  GpuHealthRecord& record = RecordOf(gpu);
  KeepSerial(gpu, record);
  GpuHealthRecord::ThisBoot& boot = record.boot;
  const auto reset_by = std::min(DetectReset(gpu, record), *first_round_at_);
  std::erase_if(boot.held_findings, [&](const HeldFinding& finding) {
    if (!finding.clears_at || *finding.clears_at > node.taken_at) return false;
    how_ended_[gpu.identity.uuid][finding.reason.code] = "it has not happened again";
    return true;
  });
  const std::string_view how_mended = reports_.ApplyToGpu(round, gpu, reset_by, record);
  if (!how_mended.empty()) how_cleared_.try_emplace(gpu.identity.uuid, how_mended);
  const auto counts = boot.counts;
  std::vector<const PcieChecks*> pcie_peers;
  for (const Gpu* peer : PeersOf(gpu, node.gpus))
    pcie_peers.push_back(&checks_[peer->identity.uuid].Pcie());
  checks_[gpu.identity.uuid].Run(gpu, policy_, node.taken_at, pcie_peers, record);
  changed_ = changed_ || counts != boot.counts;
  for (const HeldFinding& finding : boot.held_findings) AddReason(gpu, finding.reason);
  for (HealthReason& reason : DiagFindingsOf(record)) AddReason(gpu, std::move(reason));
  changed_ = link_checks_.RememberLinks(record) || changed_;
  for (HealthReason& reason : link_checks_.Findings(node, gpu, record))
    AddReason(gpu, std::move(reason));
  const CardFaults& elsewhere = faults_elsewhere_[gpu.identity.uuid];
  changed_ = TrackFatalFaults(node, gpu, record, record_, elsewhere) || changed_;
  // This finding comes last, so that a fault of the same severity stays the GPU's first reason.
  if (const auto found = repair_findings_.find(gpu.identity.uuid); found != repair_findings_.end())
    AddReason(gpu, found->second);

  gpu.xids = boot.xids;
  boot.last_xid = LeadingXid(gpu, boot.last_xid);
  Reading& last_xid = gpu.sample.readings[Metric::kLastXid];
  if (boot.last_xid != 0 && IsUp(gpu) && !IsAbsent(last_xid, Missing::kDisabled))
    last_xid = boot.last_xid;
  UpdateAllocation(gpu);
  AddChangeEvents(node, gpu, record, events);
  for (Event& event : std::span(events).subspan(first_event)) event.health = gpu.health;
}

bool HealthMonitor::OnDiagReport(const DiagReport& before, const DiagReport& after,
                                 const Node& node) {
  bool has_changed = false;
  for (const Gpu& gpu : node.gpus) {
    GpuHealthRecord& record = RecordOf(gpu);
    const std::vector<HealthReason> findings = record.diag_findings;
    const std::optional<WallTime> tested_at = record.tested_at;
    UpdateDiagFindings(before, after, gpu, node.time, record);
    if (record.diag_findings.size() < findings.size())
      how_cleared_[gpu.identity.uuid] = "the test has passed in diagnostic run " + after.id;
    has_changed = has_changed || record.diag_findings != findings || record.tested_at != tested_at;
  }
  changed_ = changed_ || has_changed;
  return has_changed;
}

bool HealthMonitor::WasTested(const Gpu& gpu) const {
  const auto record = std::ranges::find(record_.gpus, gpu.identity.uuid, UuidOf);
  return record != record_.gpus.end() && record->tested_at;
}

void HealthMonitor::ClearLastingFindings(const std::string& uuid) {
  const auto record = std::ranges::find(record_.gpus, uuid, UuidOf);
  if (record == record_.gpus.end()) return;
  GiveNewStart(*record, faults_elsewhere_[uuid], annotated_at_);
  record->diag_findings.clear();
  changed_ = true;
}

void HealthMonitor::SetFaultsElsewhere(const std::string& uuid, CardFaults faults) {
  faults_elsewhere_[uuid] = std::move(faults);
}

void HealthMonitor::OnReceipt(const Receipt& receipt) {
  changed_ = RecordCommandedSettings(receipt, record_.gpus) || changed_;
}

void HealthMonitor::SetAcceptedAddresses(const std::vector<std::string>& addresses) {
  changed_ = std::exchange(record_.accepted_addresses, addresses) != addresses || changed_;
}

std::vector<Gpu> HealthMonitor::ExpectedGpus() const {
  std::vector<Gpu> gpus;
  gpus.reserve(record_.gpus.size());
  for (const GpuHealthRecord& gpu : record_.gpus)
    gpus.push_back({.vendor = gpu.vendor, .identity = gpu.identity});
  return gpus;
}

GpuHealthRecord& HealthMonitor::RecordOf(const Gpu& gpu) {
  const auto known = std::ranges::find(record_.gpus, gpu.identity.uuid, UuidOf);
  const bool is_new = known == record_.gpus.end();
  GpuHealthRecord& record = is_new ? record_.gpus.emplace_back(gpu.vendor) : *known;
  if (is_new) {
    const auto removed = std::ranges::find(record_.removed, gpu.identity.uuid, UuidOf);
    if (removed != record_.removed.end()) {
      record.fatal_faults = std::move(removed->fatal_faults);
      record.ongoing_faults = std::move(removed->ongoing_faults);
      record.diag_findings = std::move(removed->diag_findings);
      record.tested_at = removed->tested_at;
      record.new_start_at = removed->new_start_at;
      record.serial = std::move(removed->serial);
      record_.removed.erase(removed);
    }
  }
  if (record.identity != gpu.identity) {
    record.identity = gpu.identity;
    changed_ = true;
  }
  return record;
}

std::vector<Gpu> HealthMonitor::AbsentGpus(const Node& node) const {
  std::vector<Gpu> absent;
  for (const std::vector<GpuHealthRecord>* records : {&record_.gpus, &record_.removed}) {
    for (const GpuHealthRecord& record : *records) {
      if (FindGpu(node.gpus, UuidOf(record))) continue;
      absent.push_back({.vendor = record.vendor,
                        .identity = record.identity,
                        .sample = {.attributes = {{"serial", record.serial}}}});
    }
  }
  for (const std::string& uuid : in_history_) {
    if (!uuid.starts_with(kUnidentifiedPrefix) && !FindGpu(node.gpus, uuid) &&
        !FindGpu(absent, uuid))
      absent.push_back({.identity = {uuid}});
  }
  return absent;
}

void HealthMonitor::KeepSerial(Gpu& gpu, GpuHealthRecord& record) {
  const std::string_view serial = AttributeOf(gpu, "serial");
  if (!serial.empty() && serial != record.serial) {
    // Another card has the UUID now, as happens when the UUID is made from the slot.
    if (!record.serial.empty()) {
      record.fatal_faults.clear();
      record.ongoing_faults.clear();
      record.new_start_at.reset();
      faults_elsewhere_.erase(gpu.identity.uuid);
    }
    record.serial = serial;
    changed_ = true;
  } else if (serial.empty() && !record.serial.empty() && !IsUp(gpu)) {
    gpu.sample.attributes.push_back({"serial", record.serial});
  }
}

void HealthMonitor::NoteRemoved(const GpuHealthRecord& record) {
  if (UuidOf(record).starts_with(kUnidentifiedPrefix)) return;
  if (record_.removed.size() >= kMaxRemovedGpus) {
    in_history_.push_back(UuidOf(record_.removed.front()));
    record_.removed.erase(record_.removed.begin());
  }
  record_.removed.push_back({.vendor = record.vendor,
                             .identity = record.identity,
                             .serial = record.serial,
                             .fatal_faults = record.fatal_faults,
                             .ongoing_faults = record.ongoing_faults,
                             .diag_findings = record.diag_findings,
                             .tested_at = record.tested_at,
                             .new_start_at = record.new_start_at});
  changed_ = true;
}

std::chrono::nanoseconds HealthMonitor::DetectReset(const Gpu& gpu, GpuHealthRecord& record) {
  const double energy = gpu.sample.readings[Metric::kEnergy].value_or(0);
  if (!TraitsOf(gpu.vendor).energy_counter_shows_reset || energy == 0) return {};
  const bool restarted = energy < std::exchange(record.boot.energy_joules, energy) / 2;
  if (restarted) Clear(gpu.identity.uuid, "the GPU has been reset");
  // The energy divided by the power estimates how long ago the counter restarted. Unless a reset
  // has just been seen, only the minimum power is a safe assumption.
  const double watts =
      std::max(restarted ? gpu.sample.readings[Metric::kPower].value_or(0) : 0, kMinWatts);
  const std::chrono::duration<double> began =
      gpu.sample.read_at - std::chrono::duration<double>(energy / watts);
  return began.count() > 0 ? duration_cast<std::chrono::nanoseconds>(began)
                           : std::chrono::nanoseconds();
}

void HealthMonitor::AddChangeEvents(const Node& node, Gpu& gpu, GpuHealthRecord& record,
                                    std::vector<Event>& events) {
  const std::string& uuid = gpu.identity.uuid;
  const auto how = how_cleared_.extract(uuid);
  auto how_ended = how_ended_.extract(uuid);
  const std::vector<HealthReason> before = record.raised_findings;
  for (Event& event : ChangeEvents({&gpu.reasons, &gpu.notices}, record.raised_findings, node.time,
                                   how ? how.mapped() : "")) {
    const std::string& code = event.reason.code;
    const bool is_cleared = event.kind == EventKind::kCleared;
    if (is_cleared && how_ended && how_ended.mapped().contains(code))
      event.detail = how_ended.mapped().at(code);
    if (is_cleared && IsHiddenByFault(gpu)) {
      // A repair's finding is no fault, and must not outlast the repair.
      changed_ = changed_ || IsRepairFinding(code);
      if (IsRepairFinding(code)) continue;
      record.raised_findings.push_back(*std::ranges::find(before, code, &HealthReason::code));
      if (!event.detail.empty()) how_ended_[uuid][code] = event.detail;
      continue;
    }
    event.index = gpu.index;
    event.uuid = uuid;
    events.push_back(std::move(event));
  }
}

}  // namespace gpuward::agent
