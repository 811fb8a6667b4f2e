// The encoding rules of snapshot.fbs and records.fbs, and the fields of the tables that snapshots,
// stored records and probe messages share. Internal to src/wire.
//
// Each list of fields follows its table in the .fbs file, and schema_format_test.cc checks that the
// two agree. To add a field, append it in both places.
#pragma once

#include <cmath>

#include "model/node.h"
#include "usage/job.h"
#include "wire/tables.h"

namespace gpuward::wire::tables {

/// The rules for tables that have an .fbs file. Code that is generated from that file follows the
/// same rules. A number that is zero and a text that is empty are left out, and an absent number is
/// read as zero.
struct SchemaFormat {
  static constexpr bool kFollowsSchema = true;
  static constexpr std::size_t MaxDecodedBytes(std::size_t size) { return 32 * size + (4 << 20); }

  /// Stands in for an enum value that a later release added. It is the most cautious known value.
  template <typename Enum>
  static constexpr Enum kFallback = std::get<Enum>(std::tuple{Allocation::kUnavailable,
                                                              FaultCause::kUnknown,
                                                              ComputeMode::kUnknown,
                                                              DriverState::kError,
                                                              EngineKind::kOther,
                                                              EventKind::kRaised,
                                                              GapCause::kNoReadings,
                                                              Health::kFailed,
                                                              JobKind::kManual,
                                                              JobState::kStopped,
                                                              Missing::kError,
                                                              OwnerKind::kOther,
                                                              PcieDistance::kUnknown,
                                                              PortCounter::kUnknown,
                                                              SnapshotOrigin::kAgent,
                                                              Vendor{},
                                                              ProcessVisibility::kNone,
                                                              CheckState::kUnknown,
                                                              DiagnosisCode::kWouldFitSmaller,
                                                              MissingEvidence::kCpuUse,
                                                              Scheduler::kNone,
                                                              SchedulerState::kUnknown,
                                                              Remedy::kNone,
                                                              RepairStep::kDraining});
};

/// The table `Readings`, which holds only the values that are present.
struct StoredReadings {
  std::optional<std::vector<double>> values;
  std::optional<std::vector<std::uint8_t>> missing;
};
template <>
inline constexpr std::tuple kFields<StoredReadings, SchemaFormat>{&StoredReadings::values,
                                                                  &StoredReadings::missing};

/// Stores a `Set` that has a reading for each of the first `kCount` values of `Id`.
template <typename Set, typename Id, std::size_t kCount>
struct ReadingsShape {
  using Stored = StoredReadings;

  static Stored ToStored(const Set& readings) {
    std::vector<double> values(kCount);
    std::vector<std::uint8_t> missing(kCount);
    std::size_t count = 0;
    for (std::size_t id = 0; id < kCount; ++id) {
      const Reading& reading = readings[static_cast<Id>(id)];
      if (reading) values[count++] = *reading;
      missing[id] = reading ? 0 : ToNumber(reading.error()) + 1;
    }
    values.resize(count);
    return {std::move(values), std::move(missing)};
  }

  static void FromStored(const Stored& stored, Set& readings) {
    if (!stored.values || !stored.missing) return;
    const std::size_t known = std::min(kCount, stored.missing->size());
    for (std::size_t id = 0, next = 0; id < known; ++id) {
      const std::uint8_t code = (*stored.missing)[id];
      const double value =
          code == 0 && next < stored.values->size() ? (*stored.values)[next++] : NAN;
      Missing reason{};
      FromNumber<SchemaFormat>(static_cast<std::uint8_t>(code - 1), reason);
      readings[static_cast<Id>(id)] = std::isfinite(value) ? value : Absent(reason);
    }
  }
};
template <>
struct StoredShape<Readings> : ReadingsShape<Readings, Metric, kMetricCount> {};
template <>
struct StoredShape<Properties> : ReadingsShape<Properties, Property, kEnumNames<Property>.size()> {
};

/// The table `Note`. Its metric IDs may include those of a later release.
struct StoredNote {
  std::vector<std::uint16_t> metrics;
  std::string text;
};
template <>
inline constexpr std::tuple kFields<StoredNote, SchemaFormat>{&StoredNote::metrics,
                                                              &StoredNote::text};

template <>
struct StoredShape<MetricNote> {
  using Stored = StoredNote;

  static Stored ToStored(const MetricNote& note) {
    Stored stored{{}, note.text};
    for (const Metric metric : note.metrics) stored.metrics.push_back(std::to_underlying(metric));
    return stored;
  }

