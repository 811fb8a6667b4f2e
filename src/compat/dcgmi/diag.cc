#include <algorithm>
#include <array>

#include "base/system/process.h"
#include "base/text/strings.h"
#include "compat/dcgmi/output.h"
#include "compat/dcgmi/subsystems.h"

namespace gpuward::compat::dcgmi {
namespace {

constexpr auto kFlags = std::to_array<FlagSpec>(
    {{'r', "run", "1"}, {'g', "group", "GROUP"}, {'i', "entity-id", "ENTITIES"}, {'v', "verbose"}});

constexpr std::size_t kNameWidth = 25;
constexpr std::size_t kResultWidth = 46;

/// The overall grade is the highest of the GPUs' grades in this order.
enum class Grade { kSkip, kPass, kWarn, kFail };
constexpr auto EnumNamesOf(Grade) { return NameList("Skip", "Pass", "Warn", "Fail"); }

Grade GradeOf(const SystemHealth& result) {
  if (!result.checked) return Grade::kSkip;
  if (result.health == Health::kOk) return Grade::kPass;
  return result.health == Health::kWarning ? Grade::kWarn : Grade::kFail;
}

std::string Rows(std::string name, std::string_view result) {
  std::string text;
  for (const std::string& line : Wrapped(result, kResultWidth))
    text += Row(std::exchange(name, ""), kNameWidth, line, kResultWidth);
  return text;
}

std::string Divider(std::string_view title) {
  return fmt::format("|{:-<27}+{:-<48}|\n", fmt::format("-----  {}  ", title), "");
}

std::string Metadata(const Node& node, std::span<const ResolvedEntity> entities) {
  std::string text = Rows("DCGM Version", fmt::format("{} (gpuward {})", kAbsent, Version()));
  // "passive" is in lower case, because scripts search the output for "Pass".
  text += Rows("Checks", "passive: from readings, with no test run");
  std::vector<std::string> devices;
  std::string_view driver;
  for (const ResolvedEntity& entity : entities) {
    if (!entity.gpu) continue;
    const std::string& id = entity.gpu->identity.pci_id;
    devices.push_back(id.empty() ? kAbsent : id.substr(id.find(':') + 1));
    if (driver.empty()) driver = DriverVersionOf(node, entity.gpu->vendor);
  }
  if (!driver.empty()) text += Rows("Driver Version Detected", driver);
  if (!devices.empty()) text += Rows("GPU Device IDs Detected", Join(devices, ", "));
  return text;
}

/// Appends the system's rows to `text`, and returns the system's overall grade.
Grade GradeSystem(const Node& node, std::span<const ResolvedEntity> entities, HealthSystem system,
                  std::string& text) {
  Grade overall = Grade::kSkip;
  std::string rows;
  for (const ResolvedEntity& entity : entities) {
    const SystemHealth result = CheckSystem(node, entity, system);
    overall = std::max(overall, GradeOf(result));
    std::string name = entity.Name();
    std::erase(name, ' ');
    rows += Rows("", fmt::format("{}: {}", name, EnumName(GradeOf(result))));
    for (const std::string& message : result.messages)
      rows += Rows(entity.id ? "Warning: " + name : "Warning", message);
  }
  text += Rows(fmt::format("{} (passive)", EnumName(system)), EnumName(overall)) + rows;
  return overall;
}

Result<ExitStatus> Diagnose(HostEngine& engine, const ParsedFlags& arguments) {
  const std::string level = Lower(arguments.Text("run", "1"));
  if (level != "1" && level != "short" && level != "quick") {
    return BadInput(
        fmt::format("this dcgmi supports only -r 1, because level {} would run tests on the GPUs",
                    Quoted(level)),
        "use `gpuward health` to see what the GPUs' readings show");
  }
  const Node node = TRY(engine.ReadNode());
  const std::vector<ResolvedEntity> entities =
      ResolveEntities(node, TRY(SelectedUuids(engine, node, arguments, "group")));
  if (entities.empty() && !engine.IsDisabled())
    return FailAsDcgm(DcgmStatus::kEmptyGroup,
                      "Unable to run diagnostic. There is no GPU to check.");

  std::string text = "Successfully ran diagnostic for group.\n" +
                     Border('-', kNameWidth, kResultWidth) + Rows("Diagnostic", "Result") +
                     Border('=', kNameWidth, kResultWidth) + Divider("Metadata") +
                     Metadata(node, entities) + Divider("Deployment");
  Grade overall = Grade::kSkip;
  for (const HealthSystem system : kAllValues<HealthSystem>)
    overall = std::max(overall, GradeSystem(node, entities, system, text));
  TRY(Print(text + Border('-', kNameWidth, kResultWidth)));
  return overall == Grade::kFail ? static_cast<ExitStatus>(DcgmStatus::kDiagnosticFailed)
                                 : ExitStatus::kDone;
}

}  // namespace

Subsystem DiagSubsystem() { return {"diag", "gpuward health", kFlags, Diagnose}; }

}  // namespace gpuward::compat::dcgmi
