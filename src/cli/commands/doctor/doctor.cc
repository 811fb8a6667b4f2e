#include <fcntl.h>

#include <algorithm>

#include "base/formats/json_writer.h"
#include "base/system/file.h"
#include "base/text/unicode.h"
#include "cli/commands/doctor/capture.h"
#include "cli/commands/commands.h"
#include "cli/source/local_agent.h"
#include "cli/commands/doctor/setup_checks.h"
#include "cli/render/terminal.h"

namespace gpuward::cli {
namespace {

Check CheckConfigFile(const NodeSource& source) {
  if (const auto& error = source.ConfigError()) {
    return {Verdict::kFault, "bad_config", error->message,
            error->hint.empty() ? "correct the file" : error->hint};
  }
  const std::string& file = source.Settings().file;
  return {Verdict::kOk, "config",
          file.empty() ? "no config file was found or given" : file + " is valid"};
}

std::string Text(const std::vector<Check>& checks) {
  constexpr std::array kTints{Tint::kGreen, Tint::kYellow, Tint::kRed};
  constexpr std::size_t kIndent = 7;
  const Terminal terminal = Terminal::OfStdout();
  std::string text;
  for (const Check& check : checks) {
    text += terminal.Wrap(fmt::format("{:<7}{}", Word(check.verdict), check.message),
                          kTints[static_cast<std::size_t>(check.verdict)], kIndent);
    if (!check.hint.empty())
      text += terminal.Wrap("       cure: " + check.hint, Tint::kNone, kIndent);
  }
  return text;
}

std::string Json(const std::vector<Check>& checks, const std::string& node, bool simulated,
                 bool sound) {
  JsonWriter json;
  json.Object([&] {
    json.Field("node", node);
    json.Field("simulated", simulated);
    json.Field("ok", sound);
    json.Key("checks").Objects(checks, [&](const Check& check) {
      json.Field("verdict", Word(check.verdict));
      json.Field("code", check.code);
      json.Field("message", check.message);
      json.Key("cure").TextOrNull(check.hint);
    });
  });
  return std::move(json).Finish();
}

Result<> Capture(const Result<Node>& node, const std::string& path) {
  if (!node) return Fail("nothing was captured: " + node.error().message, node.error().hint);
  const Fd file = TRY(Open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666));
  TRY(WriteAll(file.Get(), ScenarioOf(*node)));
  fmt::print(stderr, "gpuward: captured the node in {}\n", Printable(path));
  return {};
}

}  // namespace

Result<ExitStatus> Doctor(const Invocation& invocation, const std::optional<std::string>& capture) {
  NodeSource source = TRY(NodeSource::Open(invocation.flags));
  const config::Config& config = source.Settings();
  const Result<Node> node = source.Read();
  const bool simulated = !(node ? node->simulation : config.simulate).empty();

  std::vector<Check> checks{CheckConfigFile(source)};
  if (node) {
    std::ranges::move(CheckNode(*node, config), std::back_inserter(checks));
    for (const std::string& warning : source.Overruled(*node)) {
      checks.push_back(
          {Verdict::kNote, "overruled", warning, "restart the agent with that setting"});
    }
  } else if (!source.ConfigError()) {
    const Error& error = node.error();
    checks.push_back(
        {Verdict::kFault, "cannot_start", error.message,
         error.hint.empty() ? "check the installation and --runtime-dir" : error.hint});
  }
  // This machine's own cards have nothing to do with a simulated node.
  if (!simulated || config.sysroot != "/" || !config.proc_root.empty())
    std::ranges::move(CheckMachine(config), std::back_inserter(checks));

  const bool sound = std::ranges::count(checks, Verdict::kFault, &Check::verdict) == 0;
  TRY(Print(invocation.json ? Json(checks, node ? node->name : config.node_name, simulated, sound)
                            : Text(checks)));
  if (capture) TRY(Capture(node, *capture));
  return sound ? ExitStatus::kDone : ExitStatus::kFailed;
}

}  // namespace gpuward::cli
