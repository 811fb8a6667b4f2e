#include "sim/scenario.h"

#include <cmath>
#include <cstdio>
#include <numeric>

#include "base/formats/text_file.h"
#include "base/formats/yaml.h"
#include "base/text/quantity.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "sim/call_costs.h"
#include "sim/control.h"
#include "sim/drm/card.h"
#include "sim/ports.h"
#include "sim/readings.h"
#include "sim/values.h"

namespace gpuward::sim {
namespace {

constexpr auto kBuiltIns = std::to_array<BuiltInScenario>({
#include "scenarios.inc"
});

constexpr std::int64_t kMaxNumber = 1 << 20;

/// Adds the location in the scenario file to an error.
template <typename T>
Result<T> WithLocation(const DocumentValue& place, Result<T> result) {
  return result ? std::move(result) : place.Reject(result.error().message, result.error().hint);
}

Result<> ReadText(const DocumentValue& map, std::string_view key, std::string& text) {
  if (const DocumentValue* value = map.Find(key)) text = TRY(value->Text());
  return {};
}

template <typename Number>
Result<> ReadNumber(const DocumentValue& map, std::string_view key, Number& number,
                    std::int64_t max = kMaxNumber) {
  if (const DocumentValue* value = map.Find(key))
    number = static_cast<unsigned>(TRY(value->Integer(0, max)));
  return {};
}

Result<> ReadPci(const DocumentValue& entry, SimGpu& gpu) {
  char rest = 0;
  if (const DocumentValue* address = entry.Find("pci_address")) {
    if (std::sscanf(address->text.c_str(), "%8x:%2x:%2x.0%c", &gpu.pci_domain, &gpu.pci_bus,
                    &gpu.pci_device, &rest) != 3 ||
        address->text.contains('-')) {
      return address->Reject("write it like 0000:1a:00.0");
    }
  }
  if (const DocumentValue* port = entry.Find("root_port")) {
    std::array<unsigned, 4> parts{};
    if (std::sscanf(port->text.c_str(), "%8x:%2x:%2x.%1x%c", parts.data(), &parts[1], &parts[2],
                    &parts[3], &rest) != 4 ||
        port->text.contains('-')) {
      return port->Reject("write it like 0000:00:03.0");
    }
    gpu.root_port.Set(
        fmt::format("{:04x}:{:02x}:{:02x}.{:x}", parts[0], parts[1], parts[2], parts[3]));
  }
  if (const DocumentValue* id = entry.Find("pci_id")) {
    unsigned vendor = 0;
    if (std::sscanf(id->text.c_str(), "%4x:%4x%c", &vendor, &gpu.pci_id, &rest) != 2 ||
        id->text.contains('-')) {
      return id->Reject("write it like 10de:2330");
    }
    gpu.pci_id = gpu.pci_id << 16 | vendor;
  }
  return {};
}

Result<> ReadHardware(const DocumentValue& entry, SimGpu& gpu) {
  if (const DocumentValue* name = entry.Find("name")) gpu.name.Set(TRY(name->Text()));
  if (const DocumentValue* uuid = entry.Find("uuid"))
    gpu.uuid.Set(TRY(uuid->Text()) == "none" ? "" : uuid->text);
  TRY(ReadPci(entry, gpu));
  TRY(ReadNumber(entry, "minor", gpu.minor));
  TRY(ReadNumber(entry, "numa_node", gpu.numa_node, 15));
  TRY(ReadNumber(entry, "pcie_switch", gpu.pcie_switch));
  TRY(ReadNumber(entry, "fans", gpu.fans, 8));
  if (const DocumentValue* tiles = entry.Find("tiles")) {
    if (gpu.driver != KernelDriver::kXe) return tiles->Reject("is for kernel_driver: xe");
    gpu.tiles = static_cast<unsigned>(TRY(tiles->Integer(1, kMaxTiles)));
  }
  if (const DocumentValue* peer = entry.Find("link_peer"))
    gpu.link_peer = static_cast<int>(TRY(peer->Integer(0, kMaxGpus - 1)));
  if (const DocumentValue* capability = entry.Find("compute_capability")) {
    const double number = TRY(WithLocation(*capability, ParseQuantity(capability->text))).value;
    gpu.compute_capability = static_cast<unsigned>(std::lround(std::min(number, 99.0) * 10));
  }
  if (const DocumentValue* period = entry.Find("period")) {
    gpu.period = Seconds(TRY(WithLocation(*period, ParseDuration(period->text))));
    if (gpu.period == 0) return period->Reject("must be more than 0");
  }
  return {};
}

Result<> ReadTexts(const DocumentValue& texts, SimGpu& gpu) {
  TRY(texts.AllowOnly(kEnumNames<SimText>));
  for (const DocumentValue& text : texts.children) {
    const std::string value = TRY(text.Text());
    auto& stored = gpu.texts[TRY(ParseChoice(text.key, kEnumNames<SimText>))];
    stored.emplace(FixedText<255>()).Set(value == "not_supported" ? "" : value);
  }
  return {};
}

Result<> ReadMigInstance(const DocumentValue& entry, SimGpu& gpu) {
  TRY(entry.AllowOnly({"profile", "slot", "gpu_instance"}));
  NewMigInstance wanted;
  TRY(ReadText(entry, "profile", wanted.profile));
  TRY(ReadNumber(entry, "slot", wanted.slot));
  TRY(ReadNumber(entry, "gpu_instance", wanted.gpu_instance));
  TRY(WithLocation(entry, AddMigInstance(gpu, wanted)));
  return {};
}

Result<> ReadProcess(const DocumentValue& entry, SimState& state, SimGpu& gpu) {
  TRY(entry.AllowOnly({"pid", "name", "memory", "contexts", "mig_slot", "partition", "period"}));
  NewProcess wanted;
  TRY(ReadNumber(entry, "pid", wanted.pid, INT32_MAX));
  TRY(ReadText(entry, "name", wanted.name));
  TRY(ReadText(entry, "memory", wanted.memory));
  TRY(ReadText(entry, "period", wanted.period));
  TRY(ReadNumber(entry, "mig_slot", wanted.mig_slot));
  TRY(ReadNumber(entry, "partition", wanted.partition));
  if (const DocumentValue* contexts = entry.Find("contexts")) {
    std::vector<std::string> names;
    for (const DocumentValue& context : contexts->Items()) names.push_back(TRY(context.Text()));
    wanted.contexts = Join(names, ",");
  }
  return WithLocation(entry, AddProcess(gpu, WithDefaults(state, wanted)));
}

std::span<const DocumentValue> ItemsOf(const DocumentValue& map, std::string_view key) {
  const DocumentValue* list = map.Find(key);
  return list ? list->Items() : std::span<const DocumentValue>();
}

Result<> ReadGpu(const DocumentValue& entry, SimState& state, SimGpu& gpu) {
  TRY(entry.AllowOnly({"count",       "kernel_driver",
                       "tiles",       "name",
                       "uuid",        "pci_address",
                       "pci_id",      "root_port",
                       "minor",       "numa_node",
                       "pcie_switch", "fans",
                       "link_peer",   "compute_capability",
                       "period",      "readings",
                       "values",      "mig",
                       "processes",   "fault",
                       "faulty_call", "texts"}));
  TRY(ReadHardware(entry, gpu));
  if (const DocumentValue* texts = entry.Find("texts")) TRY(ReadTexts(*texts, gpu));
  if (const DocumentValue* readings = entry.Find("readings"))
    TRY(ReplayReadings(*readings, state, gpu));
  if (const DocumentValue* values = entry.Find("values")) {
    TRY(values->AllowOnly(kValueNames));
    for (const DocumentValue& value : values->children) {
      TRY(WithLocation(value, SetValue(state, gpu, value.key, TRY(value.Text()))));
    }
  }
  for (const DocumentValue& instance : ItemsOf(entry, "mig")) TRY(ReadMigInstance(instance, gpu));
  for (const DocumentValue& process : ItemsOf(entry, "processes"))
    TRY(ReadProcess(process, state, gpu));
  if (const DocumentValue* fault = entry.Find("fault")) {
    std::string call = "all";
    TRY(ReadText(entry, "faulty_call", call));
    TRY(WithLocation(*fault, SetFault(gpu, TRY(fault->Text()), call)));
  }
  return {};
}

/// Sets the values that apply if the scenario does not override them: a plain, working card.
void SetDefaults(SimGpu& gpu, unsigned position, unsigned count) {
  gpu.name.Set("NVIDIA Simulated GPU");
  gpu.uuid.Set(MadeUpUuid("GPU", std::to_string(position)));
  gpu.serial.Set(fmt::format("{:013}", position + 1));
  gpu.pci_bus = 0x10 + position * 3;
  gpu.pci_id = 0x233010de;
  gpu.minor =
      // The minor differs from the index, so that code which confuses the two fails.
      (position + 1) % std::max(count, 2U);
  gpu.pcie_switch = position;
  gpu.compute_capability = 90;
  gpu.period = 40;
  gpu.phase = position;
  const auto set = [&](ValueKey key, double idle, double busy) {
    gpu[key] = {nvml::Return::kSuccess, idle, busy};
  };
  for (const ValueKey key : std::to_array<ValueKey>(
           {"load", "compute_mode", "throttle_mask", "memory_used_bytes", "memory_reserved_bytes",
            "energy_joules", "pcie_slot_generation", "pcie_slot_lanes"})) {
    set(key, 0, 0);
  }
  set("utilization_ratio", 0, 1);
  set("memory_busy_ratio", 0, 0.5);
  set("memory_total_bytes", 0x1p34, 0x1p34);
  set("temperature_celsius", 30, 70);
  set("power_watts", 50, 300);
}

/// Adjusts the result of `SetDefaults` for a DRM card.
void SetDrmDefaults(SimGpu& gpu, unsigned position) {
  gpu.name.Set("Simulated GPU");
  gpu["memory_used_bytes"] = {nvml::Return::kSuccess, 0x1p24, 0x1p24};
  gpu["core_clock_hertz"] = {nvml::Return::kSuccess, 3e8, 2e9};
  const unsigned device_id = (0xF000 + position) << 16;
  std::string digits(gpu.uuid.View().substr(4));
  std::erase(digits, '-');
  switch (gpu.driver) {
    case KernelDriver::kNvidia:
      break;
    case KernelDriver::kAmdgpu:
      gpu.pci_id = device_id | 0x1002;
      gpu.uuid.Set("GPU-" + digits.substr(0, 16));
      break;
    case KernelDriver::kI915:
    case KernelDriver::kXe:
      gpu.pci_id = device_id | 0x8086;
      gpu.uuid.Set("");
      gpu["compute_utilization_ratio"] = {nvml::Return::kSuccess, 0, 1};
      gpu["perf_pmu"] = {nvml::Return::kSuccess, 1, 1};
      break;
  }
}

/// Two cards with the same address or minor would overwrite each other's files.
Result<> CheckAddressIsFree(const DocumentValue& entry, const SimGpu& gpu,
                            std::span<const SimGpu> earlier) {
  for (const SimGpu& other : earlier) {
    if (!UsesDrm(gpu.driver) && !UsesDrm(other.driver)) continue;
    const bool both_drm = UsesDrm(gpu.driver) && UsesDrm(other.driver);
    if (PciAddress(gpu) == PciAddress(other))
      return entry.Reject("another GPU has the PCI address " + PciAddress(gpu));
    if (both_drm && gpu.minor == other.minor)
      return entry.Reject(fmt::format("another GPU is card{}", gpu.minor));
  }
  return {};
}

Result<> ReadGpus(const DocumentValue& file, SimState& state) {
  std::vector<const DocumentValue*> entries;
  for (const DocumentValue& entry : ItemsOf(file, "gpus")) {
    unsigned count = 1;
    TRY(ReadNumber(entry, "count", count, kMaxGpus));
    entries.insert(entries.end(), count, &entry);
    if (entries.size() > kMaxGpus) return entry.Reject(fmt::format("over {} GPUs", kMaxGpus));
  }
  state.gpu_count = static_cast<unsigned>(entries.size());
  std::iota(state.order.begin(), state.order.end(), 0);
  for (unsigned position = 0; position < state.gpu_count; ++position) {
    SimGpu& gpu = state.gpus[position];
    SetDefaults(gpu, position, state.gpu_count);
    const DocumentValue* shared = file.Find("every_gpu");
    for (const DocumentValue* entry : {shared, entries[position]}) {
      const DocumentValue* driver = entry ? entry->Find("kernel_driver") : nullptr;
      if (driver)
        gpu.driver = static_cast<KernelDriver>(
            TRY(WithLocation(*driver, ParseChoice(driver->text, kKernelDriverNames))));
    }
    if (UsesDrm(gpu.driver)) SetDrmDefaults(gpu, position);
    if (shared) TRY(ReadGpu(*shared, state, gpu));
    TRY(ReadGpu(*entries[position], state, gpu));
    TRY(CheckAddressIsFree(*entries[position], gpu, state.Gpus().first(position)));
    for (SimProcess& process : std::span(gpu.processes).first(gpu.process_slots_used))
      process.share = 1.0 / gpu.process_slots_used;
    gpu.scenario_values = gpu.values;
    gpu.memory_used_is_set = entries[position]->Find("readings") != nullptr;
  }
  return {};
}

}  // namespace

std::span<const BuiltInScenario> BuiltInScenarios() { return kBuiltIns; }

Result<std::string> ScenarioText(const std::string& name) {
  if (name.find_first_of("/.") != std::string::npos) return ReadInputFile(name);
  std::vector<std::string_view> names;
  for (const BuiltInScenario& scenario : BuiltInScenarios()) {
    if (scenario.name == name) return std::string(scenario.text);
    names.push_back(scenario.name);
  }
  return BadInput("there is no built-in scenario " + Quoted(name),
                  "choose one of " + Join(names, ", ") + ", or give a YAML file's path");
}

Result<std::unique_ptr<SimState>> ParseScenario(std::string_view text, const std::string& name) {
  const DocumentValue file = TRY(ParseYaml(text, name));
  TRY(file.AllowOnly({"version", "driver_version", "driver", "latency", "call_costs", "ports",
                      "every_gpu", "gpus"}));
  if (const DocumentValue* version = file.Find("version")) TRY(version->Integer(1, 1));
  if (!file.Find("gpus")) return file.Reject("there is no \"gpus\" list");

  auto state = std::make_unique<SimState>();
  state->scenario.Set(name);
  state->began = Seconds(SinceBoot());
  std::string version = "590.48.01";
  TRY(ReadText(file, "driver_version", version));
  state->driver_version.Set(version);
  if (const DocumentValue* driver = file.Find("driver"))
    TRY(WithLocation(*driver, SetDriver(*state, driver->text)));
  if (const DocumentValue* latency = file.Find("latency")) {
    if (latency->kind == DocumentValue::Kind::kText)
      TRY(WithLocation(*latency, SetLatency(*state, latency->text, "all")));
    for (const DocumentValue& call : latency->children)
      TRY(WithLocation(call, SetLatency(*state, call.text, call.key)));
  }
  if (const DocumentValue* ports = file.Find("ports")) {
    if (ports->kind != DocumentValue::Kind::kMap)
      return ports->Reject("write it like {mlx5_0: active, mlx5_1: down}");
    for (const DocumentValue& port : ports->children)
      TRY(WithLocation(port, AddPort(*state, port.key, port.text)));
  }
  if (const DocumentValue* costs = file.Find("call_costs")) TRY(ReadCallCosts(*costs, *state));
  TRY(ReadGpus(file, *state));
  return state;
}

}  // namespace gpuward::sim
