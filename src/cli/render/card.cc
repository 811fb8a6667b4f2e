#include "cli/render/card.h"

#include <algorithm>
#include <ranges>

#include "base/formats/json_writer.h"
#include "base/system/process.h"
#include "base/text/or_dash.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "cli/render/diag_results.h"
#include "cli/render/table.h"
#include "model/card_text.h"

namespace gpuward::cli {
namespace {

constexpr std::size_t kEventsOnScreen = 10;

/// Writes the sections that the screen and the bundle have in common.
struct CardWriter {
  std::string Time(std::optional<WallTime> time) const {
    if (!time) return "-";
    return is_bundle ? FormatTime(*time) : FormatLocalTime(*time);
  }

  std::string Section(std::string_view title, bool is_empty, const std::string& body) const {
    return "\n" + terminal.Wrap(title, TextStyle::kBold) + (is_empty ? "None recorded.\n" : body);
  }

  std::string Heading() const;
  std::string Standing() const;
  std::string Places() const;
  std::string FatalFaults() const;
  std::string Events() const;
  std::string Wear() const;
  std::string Tests() const;
  std::string Results(std::string_view title, const DiagReport& run) const;

  std::string CommonSections() const {
    return Heading() + Standing() + Places() + FatalFaults() + Events() + Wear() + Tests();
  }

