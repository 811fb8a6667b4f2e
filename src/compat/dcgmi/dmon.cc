#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "compat/dcgmi/fields.h"
#include "compat/dcgmi/output.h"
#include "compat/dcgmi/subsystems.h"

namespace gpuward::compat::dcgmi {
namespace {

constexpr auto kFlags = std::to_array<Flag>({{'e', "field-id", "IDS"},
                                             {'i', "entity-id", "ENTITIES"},
                                             {'g', "group-id", "GROUP"},
                                             {'d', "delay", "MS"},
                                             {'c', "count", "N"},
                                             {'l', "list"}});

constexpr std::size_t kEntityWidth = 16;
constexpr std::int64_t kRoundsPerHeader = 14;

/// A row keeps its label while its GPU is away, and follows the GPU if that is renumbered.
struct Subject {
  std::string uuid;
  std::string label;
};

std::string FieldList() {
  const std::string rule = std::string(80, '_') + '\n';
  std::string text =
      rule + fmt::format("{:50}{:20}{:10}\n", "Long Name", "Short Name", "Field ID") + rule;
  for (const Field& field : Fields())
    text += fmt::format("{:50} {:20}{}\n", field.long_name, field.short_name, field.id);
  return text;
}

Result<std::vector<Field>> ParseFields(std::string_view list) {
  std::vector<Field> fields;
  for (const std::string_view id : Split(list, ',')) {
    const auto found = std::ranges::find(Fields(), ParseInteger(id).value_or(-1), &Field::id);
    if (found == Fields().end()) {
      return BadInput("this dcgmi has no field " + Quoted(id),
                      "`dcgmi dmon -l` lists its fields, and `gpuward explain` every metric");
    }
    fields.push_back(*found);
  }
  return fields;
}

template <typename Cell>
std::string Line(std::string_view label, std::span<const Field> fields, Cell cell) {
  std::string line = Padded(fmt::format("{} ", label), kEntityWidth);
  for (const Field& field : fields) {
    const std::size_t room = field.width + 6;
    std::string text = Printable(cell(field));
    if (text.size() > room) text.replace(room - 3, std::string::npos, "...");
    line += Padded(text, room + 2);
  }
  return line + '\n';
}

std::string Header(std::span<const Field> fields) {
  return Line("#Entity", fields, [](const Field& field) { return field.short_name; }) +
         Line("ID", fields, [](const Field& field) { return field.unit; });
}

std::string LabelOf(const Entity& entity) {
  return entity.instance ? fmt::format("GPU-I {}", *entity.id) : entity.Name();
}

std::string Round(const Node& node, std::span<const Subject> subjects,
                  std::span<const Field> fields) {
  std::string text;
  for (const Subject& subject : subjects) {
    const Entity entity = Resolve(node, {&subject.uuid, 1}).front();
    text += Line(subject.label, fields, [&](const Field& field) {
      return entity.gpu ? field.ValueOf({{entity.gpu, entity.instance}, node}) : kAbsent;
    });
  }
  return text;
}

/// False as soon as nobody reads the output any more.
bool Pause(int milliseconds) {
  pollfd out{.fd = STDOUT_FILENO, .events = 0, .revents = 0};
  return poll(&out, 1, milliseconds) <= 0;
}

Result<ExitStatus> Monitor(Host& host, const Arguments& arguments) {
  if (TRY(arguments.OneOf({"field-id", "list"})) == "list") return Print(FieldList());
  const std::vector<Field> fields = TRY(ParseFields(arguments.Text("field-id")));
  const int delay = TRY(arguments.Integer("delay", 1, 1000));
  const int count = TRY(arguments.Integer("count", 0, 0));
  Node node = TRY(host.Read());
  std::vector<Subject> subjects;
  for (const Entity& entity : Resolve(node, TRY(Chosen(host, node, arguments, "group-id"))))
    subjects.push_back({entity.uuid, LabelOf(entity)});
  if (subjects.empty() && !host.IsOff())
    return Fail("there is no GPU or MIG instance to watch", "`gpuward list` shows this node's");

  TRY(Print(Header(fields)));
  for (std::int64_t round = 1; !subjects.empty(); ++round) {
    TRY(Print(Round(node, subjects, fields)));
    if (round == count || !Pause(delay)) break;
    if (round > 1 && round % kRoundsPerHeader == 1) TRY(Print(Header(fields)));
    // A job's log should outlast a restart of the agent.
    node = host.Read().value_or(Node());
  }
  return ExitStatus::kDone;
}

}  // namespace

Subsystem DmonSubsystem() { return {"dmon", "gpuward watch", kFlags, Monitor}; }

}  // namespace gpuward::compat::dcgmi