  static void FromStored(const Stored& stored, MetricNote& note) {
    note.text = stored.text;
    for (const std::uint16_t id : stored.metrics) {
      if (id < kMetricCount) note.metrics.push_back(static_cast<Metric>(id));
    }
  }
};

template <>
inline constexpr std::tuple kFields<Attribute, SchemaFormat>{&Attribute::key, &Attribute::value};
template <>
inline constexpr std::tuple kFields<Owner, SchemaFormat>{
    &Owner::kind,           &Owner::id,          &Owner::pod_namespace, &Owner::pod_name,
    &Owner::container_name, &Owner::container_id};
template <>
inline constexpr std::tuple kFields<Process, SchemaFormat>{&Process::pid,
                                                           &Process::contexts,
                                                           &Process::partition_uuid,
                                                           &Process::memory_used_bytes,
                                                           &Process::utilization_ratio,
                                                           &Process::name,
                                                           &Process::uid,
                                                           &Process::user,
                                                           &Process::started_at,
                                                           &Process::owners,
                                                           &Process::idle_since,
                                                           &Process::cpu_cores,
                                                           &Process::worked_at,
                                                           &Process::memory_busy_ratio,
                                                           &Process::encoder_ratio,
                                                           &Process::decoder_ratio};
template <>
inline constexpr std::tuple kFields<MemorySample, SchemaFormat>{
    &MemorySample::at, &MemorySample::partition_uuid, &MemorySample::memory_used_bytes,
    &MemorySample::processes};
template <>
inline constexpr std::tuple kFields<Partition, SchemaFormat>{
    &Partition::uuid,         &Partition::profile,
    &Partition::gpu_instance, &Partition::compute_instance,
    &Partition::readings,     &Partition::allocation,
    &Partition::render_minor, &Partition::gpu_slices,
    &Partition::attributes};
template <>
inline constexpr std::tuple kFields<Link, SchemaFormat>{
    &Link::to_switch,  &Link::remote_pci_address,  &Link::tile, &Link::remote_tile, &Link::lanes,
    &Link::sent_bytes, &Link::tx_bytes_per_second, &Link::port};
template <>
inline constexpr std::tuple kFields<PciePath, SchemaFormat>{&PciePath::peer_uuid,
                                                            &PciePath::distance};
template <>
inline constexpr std::tuple kFields<Tile, SchemaFormat>{&Tile::readings};
template <>
inline constexpr std::tuple kFields<Engine, SchemaFormat>{
    &Engine::kind, &Engine::instance, &Engine::tile, &Engine::utilization_ratio};
template <>
inline constexpr std::tuple kFields<ClockRun, SchemaFormat>{&ClockRun::memory, &ClockRun::highest,
                                                            &ClockRun::step, &ClockRun::count};
template <>
inline constexpr std::tuple kFields<RetiredPage, SchemaFormat>{
    &RetiredPage::address, &RetiredPage::unix_seconds, &RetiredPage::uncorrected};
template <>
inline constexpr std::tuple kFields<LocationErrors, SchemaFormat>{
    &LocationErrors::location, &LocationErrors::corrected_volatile,
    &LocationErrors::corrected_aggregate, &LocationErrors::uncorrected_volatile,
    &LocationErrors::uncorrected_aggregate};
template <>
inline constexpr std::tuple kFields<PortCounts, SchemaFormat>{
    &PortCounts::counter, &PortCounts::ports, &PortCounts::values};
template <>
inline constexpr std::tuple kFields<NvidiaDetails, SchemaFormat>{
    &NvidiaDetails::properties,    &NvidiaDetails::supported_clocks,
    &NvidiaDetails::retired_pages, &NvidiaDetails::location_errors,
    &NvidiaDetails::ports,         &NvidiaDetails::port_counts};
template <>
inline constexpr std::tuple kFields<Sample, SchemaFormat>{
    &Sample::read_at,
    &Sample::compute_mode,
    &Sample::readings,
    &Sample::partitions,
    &Sample::processes,
    &Sample::attributes,
    Nested{&Sample::topology, &GpuTopology::numa_node},
    Nested{&Sample::topology, &GpuTopology::cpus},
    Nested{&Sample::topology, &GpuTopology::links},
    Nested{&Sample::topology, &GpuTopology::paths},
    &Sample::tiles,
    &Sample::engines,
    &Sample::notes,
    &Sample::suspended,
    &Sample::memory_samples,
    &Sample::mean_utilization,
    &Sample::nvidia};
template <>
inline constexpr std::tuple kFields<HealthReason, SchemaFormat>{
    &HealthReason::code, &HealthReason::message, &HealthReason::action, &HealthReason::since,
    WithDefault{&HealthReason::severity, [] { return Health::kWarning; }}};
template <>
inline constexpr std::tuple kFields<XidCount, SchemaFormat>{&XidCount::code, &XidCount::count};
template <>
inline constexpr std::tuple kFields<DriverStatus, SchemaFormat>{
    &DriverStatus::vendor,  &DriverStatus::state,           &DriverStatus::version,
    &DriverStatus::message, &DriverStatus::library_version, &DriverStatus::simulation};

}  // namespace gpuward::wire::tables