  const CardLife& life;
  Terminal terminal;
  bool is_bundle;
};

std::string CardWriter::Heading() const {
  const std::string& name = life.identity.name;
  std::string text = terminal.Wrap(
      (name.empty() ? "Unidentified GPU" : name) + (life.simulated ? "  SIMULATED" : ""),
      TextStyle::kBold);
  const std::string& uuid = life.identity.uuid;
  const std::string_view note = UuidNote(life);
  std::vector<Attribute> facts{{"uuid", uuid + (note.empty() ? "" : fmt::format(" ({})", note))},
                               {"serial", OrDash(life.serial)},
                               {"pci_id", OrDash(life.identity.pci_id)}};
  facts.insert(facts.end(), life.attributes.begin(), life.attributes.end());
  std::size_t width = 0;
  for (const Attribute& fact : facts) width = std::max(width, fact.key.size());
  for (const auto& [key, value] : facts)
    text += terminal.Wrap(fmt::format("{:{}}  {}", key, width, value));
  return text;
}

std::string CardWriter::Standing() const {
  std::string text = DescribeStanding(life);
  if (life.new_start_at)
    text += fmt::format(" An operator gave it a new start at {}.", Time(life.new_start_at));
  return "\n" +
         terminal.Wrap(text, life.is_repeat_offender ? TextStyle::kRed : TextStyle::kNone, 0);
}

std::string CardWriter::Places() const {
  TextTable table(
      {{"NODE"}, {"SLOT", false, 1}, {"FIRST SEEN"}, {"LAST SEEN"}, {"DRIVER", false, 2}});
  for (const CardPlace& place : life.places) {
    table.Add({{place.node},
               {OrDash(place.pci_address)},
               {Time(place.first_seen)},
               {place.is_current && !is_bundle ? "now" : Time(place.last_seen)},
               {OrDash(place.driver_version)}});
  }
  return Section("Where it has been", life.places.empty(), table.Render(terminal));
}

std::string CardWriter::FatalFaults() const {
  TextTable table({{"TIME"}, {"NODE"}, {"FAULT"}, {"COUNTS"}});
  for (const auto& [node, fault, counts] : life.fatal_faults)
    table.Add({{Time(fault.time)}, {node}, {fault.code}, {counts ? "yes" : "no"}});
  return Section("Fatal faults", life.fatal_faults.empty(), table.Render(terminal));
}

std::string CardWriter::Events() const {
  const std::size_t hidden =
      is_bundle ? 0 : life.events.size() - std::min(life.events.size(), kEventsOnScreen);
  std::string text;
  if (hidden > 0 || life.has_more_events) {
    text = terminal.Wrap(is_bundle ? "Older events are left out."
                                   : "Older events are left out. --json and --bundle have more.");
  }
  for (const CardEvent& event : life.events | std::views::drop(hidden)) {
    text += terminal.Wrap(fmt::format(
        "{}  {}  {}  {}", Time(event.time), event.node,
        event.severity == Health::kOk ? "notice" : EnumName(event.severity), event.message));
    if (is_bundle && !event.kernel_line.empty())
      text += terminal.Wrap("    kernel: " + event.kernel_line);
  }
  return Section("Hardware events", life.events.empty(), text);
}

std::string CardWriter::Wear() const {
  TextTable table({{"METRIC"}, {"VALUE", true}});
  std::size_t zeros = 0;
  for (const auto& [key, value] : life.wear) {
    std::string number;
    AppendNumber(number, value);
    if (value == 0 && !is_bundle) {
      ++zeros;
    } else {
      table.Add({{key}, {number}});
    }
  }
  const bool is_unworn = zeros == life.wear.size();
  std::string text = is_unworn ? "" : table.Render(terminal);
  if (zeros > 0) text += is_unworn ? "All counts are 0.\n" : "All other counts are 0.\n";
  return Section("Wear", life.wear.empty(), text);
}

std::string CardWriter::Tests() const {
  TextTable table({{"START"},
                   {"NODE"},
                   {"RUN", false, 1},
                   {"LEVEL", false, 2},
                   {"VERDICT"},
                   {.heading = "FAILED TESTS", .min_width = 12, .hide_if_empty = true}});
  for (const DiagReport& run : life.tests) {
    const Verdict verdict = VerdictOf(run);
    table.Add({{Time(run.started_at)},
               {run.node},
               {run.id},
               {std::string(EnumName(run.level))},
               {VerdictWords(verdict), StyleOf(verdict)},
               {OrDash(Join(FailedTests(run), ", "))}});
  }
  return Section("Tests", life.tests.empty(), table.Render(terminal));
}

std::string CardWriter::Results(std::string_view title, const DiagReport& run) const {
  std::string text;
  for (const DeviceDiagnosis& device : run.devices) {
    if (device.IsPartition())
      text += terminal.Wrap("Partition " + device.profile + " " + device.uuid);
    TextTable table({{"TEST"}, {"VERDICT"}, {"MEASURED"}, {"EXPECTED"}, {"MESSAGE"}});
    for (const TestResult& result : device.tests) {
      const auto show = [&](std::optional<double> value) {
        return value ? FormatDiagValue(*value, result.unit) : "-";
      };
      table.Add({{std::string(EnumName(result.test))},
                 {VerdictWords(result.verdict)},
                 {show(result.measured)},
                 {show(result.expected)},
                 {result.message}});
    }
    text += table.Render(terminal);
  }
  return Section(
      fmt::format("{}: run {} on {} at {}", title, run.id, run.node, Time(run.started_at)), false,
      text);
}

/// A run that found the card busy says nothing about the card.
bool HasTested(const DiagReport& run) {
  return std::ranges::any_of(run.devices, [](const DeviceDiagnosis& device) {
    return std::ranges::any_of(device.tests, [](const TestResult& result) {
      return result.test != DiagTest::kHealth && result.verdict != Verdict::kNotTested;
    });
  });
}

}  // namespace

std::string CardText(const CardLife& life, const Terminal& terminal) {
  return CardWriter{life, terminal, false}.CommonSections();
}

std::string CardBundle(const CardLife& life, WallTime now) {
  const CardWriter writer{life, Terminal(), true};
  std::string text = fmt::format("Report on one GPU, written by gpuward {} at {}\n\n{}", Version(),
                                 FormatTime(now), writer.CommonSections());
  const auto newest_first = life.tests | std::views::reverse;
  const auto last = std::ranges::find_if(newest_first, HasTested);
  const auto last_failed = std::ranges::find(newest_first, Verdict::kFail,
                                             [](const DiagReport& run) { return VerdictOf(run); });
  if (last != newest_first.end()) text += writer.Results("The last test", *last);
  if (last_failed != newest_first.end() && last_failed != last)
    text += writer.Results("The last failed test", *last_failed);
  return text;
}

}  // namespace gpuward::cli
