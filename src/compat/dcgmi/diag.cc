#include <algorithm>
#include <array>

#include "base/system/process.h"
#include "base/text/strings.h"
#include "compat/dcgmi/output.h"
#include "compat/dcgmi/subsystems.h"

namespace gpuward::compat::dcgmi {
namespace {

constexpr auto kFlags = std::to_array<Flag>(
    {{'r', "run", "1"}, {'g', "group", "GROUP"}, {'i', "entity-id", "ENTITIES"}, {'v', "verbose"}});

constexpr std::size_t kNameWidth = 25;
constexpr std::size_t kResultWidth = 46;

/// In the order in which one GPU's overrules another's.
enum class Grade { kSkip, kPass, kWarn, kFail };
constexpr auto WordsOf(Grade) { return Words("Skip", "Pass", "Warn", "Fail"); }

Grade GradeOf(const Finding& finding) {
  if (!finding.checked) return Grade::kSkip;
  if (finding.health == Health::kOk) return Grade::kPass;
  return finding.health == Health::kWarning ? Grade::kWarn : Grade::kFail;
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

std::string Metadata(const Node& node, std::span<const Entity> entities) {
  std::string text = Rows("DCGM Version", fmt::format("{} (gpuward {})", kAbsent, Version()));
  // In lower case, as scripts search for "Pass".
  text += Rows("Checks", "passive: from readings, with no test run");
  std::vector<std::string> devices;
  std::string_view driver;
  for (const Entity& entity : entities) {
    if (!entity.gpu) continue;
    const std::string& id = entity.gpu->identity.pci_id;
    devices.push_back(id.empty() ? kAbsent : id.substr(id.find(':') + 1));
    if (driver.empty()) driver = DriverVersionOf(node, entity.gpu->vendor);
  }
  if (!driver.empty()) text += Rows("Driver Version Detected", driver);
  if (!devices.empty()) text += Rows("GPU Device IDs Detected", Join(devices, ", "));
  return text;
}

/// Adds the system's rows to `text`.
Grade Judge(const Node& node, std::span<const Entity> entities, System system, std::string& text) {
  Grade overall = Grade::kSkip;
  std::string rows;
  for (const Entity& entity : entities) {
    const Finding finding = Examine(node, entity, system);
    overall = std::max(overall, GradeOf(finding));
    std::string name = entity.Name();
    std::erase(name, ' ');
    rows += Rows("", fmt::format("{}: {}", name, Word(GradeOf(finding))));
    for (const std::string& message : finding.messages)
      rows += Rows(entity.id ? "Warning: " + name : "Warning", message);
  }
  text += Rows(fmt::format("{} (passive)", Word(system)), Word(overall)) + rows;
  return overall;
}

Result<ExitStatus> Diagnose(Host& host, const Arguments& arguments) {
  const std::string level = Lower(arguments.Text("run", "1"));
  if (level != "1" && level != "short" && level != "quick") {
    return BadInput(
        fmt::format("this dcgmi has only -r 1: {} would run tests on the GPUs", Quoted(level)),
        "`gpuward health` says what their readings show");
  }
  const Node node = TRY(host.Read());
  const std::vector<Entity> entities = Resolve(node, TRY(Chosen(host, node, arguments, "group")));
  if (entities.empty() && !host.IsOff())
    return FailAsDcgm(DcgmStatus::kEmptyGroup,
                      "Unable to run diagnostic. There is no GPU to check.");

  std::string text = "Successfully ran diagnostic for group.\n" +
                     Rule('-', kNameWidth, kResultWidth) + Rows("Diagnostic", "Result") +
                     Rule('=', kNameWidth, kResultWidth) + Divider("Metadata") +
                     Metadata(node, entities) + Divider("Deployment");
  Grade overall = Grade::kSkip;
  for (const System system : kAll<System>)
    overall = std::max(overall, Judge(node, entities, system, text));
  TRY(Print(text + Rule('-', kNameWidth, kResultWidth)));
  return overall == Grade::kFail ? static_cast<ExitStatus>(DcgmStatus::kDiagnosticFailed)
                                 : ExitStatus::kDone;
}

}  // namespace

Subsystem DiagSubsystem() { return {"diag", "gpuward health", kFlags, Diagnose}; }

}  // namespace gpuward::compat::dcgmi
