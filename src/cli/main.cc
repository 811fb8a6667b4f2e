// gpuward: the command that people and scripts run.

#include <CLI/CLI.hpp>

#include "base/process.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/siblings.h"
#include "cli/terminal.h"

namespace gpuward::cli {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "gpuward " + std::string(Version()));
    app_.add_flag("--json", invocation_.json, "Print JSON");
    app_.add_option("--gpu", invocation_.gpus,
                    "Only these: 2, 0-3, nvidia:1, a UUID, a PCI address or ID, name:GLOB, visible")
        ->type_name("SELECTORS")
        ->allow_extra_args(false);
    config::DeclareOptions(app_, invocation_.flags, false);
    app_.fallthrough()->require_subcommand(0, 1);

    app_.add_subcommand("list", "Show the GPUs, their partitions and processes (the default)")
        ->add_flag("--all", all_, "Show every row, even if they do not fit the terminal");
    DeclareWatch(
        *app_.add_subcommand("watch", "Show them again and again, as a table, CSV or JSON lines"));
    app_.add_subcommand("topology", "Show how the GPUs are connected");
    CLI::App* explain = app_.add_subcommand(
        "explain", "Say what a metric means, how it is measured and why it is missing");
    explain->add_option(
        "metric", topic_,
        "A key or part of one, a collector, a Prometheus or DCGM name, or \"cores\"");
    explain->add_flag("--markdown", markdown_, "Print the reference page");
    app_.add_subcommand("doctor", "Find faults in the set-up, and give their cures");
    app_.add_subcommand("config", "Work with the config file")
        ->require_subcommand(1)
        ->add_subcommand("check", "Check it, and show what it means for this node")
        ->add_option_function<std::string>(
            "file", [this](const std::string& file) { invocation_.flags["config"] = file; });
    app_.add_subcommand("agent", "Run the agent");
    app_.add_subcommand("sim", "Change a simulated node while it runs");
  }

  Result<ExitStatus> Run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return static_cast<ExitStatus>(app_.exit(request));
    } catch (const CLI::ParseError& error) {
      const std::vector<std::string> unknown = app_.remaining();
      if (!app_.get_subcommands().empty() || unknown.empty() || unknown.front().starts_with('-')) {
        return Refuse(error.what(), "see `gpuward --help`");
      }
      return UnknownCommand(unknown.front());
    }
    if (app_.got_subcommand("watch")) return Watch(invocation_, watch_);
    if (app_.got_subcommand("topology")) return Topology(invocation_);
    if (app_.got_subcommand("explain"))
      return markdown_ ? ExplainInMarkdown() : Explain(invocation_, topic_);
    if (app_.got_subcommand("doctor")) return Doctor(invocation_);
    if (app_.got_subcommand("config")) return CheckConfig(invocation_);
    return List(invocation_, all_);
  }

 private:
  Result<ExitStatus> UnknownCommand(const std::string& word) const {
    if (word == "help") return Print(app_.help());
    std::vector<std::string_view> names;
    for (const CLI::App* command : app_.get_subcommands({}))
      names.emplace_back(command->get_name());
    return Refuse(
        "there is no command " + Quoted(word),
        fmt::format("the nearest is {}; all are {}", Nearest(word, names), Join(names, ", ")));
  }

  void DeclareWatch(CLI::App& watch) {
    watch.add_option("--format", watch_.format, "[table]")
        ->check(CLI::IsMember({"table", "csv", "json"}));
    watch.add_flag_callback("--csv", [this] { watch_.format = "csv"; }, "The same as --format csv");
    watch
        .add_option_function<std::string>(
            "--interval", [this](const std::string& text) { invocation_.flags["interval"] = text; },
            "Time between rounds [1s]")
        ->type_name("DURATION");
    watch.add_option("--count", watch_.count, "Stop after this many")
        ->check(CLI::Range(1, INT32_MAX).description(""));
    watch
        .add_option("--metrics", watch_.metrics, "The columns: keys from `gpuward explain`, or all")
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  CLI::App app_{"Watches GPUs. Works with or without a running agent.", "gpuward"};
  Invocation invocation_;
  WatchOptions watch_;
  std::string topic_;
  bool all_ = false;
  bool markdown_ = false;
};

}  // namespace
}  // namespace gpuward::cli

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&]() -> Result<ExitStatus> {
    FillStandardDescriptors();
    TRY(cli::BecomeSibling(std::vector<std::string>(argv + 1, argv + argc)));
    return cli::CommandLine().Run(argc, argv);
  });
}
