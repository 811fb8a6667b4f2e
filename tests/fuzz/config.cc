// The targets of src/config and src/sim.

#include "config/config.h"

#include <algorithm>
#include <cmath>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "config/counters_file.h"
#include "config/dcgm_legacy_names.h"
#include "config/device_filter.h"
#include "config/instructions.h"
#include "config/nvidia_plugin_file.h"
#include "config/otlp_variables.h"
#include "config/pin_file.h"
#include "config/volcano_files.h"
#include "export/dcgm_dialect.h"
#include "export/otlp/outcome.h"
#include "export/prometheus_text.h"
#include "model/otlp_headers.h"
#include "net/tcp.h"
#include "sim/control.h"
#include "sim/scenario.h"
#include "target.h"

namespace gpuward::fuzz {
namespace {

using namespace std::literals;
using namespace config;

constexpr const char* kConfig = R"(version: 1
listen: "[::1]:9490"
interval: 2s
devices: {include: ["nvidia:*", 3], exclude: [0, GPU-21111111]}
collect: {disable: [processes]}
metrics: {dialects: [dcgm, xpum, xpum2, amd], amd_prefix: amd_}
privacy: own
history: {max_size: 8MiB}
otlp: {endpoint: "https://[::1]:4318/a?b", interval: 5s, resource_attributes: {a: b}}
nodes:
  - {name: "gpu0[1-4]", devices: {exclude: [1-2]}}
)";

constexpr const char* kHealthAndControl = R"(health:
  thresholds: [{metric: power_watts, above: 300W, for: 1m, severity: failed, gpus: 0, action: a}]
  clear_after: 5m
  harmless_xids: [13]
  on_change: [/bin/true]
control:
  group: ops
  settings: [{gpus: all, power_limit: 300W, clocks: 900-1410, ecc: on, compute_mode: default}]
)";

constexpr const char* kKube = R"(kube:
  exclude: ["intel:*"]
  resources: [{gpus: 0, profile: 1g*, name: a.example/b, replicas: 4, one_per_container: yes}]
  mig_strategy: mixed
  placement: pack
  monitoring: [gpuward.io/monitoring]
  device_list: envvar, cdi-cri
  agent_grace: 1m
  driver_root: /a/
  volcano: {enforcement: none, hook_path: /b, handshake: no}
)";

constexpr const char* kNvidiaPlugin = R"(version: v1
flags:
  migStrategy: single
  nvidiaDriverRoot: /a
  gdsEnabled: true
  plugin: {deviceListStrategy: [envvar], deviceIDStrategy: index}
resources: {gpus: [{pattern: "*A100*", name: a100}]}
sharing:
  timeSlicing:
    renameByDefault: true
    resources: [{name: gpu, replicas: 4, devices: [0, "1:0", GPU-01111111]}]
)";

constexpr const char* kScenario = R"(version: 1
driver_version: 450.1
latency: {nvmlDeviceGetPowerUsage: 1ms}
every_gpu: {period: 10s, values: {power_watts: 50W..300W, fan_speed_ratio: not_supported}}
gpus:
  - name: A
    uuid: GPU-1
    pci_address: "0000:1a:00.0"
    pci_id: "10de:20b2"
    compute_capability: 8.0
    values: {memory_total_bytes: 80GiB, partitioning_enabled: 1}
    mig: [{profile: 3g.40gb, slot: 0}]
    processes: [{pid: 7, name: p, memory: 1GiB, contexts: [compute], mig_slot: 0}]
  - {count: 2, kernel_driver: xe, tiles: 2, link_peer: 1}
  - {kernel_driver: amdgpu, fans: 1, numa_node: 1}
)";

void CheckKube(const KubePolicy& kube) {
  for (const ResourceRule& offering : kube.resources) {
    REQUIRE(offering.replicas >= 1 && offering.replicas <= kMaxReplicas);
    REQUIRE(offering.name.empty() || std::ranges::count(offering.name, '/') == 1);
  }
  REQUIRE(kube.driver_root.empty() || kube.driver_root.starts_with('/'));
  const VolcanoPolicy& volcano = kube.volcano;
  REQUIRE(volcano.split_count >= 1 && volcano.split_count <= kMaxReplicas);
  REQUIRE(volcano.memory_factor >= 1 && volcano.memory_scaling > 0 && volcano.core_scaling > 0);
}

