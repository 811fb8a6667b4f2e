#include "probe/nvidia/port_counts.h"

#include <algorithm>
#include <utility>

#include "base/time/clock.h"
#include "probe/nvidia/sensors.h"

namespace gpuward::probe::nvidia {
namespace {

/// Before Hopper, each port has fields of its own. They are numbered in two groups of six ports.
struct EarlyErrorField {
  Field For(unsigned port) const {
    return static_cast<Field>(port < 6 ? std::to_underlying(of_port_0) + port
                                       : std::to_underlying(of_port_6) + port - 6);
  }

  Metric total;
  PortCounter counter;
  Field of_port_0;
  Field of_port_6;
};
constexpr unsigned kMaxEarlyPorts = 12;

constexpr auto kEarlyErrorFields = std::to_array<EarlyErrorField>({
    {Metric::kLinkCrcFlitErrors, PortCounter::kCrcFlitErrors, Field::kLinkCrcFlitErrorsOfPort0,
     Field::kLinkCrcFlitErrorsOfPort6},
    {Metric::kLinkCrcDataErrors, PortCounter::kCrcDataErrors, Field::kLinkCrcDataErrorsOfPort0,
     Field::kLinkCrcDataErrorsOfPort6},
    {Metric::kLinkReplayErrors, PortCounter::kReplayErrors, Field::kLinkReplayErrorsOfPort0,
     Field::kLinkReplayErrorsOfPort6},
    {Metric::kLinkRecoveryErrors, PortCounter::kRecoveryErrors, Field::kLinkRecoveryErrorsOfPort0,
     Field::kLinkRecoveryErrorsOfPort6},
});

}  // namespace

ByPort AnswersFor(Field field, std::span<const FieldValue> requests, UnitScale unit) {
  ByPort answers;
  for (const FieldValue& request : requests) {
    if (request.field == field) answers[request.scope] = ValueOf(request, unit);
  }
  return answers;
}

void SetPortCounts(Sample& sample, PortCounter counter, const ByPort& counts) {
  PortCounts known{counter};
  for (const auto& [port, count] : counts) {
    if (!count) continue;
    known.ports.push_back(static_cast<std::uint8_t>(port));
    known.values.push_back(*count);
  }
  std::vector<PortCounts>& all = DetailsOf(sample).port_counts;
  auto place = std::ranges::lower_bound(all, counter, {}, &PortCounts::counter);
  if (place != all.end() && place->counter == counter) place = all.erase(place);
  if (!known.ports.empty()) all.insert(place, std::move(known));
}

void PortCountReader::ReadTraffic(const RoundPlan& round, Sample& sample) {
  const bool is_busy = had_traffic_ || sample.readings.IsSet(Metric::kLinkTx) ||
                       sample.readings.IsSet(Metric::kLinkRx);
  if (round.slowest < (is_busy ? ReadPace::kEvery10Seconds : ReadPace::kEvery30Seconds)) return;
  std::vector<FieldValue> fields;
  for (const unsigned port : DetailsOf(sample).ports) {
    fields.push_back(RequestFor(Field::kLinkTxKibibytes, port));
    fields.push_back(RequestFor(Field::kLinkRxKibibytes, port));
  }
  ReadFields(nvml_, device_, fields);
  const auto now = SinceBoot();
  const ByPort sent = AnswersFor(Field::kLinkTxKibibytes, fields, kKibi);
  const ByPort received = AnswersFor(Field::kLinkRxKibibytes, fields, kKibi);
  ByPort sent_rates;
  ByPort received_rates;
  ByPort rates;
  had_traffic_ = false;
  for (const auto& [port, bytes] : sent) {
    sent_rates[port] = sent_rates_[port].Update(bytes, now);
    received_rates[port] = received_rates_[port].Update(received.at(port), now);
    const Reading& rate = rates[port] =
        Combine(Combination::kSum, std::array{sent_rates[port], received_rates[port]});
    // A rate that still lacks its second count is also read again soon.
    had_traffic_ = had_traffic_ || rate.value_or(0) > 0 || IsAbsent(rate, Missing::kStale);
  }
  SetPortCounts(sample, PortCounter::kSentBytes, sent);
  SetPortCounts(sample, PortCounter::kReceivedBytes, received);
  SetPortCounts(sample, PortCounter::kBytesPerSecond, rates);
  SetPortCounts(sample, PortCounter::kSentBytesPerSecond, sent_rates);
  SetPortCounts(sample, PortCounter::kReceivedBytesPerSecond, received_rates);
}

void PortCountReader::ReadEarlyErrors(Sample& sample) {
  const NvidiaDetails& details = DetailsOf(sample);
  for (std::size_t row = 0; row < kEarlyErrorFields.size(); ++row) {
    const EarlyErrorField& error = kEarlyErrorFields[row];
    const Reading& total = sample.readings[error.total];
    const bool is_listed =
        std::ranges::count(details.port_counts, error.counter, &PortCounts::counter) > 0;
    if (std::exchange(error_totals_[row], total) == total && is_listed) continue;
    std::vector<FieldValue> fields;
    for (const unsigned port : details.ports) {
      // A total of 0 says all that there is to know.
      if (total.value_or(0) > 0 && port < kMaxEarlyPorts)
        fields.push_back(RequestFor(error.For(port)));
    }
    ReadFields(nvml_, device_, fields);
    ByPort counts;
    for (std::size_t i = 0; i < details.ports.size(); ++i) {
      if (total == 0) counts[details.ports[i]] = 0;
      if (i < fields.size()) counts[details.ports[i]] = ValueOf(fields[i]);
    }
    SetPortCounts(sample, error.counter, counts);
  }
}

}  // namespace gpuward::probe::nvidia
