#include "probe/nvidia/links.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "probe/nvidia/sensors.h"

namespace gpuward::probe::nvidia {
namespace {

using enum Metric;

struct ErrorField {
  Metric metric;
  Field field;
  PortCounter counter;
};

// A metric that has several rows is the sum of their fields.
constexpr auto kErrorFields = std::to_array<ErrorField>({
    {kLinkReceiveErrors, Field::kLinkReceiveErrors, PortCounter::kReceiveErrors},
    {kLinkBadPackets, Field::kLinkMalformedPackets, PortCounter::kMalformedPackets},
    {kLinkBadPackets, Field::kLinkBufferOverruns, PortCounter::kBufferOverruns},
    {kLinkBadPackets, Field::kLinkRemoteErrors, PortCounter::kRemoteErrors},
    {kLinkBadPackets, Field::kLinkGeneralErrors, PortCounter::kGeneralErrors},
    {kLinkSymbolErrors, Field::kLinkSymbolErrors, PortCounter::kSymbolErrors},
    {kLinkIntegrityErrors, Field::kLinkIntegrityErrors, PortCounter::kIntegrityErrors},
    {kLinkRecoveries, Field::kLinkRecoveries, PortCounter::kRecoveries},
    {kLinkFailedRecoveries, Field::kLinkFailedRecoveries, PortCounter::kFailedRecoveries},
    {kLinkBitErrorRatio, Field::kLinkBitErrorRatio, PortCounter::kBitErrorRatio},
});

constexpr auto kOlderErrorFields = std::to_array<ErrorField>({
    {kLinkReplayErrors, Field::kPortReplayErrors, PortCounter::kReplayErrors},
    {kLinkRecoveryErrors, Field::kPortRecoveryErrors, PortCounter::kRecoveryErrors},
    {kLinkCrcFlitErrors, Field::kPortCrcErrors, PortCounter::kCrcFlitErrors},
});

/// The largest exponent means that the link has had no errors.
Reading UnpackRatio(const Reading& packed) {
  if (!packed) return packed;
  const auto bits = static_cast<unsigned>(std::fmod(*packed, 0x10000));
  const unsigned exponent = bits & kRatioExponentMask;
  if (exponent == kRatioExponentMask) return 0;
  return (bits >> kRatioMantissaShift & kRatioMantissaMask) / std::pow(10.0, exponent);
}

Link DescribeLink(const NvmlLibrary& nvml, Device device, unsigned port) {
  constexpr unsigned kV100Switch = 0x1ac2;
  constexpr unsigned kA100Switch = 0x1af1;
  const auto type = nvml.DeviceGetNvLinkRemoteDeviceType.Get(device, port);
  if (type == LinkPeer::kSwitch) return {.to_switch = true};
  const auto remote = nvml.DeviceGetNvLinkRemotePciInfo_v2.Get(device, port);
  // Drivers before 470 do not report the type. They support V100 and A100, whose switch IDs are
  // known.
  const unsigned model = remote ? remote->pci_device_id >> 16 : 0;
  const bool to_switch = !type && (model == kV100Switch || model == kA100Switch);
  return {to_switch, remote && !to_switch ? AddressOf(*remote) : ""};
}

}  // namespace

void NvLinks::Read(const RoundPlan& round, Sample& sample) {
  if (!round.Enabled(Collector::kLinks))
    DetailsOf(sample).properties[Property::kLinkVersion] = Absent(Missing::kDisabled);
  if (!round.Due(kActiveLinks)) return;
  Readings& readings = sample.readings;
  PortStates states;
  if (readings.IsSet(kPartitioningEnabled)) {
    // MIG mode turns the links off, and hides their ports.
    ports_.clear();
    up_.clear();
    ports_are_known_ = false;
  } else if (!ports_are_known_) {
    states = FindPorts(true);
  } else if (has_state_field_ && round.slowest >= ReadPace::kEvery30Seconds) {
    // A port can appear only once its link is trained, and looking for one costs no extra call.
    states = FindPorts(false);
  } else {
    states = ReadStates(ports_, has_state_field_);
  }

  std::vector<Reading> ones;
  for (const auto& [port, is_up] : states) {
    ones.push_back(is_up);
    if (is_up == 1) up_.try_emplace(port);
    if (is_up == 0 || IsAbsent(is_up, Missing::kNotSupported)) up_.erase(port);
  }
  const Reading active = readings[kActiveLinks] = Combine(Combination::kSum, ones);
  readings[kLinkPorts] = active ? static_cast<double>(ports_.size()) : active;
  if (round.Due(kLinkSpeed)) readings[kLinkSpeed] = active ? ReadSpeed() : active;
  NvidiaDetails& details = DetailsOf(sample);
  details.ports.assign(ports_.begin(), ports_.end());
  std::ranges::sort(details.ports);
  if (ports_.empty()) details.port_counts.clear();
  ReadVersion(round, details.properties[Property::kLinkVersion]);
  ReadErrors(round, sample);
  ReadOlderErrors(round, sample);
  if (!has_older_error_fields_) counts_.ReadEarlyErrors(sample);
  counts_.ReadTraffic(round, sample);
  ReadFarEnds(round, sample.topology);
}

NvLinks::PortStates NvLinks::FindPorts(bool may_fall_back) {
  const auto has_answer = [](const PortStates& states) {
    return std::ranges::any_of(
        states, [](const auto& state) { return !IsAbsent(state.second, Missing::kNotSupported); });
  };
  std::vector<unsigned> all(kMaxLinks);
  std::iota(all.begin(), all.end(), 0U);
  PortStates states = ReadStates(all, true);
  has_state_field_ = true;
  if (may_fall_back && !has_answer(states)) {
    states = ReadStates(all, false);
    has_state_field_ = !has_answer(states);
  }
  // A port that is already known stays, so that it is seen when it comes up again.
  ports_are_known_ = true;
  for (const auto& [port, is_up] : states) {
    if (is_up && std::ranges::count(ports_, port) == 0) ports_.push_back(port);
    if (!is_up && is_up.error() != Missing::kNotSupported) ports_are_known_ = false;
  }
  return states;
}

NvLinks::PortStates NvLinks::ReadStates(const std::vector<unsigned>& ports, bool use_field) const {
  PortStates states;
  if (!use_field) {
    for (const unsigned port : ports) {
      const auto state = nvml_.DeviceGetNvLinkState.Get(device_, port);
      states[port] = Flag(state);
      // The driver rejects the numbers beyond its last link.
      if (state == std::unexpected(Return::kInvalidArgument) && port >= ports_.size()) break;
    }
    return states;
  }
  std::vector<FieldValue> fields;
  fields.reserve(ports.size());
  for (const unsigned port : ports) fields.push_back(RequestFor(Field::kLinkState, port));
  ReadFields(nvml_, device_, fields);
  // Every state but "inactive" is that of a trained link, which may be asleep.
  for (const FieldValue& field : fields) {
    const Reading state = ValueOf(field);
    states[field.scope] = state ? Reading(*state != kLinkInactive) : state;
  }
  return states;
}

// Older drivers have only the field that is common to all links, and newer GPUs may lack that one.
Reading NvLinks::ReadSpeed() const {
  if (up_.empty()) return std::unexpected(Missing::kNotSupported);
  std::array fields{RequestFor(Field::kLinkSpeed, up_.begin()->first),
                    RequestFor(Field::kCommonLinkSpeed, 0)};
  ReadFields(nvml_, device_, fields);
  const Reading own = ValueOf(fields[0]);
  const Reading megabytes = own.value_or(0) > 0 ? own : ValueOf(fields[1]);
  if (megabytes == 0) return std::unexpected(Missing::kNotSupported);
  return megabytes ? *megabytes * 1e6 : megabytes;
}

void NvLinks::ReadVersion(const RoundPlan& round, Reading& version) const {
  if (!version && !up_.empty() && round.slowest == ReadPace::kEveryMinute)
    version = Scaled(nvml_.DeviceGetNvLinkVersion.Get(device_, up_.begin()->first));
}

void NvLinks::ReadErrors(const RoundPlan& round, Sample& sample) {
  // One field shows whether the links are of NVLink 5, which spares older GPUs the whole batch.
  if (!has_error_fields_) {
    if (up_.empty() || !round.Due(kLinkReceiveErrors)) return;
    FieldValue trial = RequestFor(Field::kLinkReceiveErrors, up_.begin()->first);
    ReadFields(nvml_, device_, std::span(&trial, 1));
    has_error_fields_ = !IsAbsent(ValueOf(trial), Missing::kNotSupported);
    if (!has_error_fields_) return;
  }
  std::vector<FieldValue> fields;
  for (const ErrorField& row : kErrorFields) {
    for (const unsigned port : ports_) {
      // The counts of a link that is down still belong to the total, but its ratio is noise.
      const bool is_noise = row.metric == kLinkBitErrorRatio && !up_.contains(port);
      if (round.Due(row.metric) && !is_noise) fields.push_back(RequestFor(row.field, port));
    }
  }
  ReadFields(nvml_, device_, fields);
  std::map<Metric, std::vector<Reading>> parts;
  for (const auto& [metric, field, counter] : kErrorFields) {
    if (!round.Due(metric)) continue;
    ByPort counts = AnswersFor(field, fields);
    std::vector<Reading>& values = parts[metric];
    for (auto& [port, count] : counts) {
      if (metric == kLinkBitErrorRatio) count = UnpackRatio(count);
      values.push_back(count);
    }
    SetPortCounts(sample, counter, counts);
  }
  for (const auto& [metric, values] : parts) {
    sample.readings[metric] =
        Combine(metric == kLinkBitErrorRatio ? Combination::kMax : Combination::kSum, values);
  }
}

// On Hopper, the fields for the totals always answer 0, and only those for each port count.
void NvLinks::ReadOlderErrors(const RoundPlan& round, Sample& sample) {
  const std::pair links(ports_.size(), up_.size());
  if (!has_older_error_fields_ && links == refused_with_) return;
  std::vector<FieldValue> fields;
  for (const ErrorField& row : kOlderErrorFields) {
    for (const unsigned port : ports_) fields.push_back(RequestFor(row.field, port));
  }
  ReadFields(nvml_, device_, fields);
  bool is_refused = true;
  for (const auto& [metric, field, counter] : kOlderErrorFields) {
    const ByPort by_port = AnswersFor(field, fields);
    std::vector<Reading> counts;
    for (const auto& [port, count] : by_port) counts.push_back(count);
    const Reading total = Combine(Combination::kSum, counts);
    // Once the ports have answered, a fall back to 0 would make their next answer look like errors.
    has_older_error_fields_ = has_older_error_fields_ || total;
    if (!has_older_error_fields_ && IsAbsent(total, Missing::kNotSupported)) continue;
    is_refused = false;
    if (!round.Due(metric)) continue;
    sample.readings[metric] = total;
    SetPortCounts(sample, counter, by_port);
  }
  if (is_refused) refused_with_ = links;
}

void NvLinks::ReadFarEnds(const RoundPlan& round, GpuTopology& topology) {
  if (!round.Enabled(Collector::kTopology)) return;
  topology.links.clear();
  for (auto& [port, link] : up_) {
    const bool is_unknown = link && !link->to_switch && link->remote_pci_address.empty();
    if (!link || (is_unknown && round.slowest == ReadPace::kEveryMinute))
      link = DescribeLink(nvml_, device_, port);
    topology.links.emplace_back(*link).port = static_cast<int>(port);
  }
}

}  // namespace gpuward::probe::nvidia
