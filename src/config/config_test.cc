#include "config/config.h"

#include <sys/mman.h>

#include <cstdlib>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "config/instructions.h"

namespace gpuward::config {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

Result<Config> LoadText(std::string_view text, FlagValues flags = {}) {
  const Fd file(memfd_create("config", 0));
  EXPECT_TRUE(WriteAll(file.Get(), text));
  flags["config"] = fmt::format("/proc/self/fd/{}", file.Get());
  flags.try_emplace("node_name", "gpu-07.example.org");
  return Load(flags);
}

/// Returns the error, without the file's name that precedes its line number.
std::string ErrorIn(std::string_view text) {
  const Result<Config> config = LoadText(text);
  if (config) return "accepted";
  EXPECT_EQ(config.error().exit_status, ExitStatus::kBadInput);
  const std::string line = MessageWithHint(config.error());
  return line.substr(line.find(':') + 1);
}

std::vector<std::string> Texts(const std::vector<SelectorRule>& rules) {
  std::vector<std::string> texts;
  texts.reserve(rules.size());
  for (const SelectorRule& rule : rules) texts.push_back(rule.selector.text);
  return texts;
}

TEST(Config, AnEmptyFileMeansTheDefaults) {
  const Config config = LoadText("# nothing\n").value();
  EXPECT_EQ(config.listen, (ListenAddress{"127.0.0.1", 9490}));
  EXPECT_EQ(config.interval, 1s);
  EXPECT_TRUE(config.dcgm_counters.empty());
}

TEST(Config, AFlagOverridesTheEnvironmentWhichOverridesTheFile) {
  EXPECT_EQ(LoadText("interval: 2s").value().interval, 2s);
  setenv("GPUWARD_INTERVAL", "3s", 1);
  EXPECT_EQ(LoadText("interval: 2s").value().interval, 3s);
  EXPECT_EQ(LoadText("interval: 2s", {{"interval", "4s"}}).value().interval, 4s);
  unsetenv("GPUWARD_INTERVAL");
}

TEST(Config, ARelativePathStartsFromTheFile) {
  EXPECT_EQ(LoadText("state_dir: state").value().state_dir, "/proc/self/fd/state");
}

TEST(Config, ReadsListenAddresses) {
  const auto listen = [](const char* text) {
    return LoadText("", {{"listen", text}}).value().listen;
  };
  EXPECT_EQ(listen("off"), std::nullopt);
  EXPECT_EQ(listen("9400"), (ListenAddress{"127.0.0.1", 9400}));
  EXPECT_EQ(listen("localhost:1"), (ListenAddress{"127.0.0.1", 1}));
  EXPECT_EQ(listen(":9400"), (ListenAddress{"", 9400}));
  EXPECT_EQ(listen("[::1]:0"), (ListenAddress{"::1", 0}));
  for (const char* text : {"127.0.0.1", "::1:80", "host:80", ":65536", ":", "[]:80"}) {
    EXPECT_FALSE(LoadText("", {{"listen", text}})) << text;
  }
}

TEST(Config, MatchingNodeEntriesReplaceTheListsThatTheySet) {
  const NodePolicy policy = LoadText(R"(
version: "1"
devices: {include: [0-7], exclude: [0]}
collect: {disable: [processes]}
nodes:
  - {name: "gpu-0*", devices: {exclude: [1]}, privacy: own}
  - {name: "GPU-07", devices: {exclude: ["2", "0000:1a:00.0"]}}
  - {name: "cpu-*", devices: {exclude: all}, collect: {disable: []}}
)")
                                .value()
                                .policy;
  EXPECT_THAT(Texts(policy.devices.include), ElementsAre("0-7"));
  EXPECT_THAT(Texts(policy.devices.exclude), ElementsAre("2", "0000:1a:00.0"));
  EXPECT_TRUE(policy.disabled.Has(Collector::kProcesses));
  EXPECT_EQ(policy.privacy, Privacy::kOwn);
}

TEST(Config, AnUnknownKeyGetsItsLineAndTheNearestKey) {
  EXPECT_THAT(
      ErrorIn("version: 1\ndevices:\n  exlude: [0]\n"),
      HasSubstr("3: unknown key \"exlude\" under devices; the nearest valid key is \"exclude\""));
  EXPECT_THAT(
      ErrorIn("collect:\n  disable:\n    - proceses\n"),
      HasSubstr(
          "3: disable: unknown value \"proceses\"; the nearest valid value is \"processes\""));
}

TEST(Config, AMalformedFilterIsNeverReadAsEverything) {
  for (const char* list :
       {"", "~", "\"\"", "[\"\"]", "[0, ~]", "[0 1]", "[[0]]", "{0: 1}", "[nvidia: 1]", "[-1]",
        "[1.5]", "true", "[gpu0]", "[visible]", "[MIG-abcdef01]"}) {
    for (const char* key : {"include", "exclude"}) {
      EXPECT_THAT(ErrorIn(fmt::format("devices:\n  {}: {}\n", key, list)),
                  testing::StartsWith("2: "))
          << list;
    }
  }
  EXPECT_THAT(ErrorIn("devices: [0]"), HasSubstr("1: devices: expected \"key: value\""));
  EXPECT_THAT(ErrorIn("devices:\nexclude: [0]"),
              HasSubstr("2: exclude: this key does not belong at the top level; indent it under"));
}

TEST(Config, AStrayQuoteNeverSwallowsAFilter) {
  for (const char* start :
       {"node_name: \"a", "node_name: \"", "state_dir: \"/a", "server: \"a",
        "control:\n  group: \"a", "health:\n  on_change:\n    - /bin/true\n    - \"a",
        "kube:\n  exclude:\n    - \"name:A*",
        "health:\n  thresholds:\n  - metric: power_watts\n    above: 1\n    action: \"Call"}) {
    for (const char* filter :
         {"devices:\n  exclude: [0]", "devices: {include: [GPU-abc]}",
          "devices:\n  exclude:\n    - all", "privacy: own",
          "devices:\n  exclude:\n    # the display\n    - 0", "devices:\n  exclude: &display [0]",
          "devices:\n  exclude:\n    -\n      # the display\n      0",
          "privacy: # of users\n  own"}) {
      for (const char* end : {"\n", "\ninterval: 2s\"\n"}) {
        const std::string text = fmt::format("{}\n{}{}", start, filter, end);
        EXPECT_THAT(ErrorIn(text), HasSubstr("quote")) << text;
      }
    }
  }
}

TEST(Config, ItemsOfAFilterThatRunTogetherAreRefused) {
  for (const char* items : {"- 0\n   - 7", "- name:A*\n   - 7", "- 'name:A*\n  - 7'"}) {
    EXPECT_THAT(ErrorIn(fmt::format("devices:\n  exclude:\n  {}\n", items)),
                HasSubstr("two items of a list that run together"));
  }
}

TEST(Config, FreeTextMayHaveColonsAndQuotes) {
  const std::string action = "Steps include: drain the gpus: all of them. Say \"hot\" - urgently";
  const Config config =
      LoadText("health: {thresholds: [{metric: power_watts, above: 1, action: '" + action + "'}]}")
          .value();
  EXPECT_EQ(config.policy.health.thresholds.at(0).action, action);
}

TEST(Config, AnAddressMayHaveColons) {
  EXPECT_EQ(ErrorIn("listen: '[::]:9490'\nserver: 'https://[fd00::]:9491, b:1'"), "accepted");
}

TEST(Config, AHiddenSpaceCannotMakeAnEntryMissItsNode) {
  EXPECT_THAT(ErrorIn("nodes: [{name: gpu-07\u00A0, devices: {exclude: [0]}}]"),
              HasSubstr("no-break or zero-width space (U+00A0)"));
}

TEST(Config, AThresholdWithAnEmptyListOfGpusIsRefused) {
  EXPECT_THAT(ErrorIn("health: {thresholds: [{metric: power_watts, above: 1, gpus: []}]}"),
              HasSubstr("1: gpus: the list is empty"));
}

TEST(Config, EntriesForOtherNodesAreCheckedToo) {
  EXPECT_THAT(ErrorIn("nodes:\n  - name: other\n    devices: {exclude: [x]}"),
              HasSubstr("3: exclude: \"x\""));
  EXPECT_THAT(ErrorIn("nodes:\n  - devices: {exclude: [0]}"),
              HasSubstr("2: nodes: this entry has no name"));
}

TEST(Config, AHostListIsNotMistakenForAGlob) {
  EXPECT_THAT(ErrorIn("nodes: [{name: 'gpu[01-16]'}]"), HasSubstr("looks like a list of hosts"));
  EXPECT_THAT(ErrorIn("nodes: [{name: 'gpu[1-16]'}]"), HasSubstr("looks like a list of hosts"));
  EXPECT_THAT(ErrorIn("nodes: [{name: 'gpu1,gpu2'}]"), HasSubstr("looks like a list of hosts"));
  EXPECT_EQ(ErrorIn("nodes: [{name: 'gpu-10[1-9]'}]"), "accepted");
}

TEST(Config, ALaterVersionIsRefusedBeforeItsKeysAre) {
  EXPECT_THAT(ErrorIn("future: 1\nversion: 2"),
              HasSubstr("2: version: this release reads version 1, not \"2\""));
}

TEST(Config, InputOverALimitIsRefused) {
  EXPECT_THAT(ErrorIn("interval: 99ms"), HasSubstr("not between 100ms and 1h"));
  EXPECT_THAT(
      ErrorIn("devices: {exclude: [" + Join(std::vector<std::string>(1025, "0"), ",") + "]}"),
      HasSubstr("over 1024 selectors"));
  EXPECT_THAT(Load({{"config", "/dev/zero"}}).error().message,
              HasSubstr("larger than the limit of 262144 bytes"));
}

TEST(Config, AThresholdsLimitIsInItsMetricsUnit) {
  const auto limit = [](const std::string& metric, const std::string& text) {
    return fmt::format("health:\n  thresholds: [{{metric: {}, above: {}}}]", metric, text);
  };
  const auto value = [&](const std::string& metric, const std::string& text) {
    return LoadText(limit(metric, text)).value().policy.health.thresholds.at(0).limit;
  };
  EXPECT_EQ(value("memory_used_bytes", "2 GiB"), 0x1p31);
  EXPECT_EQ(value("utilization_ratio", "90%"), 0.9);
  EXPECT_EQ(value("temperature_celsius", "85 °C"), 85);
  EXPECT_THAT(ErrorIn(limit("utilization_ratio", "90")), HasSubstr("runs from 0 to 1"));
  EXPECT_THAT(ErrorIn(limit("power_watts", "85C")), HasSubstr("not in the unit of power_watts"));
  EXPECT_THAT(ErrorIn(limit("temprature_celsius", "85")),
              HasSubstr("the nearest is temperature_celsius"));
}

TEST(Config, InvalidHealthAndHistorySettingsAreRefused) {
  EXPECT_THAT(ErrorIn("health: {thresholds: [{metric: power_watts}]}"),
              HasSubstr("either above or below"));
  EXPECT_THAT(ErrorIn("health: {on_change: /bin/notify --all}"), HasSubstr("no shell"));
  EXPECT_THAT(ErrorIn("health: {on_change: [notify]}"), HasSubstr("absolute path"));
  EXPECT_THAT(ErrorIn("history: {max_size: 100}"), HasSubstr("at least 4MiB"));
}

TEST(Instructions, EveryActionThatTakesAValueHasAParser) {
  for (const Action action : kAllValues<Action>) {
    const Result<Instruction> parsed = ParseInstruction({action, ""});
    EXPECT_EQ(parsed ? ErrorCode::kNone : parsed.error().code,
              TraitsOf(action).takes_value ? ErrorCode::kOutOfRange : ErrorCode::kNone)
        << EnumName(action);
  }
}

}  // namespace
}  // namespace gpuward::config