bool ConfigFile(std::string_view input) {
  // With these flags it reads no file that the input names.
  const FlagValues flags{{"config", "/config"}, {"node_name", "gpu01"}, {"simulate", "h100"}};
  const Result<Config> loaded = Load(flags, [&](const std::string& path) -> Result<std::string> {
    return path == "/config" ? std::string(input) : "DCGM_FI_DEV_GPU_UTIL, gauge";
  });
  if (!AcceptedFile(loaded, "/config:")) return false;
  const NodePolicy& policy = loaded->policy;
  REQUIRE(loaded->interval >= 100ms && loaded->interval <= 1h && policy.history_bytes >= 4 << 20);
  CheckKube(policy.kube);
  REQUIRE(PlanOtlp(policy, {}).warnings.empty());
  for (const DesiredSetting& desire : policy.control.settings)
    REQUIRE(ParseInstructions(desire.instructions));

  const std::vector<Gpu>& gpus = SampleNode().gpus;
  DeviceFilter filter(policy.devices, {});
  filter.Resolve(gpus);
  for (const Gpu& gpu : gpus) {
    const auto names = [&](const SelectorRule& rule) { return Matches(rule.selector, gpu); };
    const auto& [include, exclude] = policy.devices;
    REQUIRE(filter.Admits(gpu, gpus) == ((include.empty() || std::ranges::any_of(include, names)) &&
                                         std::ranges::none_of(exclude, names)));
  }
  return true;
}

template <typename Apply>
bool PluginFile(std::string_view input, Apply apply) {
  const Result<DocumentValue> file = ParseYaml(input, "file");
  KubePolicy policy;
  if (!file || !AcceptedFile(apply(*file, policy), "file:")) return false;
  CheckKube(policy);
  return true;
}

bool NvidiaPlugin(std::string_view input) {
  return PluginFile(input, [](const DocumentValue& file, KubePolicy& policy) {
    std::vector<std::string> warnings;
    return ApplyNvidiaPlugin(file, policy, warnings);
  });
}

bool VolcanoFiles(std::string_view input) {
  return PluginFile(input, [](const DocumentValue& file, KubePolicy& policy) {
    return file.Find("nvidia") ? ApplyVolcanoDevices(file, policy.volcano)
                               : ApplyVolcanoNodes(file, "gpu01", policy);
  });
}

bool CountersFile(std::string_view input) {
  std::vector<std::string> warnings;
  const auto counters = ParseCounters(input, "file", warnings);
  if (!AcceptedFile(counters, "file:")) return false;
  for (const DcgmCounter& counter : *counters) {
    REQUIRE(counter.field != nullptr &&
            counter.field == FindDcgmField(FieldOfLegacyName(counter.name).value_or(counter.name)));
    REQUIRE(std::ranges::count(*counters, counter.name, &DcgmCounter::name) == 1);
  }
  exporter::PrometheusTextSink page(exporter::TextFormat::kPrometheus);
  exporter::WriteDcgm(page, SampleNode(), *counters);
  REQUIRE(IsExposition(std::move(page).Finish()));
  return true;
}

bool OtlpHeaders(std::string_view input) {
  const Result<std::string> lines = ParseHeadersFile(input, "file");
  if (!AcceptedFile(lines, "file:")) return false;
  REQUIRE(!lines->contains('\r') && !lines->contains("\n\n") && !lines->contains('\0'));
  return true;
}

bool OtlpResponse(std::string_view input) {
  const auto outcome =
      exporter::otlp::OutcomeOf({200, "application/x-protobuf", input}, "a: secret");
  REQUIRE(outcome.rejected_items >= 0 && !outcome.remark.contains("secret"));
  return outcome.error.empty();
}

bool Listen(std::string_view input) {
  const auto listen = ParseListen(input);
  if (!Accepted(listen)) return false;
  if (!*listen) return true;
  const auto& [host, port] = **listen;
  REQUIRE(host.empty() || net::IsNumericAddress(host));
  REQUIRE(ParseListen(net::ServerAddress{host, port}.Text()).value_or(std::nullopt) == *listen);
  return true;
}

