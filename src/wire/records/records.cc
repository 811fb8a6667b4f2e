#include "wire/records/records.h"

#include <utility>

#include "records_generated.h"
#include "wire/snapshot/parts.h"

namespace gpuward::wire {
namespace {

Offset<fb::Usage> PackRecord(Builder& b, const Usage& usage) {
  std::vector<Offset<fb::Statistic>> metrics;
  for (const Metric metric : kSummarised) {
    const Statistic& s = usage[metric];
    if (s.seconds == 0 && s.missing == Missing::kNotSupported) continue;
    metrics.push_back(fb::CreateStatistic(b, std::to_underlying(metric), s.seconds, s.min, s.mean,
                                          s.max, UnixNanoseconds(s.max_at),
                                          s.seconds == 0 ? Code(s.missing) : 0));
  }
  const Totals& totals = usage.totals;
  return fb::CreateUsage(b, usage.seconds, UnixNanoseconds(usage.first),
                         UnixNanoseconds(usage.last), b.CreateVector(metrics),
                         totals[Total::kEnergy], totals[Total::kIdle], totals[Total::kThrottled],
                         totals[Total::kPowerThrottled], totals[Total::kThermalThrottled]);
}

Usage UnpackRecord(const fb::Usage& table) {
  Usage usage{table.seconds(), FromUnix(table.first_unix_ns()), FromUnix(table.last_unix_ns())};
  usage.metrics.fill({.missing = Missing::kNotSupported});
  for (unsigned i = 0; table.metrics() && i < table.metrics()->size(); ++i) {
    const fb::Statistic& s = *table.metrics()->Get(i);
    const std::size_t place = PlaceOf(static_cast<Metric>(s.metric()));
    if (place == kSummarised.size()) continue;
    usage.metrics[place] = {s.seconds(),
                            s.min(),
                            s.mean(),
                            s.max(),
                            FromUnix(s.max_at_unix_ns()),
                            FromCode(s.missing(), Missing::kError)};
  }
  for (const auto& [total, amount] :
       {std::pair(Total::kEnergy, table.energy_joules()),
        {Total::kIdle, table.idle_seconds()},
        {Total::kThrottled, table.throttled_seconds()},
        {Total::kPowerThrottled, table.power_throttled_seconds()},
        {Total::kThermalThrottled, table.thermal_throttled_seconds()}}) {
    if (amount) usage.totals.Add(total, *amount);
  }
  return usage;
}

Offset<fb::Event> PackRecord(Builder& b, const Event& event) {
  return fb::CreateEvent(b, event.id, Code(event.kind), Pack(b, event.reason), Code(event.cause),
                         event.index, Pack(b, event.uuid), Pack(b, event.partition_uuid),
                         Code(event.health), event.xid, event.process ? Pack(b, *event.process) : 0,
                         Pack(b, event.detail), event.process_withheld);
}

Event UnpackRecord(const fb::Event& table) {
  return {table.id(),
          FromCode(table.kind(), EventKind::kRaised),
          Unpack(table.reason()),
          FromCode(table.cause(), Cause::kUnknown),
          table.index(),
          Unpack(table.uuid()),
          Unpack(table.partition_uuid()),
          FromCode(table.health(), Health::kFailed),
          table.xid(),
          table.process() ? std::optional(Unpack(table.process())) : std::nullopt,
          Unpack(table.detail()),
          table.process_withheld()};
}

Offset<fb::Summary> PackRecord(Builder& b, const UsageSummary& summary) {
  const auto accounts = PackEach(b, summary.accounts, [&](const UsageAccount& a) {
    return fb::CreateAccount(b, Pack(b, a.gpu_uuid), Pack(b, a.partition_uuid), a.index,
                             Pack(b, a.name), Pack(b, a.profile), a.size, PackRecord(b, a.usage),
                             a.by_process, a.shared_seconds, a.split_methods, a.gpu_instance,
                             Pack(b, a.serial));
  });
  const auto faults = PackEach(b, summary.faults, [&](const Event& e) { return PackRecord(b, e); });
  const auto gaps = PackEach(b, summary.gaps, [&](const Gap& gap) {
    return fb::CreateGap(b, UnixNanoseconds(gap.start), UnixNanoseconds(gap.end), Code(gap.cause));
  });
  return fb::CreateSummary(b, UnixNanoseconds(summary.start), UnixNanoseconds(summary.end),
                           summary.seconds, accounts, faults, summary.fault_count, gaps);
}

UsageSummary UnpackSummary(const fb::Summary* table) {
  if (!table) return {};
  const auto account = [](const fb::Account& a) {
    return UsageAccount{Unpack(a.gpu_uuid()),
                        Unpack(a.partition_uuid()),
                        a.index(),
                        Unpack(a.name()),
                        Unpack(a.profile()),
                        a.size(),
                        a.usage() ? UnpackRecord(*a.usage()) : Usage(),
                        a.by_process(),
                        a.shared_seconds(),
                        a.divisions(),
                        a.gpu_instance(),
                        Unpack(a.serial())};
  };
  const auto gap = [](const fb::Gap& g) {
    return Gap{FromUnix(g.start_unix_ns()), FromUnix(g.end_unix_ns()),
               FromCode(g.cause(), GapCause::kNoReadings)};
  };
  return {FromUnix(table->start_unix_ns()),
          FromUnix(table->end_unix_ns()),
          table->seconds(),
          UnpackEach(table->accounts(), account),
          UnpackEach(table->faults(), [](const fb::Event& e) { return UnpackRecord(e); }),
          table->fault_count(),
          UnpackEach(table->gaps(), gap)};
}

Offset<fb::Job> PackRecord(Builder& b, const Job& job) {
  return fb::CreateJob(b, job.serial, Code(job.kind), Pack(b, job.id), job.run, Pack(b, job.name),
                       Pack(b, job.alias), job.uid, Pack(b, job.user), Code(job.state),
                       PackAll(b, job.devices), Pack(b, job.boot_id), job.started_at.count(),
                       PackRecord(b, job.summary), PackAll(b, job.leftovers), job.has_cgroup);
}

Job UnpackRecord(const fb::Job& table) {
  return {table.serial(),
          FromCode(table.kind(), JobKind::kManual),
          Unpack(table.id()),
          table.run(),
          Unpack(table.name()),
          Unpack(table.alias()),
          table.uid(),
          Unpack(table.user()),
          FromCode(table.state(), JobState::kStopped),
          UnpackAll(table.devices()),
          Unpack(table.boot_id()),
          Elapsed(table.started_at_ns()),
          UnpackSummary(table.summary()),
          UnpackAll(table.leftovers()),
          table.has_cgroup()};
}

Offset<fb::GpuRecord> PackGpuRecord(Builder& b, const GpuRecord& gpu) {
  const auto held_findings = PackEach(b, gpu.boot.held_findings, [&](const HeldFinding& mark) {
    return fb::CreateMark(b, Pack(b, mark.reason),
                          mark.passes_at.transform([](auto time) { return time.count(); }));
  });
  std::vector<Offset<fb::Count>> counts;
  counts.reserve(gpu.boot.counts.size());
  for (const auto& [metric, count] : gpu.boot.counts)
    counts.push_back(fb::CreateCount(b, std::to_underlying(metric), count));
  return fb::CreateGpuRecord(b, Code(gpu.vendor), Pack(b, gpu.identity), PackAll(b, gpu.announced),
                             held_findings, b.CreateVector(counts), PackAll(b, gpu.boot.xids),
                             gpu.boot.last_xid, gpu.boot.energy_joules, Pack(b, gpu.serial));
}

GpuRecord UnpackGpuRecord(const fb::GpuRecord& table) {
  const auto held_findings = UnpackEach(table.marks(), [](const fb::Mark& mark) {
    return HeldFinding{Unpack(mark.reason()), mark.passes_at_ns().transform(Elapsed)};
  });
  const auto counts = UnpackEach(table.counts(), [](const fb::Count& count) {
    return std::pair(static_cast<Metric>(count.metric()), count.count());
  });
  return {FromCode(table.vendor(), Vendor{}),
          Unpack(table.identity()),
          UnpackAll(table.announced()),
          {held_findings,
           {counts.begin(), counts.end()},
           UnpackAll(table.xids()),
           table.last_xid(),
           table.energy_joules()},
          Unpack(table.serial())};
}

Offset<fb::HealthRecord> PackRecord(Builder& b, const HealthRecord& record) {
  const auto pack = [&](const GpuRecord& gpu) { return PackGpuRecord(b, gpu); };
  return fb::CreateHealthRecord(b, Pack(b, record.boot_id), record.kernel_sequence,
                                PackEach(b, record.gpus, pack), PackEach(b, record.removed, pack));
}

HealthRecord UnpackRecord(const fb::HealthRecord& table) {
  return {Unpack(table.boot_id()), table.kernel_sequence(),
          UnpackEach(table.gpus(), UnpackGpuRecord), UnpackEach(table.removed(), UnpackGpuRecord)};
}

Offset<fb::LastRounds> PackRecord(Builder& b, const LastRounds& rounds) {
  const auto gpus = PackEach(b, rounds.gpus, [&](const LastRound& round) {
    std::vector<std::string> partitions;
    for (const auto& [uuid, bytes] : round.memory_used_bytes) {
      if (!uuid.empty()) partitions.push_back(uuid);
    }
    return fb::CreateLastRound(b, Pack(b, round.gpu_uuid), round.read_at.count(),
                               round.energy_joules, PackAll(b, round.processes),
                               PackAll(b, partitions));
  });
  return fb::CreateLastRounds(b, Pack(b, rounds.boot_id), gpus);
}

// The memory in use is not stored, because the slice that follows is a gap, which has none.
LastRounds UnpackRecord(const fb::LastRounds& table) {
  return {Unpack(table.boot_id()), UnpackEach(table.gpus(), [](const fb::LastRound& gpu) {
            LastRound round{Unpack(gpu.gpu_uuid()), Elapsed(gpu.read_at_ns()), gpu.energy_joules(),
                            UnpackAll(gpu.processes())};
            for (const std::string& uuid : UnpackAll(gpu.partition_uuids()))
              round.memory_used_bytes[uuid] = std::nullopt;
            return round;
          })};
}

Offset<fb::Records> PackRecord(Builder& b, const UsageReply& records) {
  const auto pack = [&](const auto& record) { return PackRecord(b, record); };
  return fb::CreateRecords(b, pack(records.summary), PackEach(b, records.jobs, pack),
                           PackEach(b, records.events, pack), Pack(b, records.warning));
}

UsageReply UnpackRecord(const fb::Records& table) {
  const auto unpack = [](const auto& record) { return UnpackRecord(record); };
  return {UnpackSummary(table.summary()), UnpackEach(table.jobs(), unpack),
          UnpackEach(table.events(), unpack), Unpack(table.warning())};
}

/// The verifier counts tables but not strings, so jobs that all share one long list of devices
/// would hold it for minutes. Lists that are not shared fit into the bytes together.
bool DevicesFit(std::span<const std::uint8_t> bytes) {
  using flatbuffers::Table;
  using List = flatbuffers::Vector<Offset<Table>>;
  constexpr std::size_t kEntry = sizeof(flatbuffers::uoffset_t);
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  bool sound = verifier.VerifyOffset(0) != 0;
  const auto list_in = [&](const Table* table, flatbuffers::voffset_t field) {
    sound = sound && table->VerifyTableStart(verifier) && table->VerifyOffset(verifier, field) &&
            verifier.EndTable() && verifier.VerifyVector(table->GetPointer<const List*>(field));
    return sound ? table->GetPointer<const List*>(field) : nullptr;
  };
  if (!sound) return false;
  const List* jobs = list_in(flatbuffers::GetRoot<Table>(bytes.data()), fb::Records::VT_JOBS);
  std::size_t taken = 0;
  for (unsigned i = 0; sound && jobs && i < jobs->size(); ++i) {
    if (const List* devices = list_in(jobs->Get(i), fb::Job::VT_DEVICES))
      taken += devices->size() * kEntry;
  }
  return sound && taken <= bytes.size();
}

template <typename Record>
std::string Encoded(const Record& record) {
  Builder builder;
  builder.Finish(PackRecord(builder, record));
  return BytesOf(builder);
}

template <typename Table>
Table TableAt(Offset<Table>);

}  // namespace

std::string Encode(const Usage& usage) { return Encoded(usage); }
std::string Encode(const Event& event) { return Encoded(event); }
std::string Encode(const Job& job) { return Encoded(job); }
std::string Encode(const HealthRecord& record) { return Encoded(record); }
std::string Encode(const LastRounds& rounds) { return Encoded(rounds); }
std::string Encode(const UsageReply& records) { return Encoded(records); }

template <typename Record>
std::optional<Record> DecodeRecord(std::string_view bytes) {
  using Table = decltype(TableAt(PackRecord(std::declval<Builder&>(), Record())));
  return UnpackRoot<Table>(
      bytes, nullptr, [](const Table& table) { return UnpackRecord(table); },
      std::same_as<Record, UsageReply> ? DevicesFit : nullptr);
}

template std::optional<Usage> DecodeRecord(std::string_view);
template std::optional<Event> DecodeRecord(std::string_view);
template std::optional<Job> DecodeRecord(std::string_view);
template std::optional<HealthRecord> DecodeRecord(std::string_view);
template std::optional<LastRounds> DecodeRecord(std::string_view);
template std::optional<UsageReply> DecodeRecord(std::string_view);

}  // namespace gpuward::wire
