#include <fcntl.h>

#include <algorithm>

#include "base/formats/json_writer.h"
#include "base/system/file.h"
#include "base/text/unicode.h"
#include "cli/commands/commands.h"
#include "cli/commands/doctor/capture.h"
#include "cli/commands/doctor/setup_checks.h"
#include "cli/render/terminal.h"
#include "cli/source/local_agent.h"

namespace gpuward::cli {
namespace {

SetupCheck CheckConfigFile(const LocalAgent& agent) {
  if (const auto& error = agent.ConfigError()) {
    return {CheckLevel::kFault, "bad_config", error->message,
            error->hint.empty() ? "correct the file" : error->hint};
  }
  const std::string& file = agent.Settings().file;
  return {CheckLevel::kOk, "config",
          file.empty() ? "no config file was found or given" : file + " is valid"};
}

std::string ChecksText(const std::vector<SetupCheck>& checks) {
  constexpr std::array kStyles{TextStyle::kGreen, TextStyle::kYellow, TextStyle::kRed};
  constexpr std::size_t kIndent = 7;
  const Terminal terminal = Terminal::OfStdout();
  std::string text;
  for (const SetupCheck& check : checks) {
    text += terminal.Wrap(fmt::format("{:<7}{}", EnumName(check.verdict), check.message),
                          kStyles[static_cast<std::size_t>(check.verdict)], kIndent);
    if (!check.hint.empty())
      text += terminal.Wrap("       fix: " + check.hint, TextStyle::kNone, kIndent);
  }
  return text;
}

std::string ChecksJson(const std::vector<SetupCheck>& checks, const std::string& node,
                       bool simulated, bool healthy) {
  JsonWriter json;
  json.Object([&] {
    json.Field("node", node);
    json.Field("simulated", simulated);
    json.Field("ok", healthy);
    json.Key("checks").Objects(checks, [&](const SetupCheck& check) {
      json.Field("verdict", EnumName(check.verdict));
      json.Field("code", check.code);
      json.Field("message", check.message);
      json.Key("cure").TextOrNull(check.hint);
    });
  });
  return std::move(json).Finish();
}

Result<> WriteCapture(const Result<Node>& node, const std::string& path) {
  if (!node) return Fail("nothing was captured: " + node.error().message, node.error().hint);
  const Fd file = TRY(Open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666));
  TRY(WriteAll(file.Get(), ScenarioOf(*node)));
  fmt::print(stderr, "gpuward: captured the node in {}\n", Printable(path));
  return {};
}

}  // namespace

Result<ExitStatus> Doctor(const CommonOptions& common, const std::optional<std::string>& capture) {
  LocalAgent agent = TRY(LocalAgent::Open(common.flags));
  const config::Config& config = agent.Settings();
  const Result<Node> node = agent.Read();
  const bool simulated = !(node ? node->simulation : config.simulate).empty();

  std::vector<SetupCheck> checks{CheckConfigFile(agent)};
  if (node) {
    std::ranges::move(CheckNode(*node, config), std::back_inserter(checks));
    for (const std::string& warning : agent.IgnoredFlags(*node)) {
      checks.push_back(
          {CheckLevel::kNote, "overruled", warning, "restart the agent with that setting"});
    }
  } else if (!agent.ConfigError()) {
    const Error& error = node.error();
    checks.push_back(
        {CheckLevel::kFault, "cannot_start", error.message,
         error.hint.empty() ? "check the installation and --runtime-dir" : error.hint});
  }
  std::ranges::move(CheckServerNotifications(config), std::back_inserter(checks));
  // A simulated node has nothing to do with this machine's cards, unless a root directory is set.
  if (!simulated || config.sysroot != "/" || !config.proc_root.empty())
    std::ranges::move(CheckMachine(config), std::back_inserter(checks));

  const bool healthy = std::ranges::count(checks, CheckLevel::kFault, &SetupCheck::verdict) == 0;
  TRY(Print(common.json
                ? ChecksJson(checks, node ? node->name : config.node_name, simulated, healthy)
                : ChecksText(checks)));
  if (capture) TRY(WriteCapture(node, *capture));
  return healthy ? ExitStatus::kDone : ExitStatus::kFailed;
}

}  // namespace gpuward::cli