bool Orders(std::string_view input) {
  bool accepted = false;
  for (const Action action : kAllValues<Action>) {
    const Result<Instruction> instruction = ParseInstruction({action, std::string(input)});
    if (!TraitsOf(action).takes_value || !Accepted(instruction)) continue;
    // The server checks it, and then the node does again.
    REQUIRE(ParseInstruction(*instruction) == *instruction);
    REQUIRE(0 <= instruction->low && instruction->low <= instruction->high &&
            instruction->high <= 10'000);
    // Any text may be looked up as the ID of a run.
    accepted = accepted || action != Action::kDiagCancel;
  }
  return accepted;
}

bool PinFile(std::string_view input) {
  const std::string path = Put("pins.json", input);
  const Result<IndexPins> pins = ReadPins(path);
  if (!Accepted(pins)) return false;
  // Escapes and explicit keys can spell what no index and no UUID is.
  if (pins->by_index.empty() || input.find_first_of("\\?") != std::string_view::npos) return true;
  REQUIRE(WritePins(path, *pins) && ReadPins(path) == *pins);
  return true;
}

bool Scenario(std::string_view input) {
  const auto state = sim::ParseScenario(input, "file");
  if (!AcceptedFile(state, "file:")) return false;
  REQUIRE((*state)->gpu_count <= sim::kMaxGpus);
  for (const sim::SimGpu& gpu : (*state)->Gpus()) {
    REQUIRE(gpu.process_slots_used <= sim::kMaxProcesses && gpu.tiles <= sim::kMaxTiles);
    REQUIRE(gpu.pci_bus <= 0xFF && gpu.pci_device <= 0xFF);
    REQUIRE(gpu.At("power_watts", 1.5) >= 0 && std::isfinite(gpu.Accumulated("power_watts", 1.5)));
  }
  return true;
}

// Two words, with a line break between, for each change that `gpuward sim` makes.
bool SimulatorChanges(std::string_view input) {
  std::vector<std::string_view> words = Split(input, '\n');
  words.resize(2);
  const std::string first(words[0]);
  const std::string second(words[1]);
  const auto state = sim::ParseScenario("gpus: [{}, {}]", "file").value();
  sim::SimGpu& gpu = state->gpus[0];
  const std::array accepted{
      Accepted(sim::SetValue(*state, gpu, first, second)),
      Accepted(sim::SetFault(gpu, first, second)),
      Accepted(sim::SetLatency(*state, first, second)),
      Accepted(sim::SetDriver(*state, first)),
      Accepted(sim::SetOrder(*state, first)),
      Accepted(sim::AddProcess(gpu, {.pid = 7, .memory = first, .contexts = second})),
      Accepted(sim::AddMigInstance(gpu, {first}))};
  REQUIRE(gpu.At("power_watts", 1.5) >= 0 && std::isfinite(gpu.Accumulated("power_watts", 1.5)));
  return std::ranges::count(accepted, true) > 0;
}

}  // namespace

Targets ConfigTargets() {
  return {
      {"config",
       ConfigFile,
       {kConfig, kHealthAndControl, kKube},
       {"exclude: [0]", "devices: {exclude: }", "nodes: [{name: 'gpu[01-16]'}]"}},
      {"sim_changes",
       SimulatorChanges,
       {"power_watts\n50..300", "hang\nall", "20ms\nall", "1,0", "2GiB\ncompute", "1c.2g.20gb"},
       {"a\nb", "0,0", "1e999\ncompute"}},
      {"nvidia_plugin", NvidiaPlugin, {kNvidiaPlugin}, {"migStrategy: single"}},
      {"volcano_files",
       VolcanoFiles,
       {"nvidia: {resourceCountName: a.example/b, deviceSplitCount: 4, gpuMemoryFactor: 10,\n"
        "  deviceMemoryScaling: 1.5, deviceCoreScaling: 2, disableCoreLimit: true}",
        R"({"nodeconfig": [{"Name": "gpu01", "operatingmode": "hami-core", "devicesplitcount": 2,
            "filterdevices": {"uuid": ["GPU-01111111"], "index": [1]}}]})"},
       {"nvidia: {deviceSplitCount: 1.5}"}},
      {"counters",
       CountersFile,
       {"field;type;help\n# a\nDCGM_FI_DEV_GPU_UTIL, gauge, \"in \"\"%\"\",\n more\"\n"
        "DCGM_FI_DRIVER_VERSION\tlabel\ndcgm_fb_used,gauge,\nDCGM_FI_OTHER, counter, \\\n"},
       {"DCGM_FI_DEV_GPU_UTIL, gauge, a DCGM_FI_DEV_FB_USED, gauge", "other, gauge"}},
      {"otlp_headers", OtlpHeaders, {"# a\nA: b c\nd=e%20f,g=h"}, {"a", "a=%0A"}},
      {"otlp_response", OtlpResponse, {"\n\b\x12\x06secret"}, {"\n\x02\b\x03"}},
      {"listen", Listen, {"off", "9490", ":0", "localhost:1", "[::1]:9490"}, {"::1:80", "a:1"}},
      {"orders",
       Orders,
       {"300 W", "0.9-1.4GHz", "Exclusive-Process", "on", "volatile", "1g.10gb, 2g.20gb", "a\t,"},
       {"", ","}},
      {"pins",
       PinFile,
       {R"({"version":1,"filter":"include [] exclude [0]","known_uuids":["GPU-a"],)"
        R"("pins":{"0":{"uuid":"GPU-a","pci_address":"0000:16:00.0"}}})"},
       {"", R"({"version":2})"}},
      {"scenario",
       Scenario,
       {kScenario, "gpus: []\ndriver: absent"},
       {"gpus: [{count: 65}]", "gpus: [{pci_address: '0:-1:0.0'}]"}},
  };
}

}  // namespace gpuward::fuzz
