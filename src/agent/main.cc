// The program gpuward-agent, which `gpuward agent` executes.

#include <malloc.h>

#include "agent/startup.h"
#include "base/command_parser.h"
#include "base/system/process.h"

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&]() -> Result<ExitStatus> {
    // By default, glibc raises this threshold after each large response, and then keeps the memory.
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    FillStandardDescriptors();
    CLI::App app("Watches this node's GPUs and serves their readings. SIGHUP reloads the config.",
                 "gpuward agent");
    app.set_version_flag("--version", "gpuward " + std::string(Version()));
    auto* background =
        app.add_flag("--background")
            ->description("Start the agent in the background, and return once it is ready");
    auto* stop =
        app.add_flag("--stop")->description("Stop the running agent")->excludes(background);
    const auto* status =
        app.add_flag("--status")
            ->description("Print the running agent's PID, or exit with status 1 if none runs")
            ->excludes(background, stop);
    const auto* follow =
        app.add_flag("--follow-config")->description("Reload the config file whenever it changes");
    const auto* on_demand = app.add_flag("--on-demand")->group("")->excludes(background, stop);
    config::FlagValues flags;
    config::DeclareOptions(
        app, flags, fmt::format("{} {}", config::kFlagsOfAnyAgent, config::kFlagsOfAgentCommand));
    const CommandParser parser(app, {"gpuward agent --background", "gpuward agent --simulate h100",
                                     "gpuward agent --stop"});
    const CommandArguments given = parser.Classify({argv + 1, argv + argc});
    if (!TRY(parser.Parse(given))) return ExitStatus::kDone;
    if (*stop || *status) {
      const std::string mode = *stop ? "--stop" : "--status";
      TRY(given.AllowOnly(fmt::format("{} {}", mode, config::kFlagsToFindAgent), "with " + mode));
    }

    if (*stop) return agent::RunStop(flags);
    if (*status) return agent::RunStatus(flags);
    if (*on_demand) return agent::RunAgent(flags, agent::AgentMode::kOnDemand, false);
    return agent::RunAgent(
        flags, *background ? agent::AgentMode::kBackground : agent::AgentMode::kForeground,
        follow->count() > 0);
  });
}
