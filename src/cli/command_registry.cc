#include "cli/command_registry.h"

#include "api/fleet_documents.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "cli/help.h"
#include "cli/source/local_source.h"

namespace gpuward::cli {
namespace {

/// Each of these commands is a program of its own, which parses its own arguments.
constexpr auto kSeparatePrograms = NameList("agent", "kube", "server", "sim");

bool ContainsToken(std::string_view word) {
  const std::size_t start = word.find("gpuward_");
  return start != std::string_view::npos && api::AuthorityPinOf(Trim(word.substr(start)));
}

/// Some commands cannot fail with the statuses 1 and 2. Nagios reads those as verdicts, the caller
/// of `run` as the wrapped command's status, and a scheduler as a broken node.
ExitStatus StatusOfFailure(const std::vector<std::string>& path, ExitStatus status) {
  if (path[0] == "health" && (path.size() == 1 || status != ExitStatus::kBadInput))
    return static_cast<ExitStatus>(3);
  if (path[0] == "diag" && path.size() == 1) return static_cast<ExitStatus>(3);
  if (path[0] == "run" && status <= ExitStatus::kBadInput) return static_cast<ExitStatus>(125);
  return path[0] == "batch" && path.size() == 2 && path[1] != "gres" ? ExitStatus::kDone : status;
}

}  // namespace

CommandRegistry::CommandRegistry(CLI::App& app, DelegateHandler delegate)
    : parser_(app, CommandExamples()), delegate_(std::move(delegate)) {}

Result<ExitStatus> CommandRegistry::Run(const std::vector<std::string>& words) {
  arguments_ = parser_.Classify(words);
  Result<ExitStatus> outcome =
      std::ranges::any_of(words, ContainsToken)
          ? BadInput("an argument holds a token, which `ps` shows to everybody",
                     "put the token in GPUWARD_TOKEN, or in a file that you name with --token-file")
          : Dispatch();
  if (!outcome && !arguments_.path.empty())
    outcome.error().exit_status = StatusOfFailure(arguments_.path, outcome.error().exit_status);
  return outcome;
}

Result<ExitStatus> CommandRegistry::Dispatch() {
  const std::vector<std::string>& path = arguments_.path;
  if (!path.empty() && std::ranges::count(kSeparatePrograms, path.front()) > 0) {
    std::vector<std::string> command = arguments_.without_path;
    command.insert(command.begin(), PathBesideProgram("gpuward-" + path.front()));
    return Execute(command);
  }
  if (!TRY(parser_.Parse(arguments_))) return ExitStatus::kDone;
  const auto& [accepted, handler] = commands_.at(arguments_.command);
  if (accepted.node && !accepted.settings.empty()) TRY(CheckSettings(accepted));
  if (const auto* local = std::get_if<LocalCommand>(&handler)) return (*local)();
  const auto* on_source = std::get_if<SourceCommand>(&handler);
  if (on_source && !common_.TargetsFleet()) return (*on_source)(*NewLocalSource(common_));
  // A user who names a server means the fleet, so the command must not fall back to this node.
  if (on_source && common_.nodes.empty()) {
    return BadInput("--server, --token-file and --ca-file are for the fleet",
                    "name its nodes with --node");
  }
  return delegate_({path.empty() ? "list" : Join(path, " "), common_, parameters_,
                    on_source ? *on_source : nullptr});
}

Result<> CommandRegistry::CheckSettings(const AcceptedOptions& accepted) const {
  const bool on_fleet = common_.TargetsFleet();
  std::string allowed(on_fleet ? config::kFlagsToReachServer : accepted.settings);
  for (const CommandArguments::Option& given : arguments_.options) {
    if (config::OptionsNamed(given.flag).empty()) allowed += " " + given.flag;
  }
  return arguments_.AllowOnly(allowed, on_fleet ? "for nodes of the fleet" : "without --node");
}

CLI::App* CommandRegistry::Add(CLI::App& parent, const std::string& name, const std::string& help,
                               const AcceptedOptions& accepted, Handler handler) {
  return Register(parent.add_subcommand(name, help), accepted, std::move(handler));
}

CLI::App* CommandRegistry::Register(CLI::App* command, const AcceptedOptions& accepted,
                                    Handler handler) {
  if (accepted.json) command->add_flag("--json", common_.json, "Print JSON");
  if (accepted.gpu) {
    command
        ->add_option(
            "--gpu", common_.gpus,
            "Select GPUs: 2, 0-3, nvidia:1, a UUID, a PCI address or ID, name:GLOB, visible")
        ->type_name("SELECTORS")
        ->allow_extra_args(false);
  }
  if (accepted.node) {
    command
        ->add_option("--node", common_.nodes,
                     "Select nodes of the fleet: gpu[01-16], a glob, or all")
        ->type_name("HOSTS")
        ->allow_extra_args(false);
  }
  config::DeclareOptions(
      *command, common_.flags,
      fmt::format("{} {}", accepted.settings,
                  accepted.node || accepted.server ? config::kFlagsToReachServer : ""));
  commands_[command] = {accepted, std::move(handler)};
  return command;
}

CLI::Option* CommandRegistry::AddParameter(CLI::App* command, const std::string& flag,
                                           std::string_view name, const std::string& help) {
  return command->add_option_function<std::string>(
      flag, [this, name](const std::string& text) { parameters_[name] = text; }, help);
}

CLI::Option* CommandRegistry::AddSwitch(CLI::App* command, const std::string& flag,
                                        std::string_view name, const std::string& help) {
  return command->add_flag_callback(flag, [this, name] { parameters_[name] = "true"; }, help);
}

}  // namespace gpuward::cli
