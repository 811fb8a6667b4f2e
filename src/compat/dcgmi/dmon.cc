#include <algorithm>
#include <array>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "compat/dcgmi/fields.h"
#include "compat/dcgmi/output.h"
#include "compat/dcgmi/subsystems.h"

namespace gpuward::compat::dcgmi {
namespace {

constexpr auto kFlags = std::to_array<FlagSpec>({{'e', "field-id", "IDS"},
                                                 {'i', "entity-id", "ENTITIES"},
                                                 {'g', "group-id", "GROUP"},
                                                 {'d', "delay", "MS"},
                                                 {'c', "count", "N"},
                                                 {'l', "list"}});

constexpr std::size_t kEntityWidth = 16;
constexpr std::int64_t kRoundsPerHeader = 14;

/// The device of one row. The row keeps its label while the device is missing, and follows the
/// device's UUID if the GPUs are renumbered.
struct WatchedDevice {
  std::string uuid;
  std::string label;
  std::optional<int> port = {};  ///< Set if the row is one NVLink of the GPU.
};

std::string FieldList() {
  const std::string border = std::string(80, '_') + '\n';
  std::string text =
      border + fmt::format("{:50}{:20}{:10}\n", "Long Name", "Short Name", "Field ID") + border;
  for (const DmonField& field : DmonFields())
    text += fmt::format("{:50} {:20}{}\n", field.long_name, field.short_name, field.id);
  return text;
}

Result<std::vector<DmonField>> ParseFields(std::string_view list) {
  std::vector<DmonField> fields;
  for (const std::string_view id : Split(list, ',')) {
    const auto found =
        std::ranges::find(DmonFields(), ParseInteger(id).value_or(-1), &DmonField::id);
    if (found == DmonFields().end()) {
      return BadInput("this dcgmi has no field " + Quoted(id),
                      "`dcgmi dmon -l` lists its fields, and `gpuward explain` every metric");
    }
    fields.push_back(*found);
  }
  return fields;
}

template <typename Cell>
std::string Line(std::string_view label, std::span<const DmonField> fields, Cell cell) {
  std::string line = Padded(fmt::format("{} ", label), kEntityWidth);
  for (const DmonField& field : fields) {
    const std::size_t max_width = field.width + 6;
    std::string text = Printable(cell(field));
    if (text.size() > max_width) text.replace(max_width - 3, std::string::npos, "...");
    line += Padded(text, max_width + 2);
  }
  return line + '\n';
}

std::string Header(std::span<const DmonField> fields) {
  return Line("#Entity", fields, [](const DmonField& field) { return field.short_name; }) +
         Line("ID", fields, [](const DmonField& field) { return field.unit; });
}

std::string LabelOf(const ResolvedEntity& entity) {
  return entity.partition ? fmt::format("GPU-I {}", *entity.id) : entity.Name();
}

std::string Round(const Node& node, std::span<const WatchedDevice> devices,
                  std::span<const DmonField> fields) {
  std::string text;
  for (const WatchedDevice& device : devices) {
    const ResolvedEntity entity = ResolveEntities(node, {&device.uuid, 1}).front();
    text += Line(device.label, fields, [&](const DmonField& field) {
      return entity.gpu ? field.ValueOf({{entity.gpu, entity.partition}, node, device.port})
                        : kAbsent;
    });
  }
  return text;
}

Result<std::vector<WatchedDevice>> SelectDevices(const HostEngine& engine, const Node& node,
                                                 const ParsedFlags& arguments) {
  std::string list = arguments.Text("entity-id");
  std::vector<LinkEntity> links;
  if (!engine.IsDisabled() && !arguments.Has("group-id")) links = TRY(TakeLinks(node, list));
  std::vector<std::string> uuids;
  if (links.empty()) {
    uuids = TRY(SelectedUuids(engine, node, arguments, "group-id"));
  } else if (!list.empty()) {
    uuids = TRY(engine.Entities(node, list));
  }
  std::vector<WatchedDevice> devices;
  for (const ResolvedEntity& entity : ResolveEntities(node, uuids))
    devices.push_back({entity.uuid, LabelOf(entity)});
  for (const auto& [gpu, port] : links)
    devices.push_back({gpu->identity.uuid, fmt::format("GPU {} LINK {}", *gpu->index, port), port});
  return devices;
}

Result<ExitStatus> Monitor(HostEngine& engine, const ParsedFlags& arguments) {
  if (TRY(arguments.OneOf({"field-id", "list"})) == "list") return Print(FieldList());
  const std::vector<DmonField> fields = TRY(ParseFields(arguments.Text("field-id")));
  const int delay = TRY(arguments.Integer("delay", 1, 1000));
  const int count = TRY(arguments.Integer("count", 0, 0));
  Node node = TRY(engine.ReadNode());
  const std::vector<WatchedDevice> devices = TRY(SelectDevices(engine, node, arguments));
  if (devices.empty() && !engine.IsDisabled())
    return Fail("there is no GPU or MIG instance to watch",
                "`gpuward list` shows this node's devices");

  TRY(Print(Header(fields)));
  for (std::int64_t round = 1; !devices.empty(); ++round) {
    TRY(Print(Round(node, devices, fields)));
    if (round == count || !SleepWhileOutputIsOpen(delay)) break;
    if (round > 1 && round % kRoundsPerHeader == 1) TRY(Print(Header(fields)));
    // Errors are ignored here, so that a job's log continues across a restart of the agent.
    node = engine.ReadNode().value_or(Node());
  }
  return ExitStatus::kDone;
}

}  // namespace

Subsystem DmonSubsystem() { return {"dmon", "gpuward watch", kFlags, Monitor}; }

}  // namespace gpuward::compat::dcgmi
