// gpuward: the command that people and scripts run.

#include <map>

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
    DeclareWatch(*Add(app_, "watch", "Show them again and again, as a table, CSV or JSON lines",
                      [this] { return Watch(invocation_, watch_); }));
    DeclareUse();
    DeclareHealth();
    DeclareBatch();
    Add(app_, "topology", "Show how the GPUs are connected",
        [this] { return Topology(invocation_); });
    CLI::App* explain =
        Add(app_, "explain", "Say what a metric means, how it is measured and why it is missing",
            [this] { return markdown_ ? ExplainInMarkdown() : Explain(invocation_, topic_); });
    explain->add_option(
        "metric", topic_,
        "A key or part of one, a collector, a Prometheus or DCGM name, or \"cores\"");
    explain->add_flag("--markdown", markdown_, "Print the reference page");
    Add(app_, "doctor", "Find faults in the set-up, and give their cures",
        [this] { return Doctor(invocation_); });
    Add(*app_.add_subcommand("config", "Work with the config file")->require_subcommand(1), "check",
        "Check it, and show what it means for this node",
        [this] { return CheckConfig(invocation_); })
        ->add_option_function<std::string>(
            "file", [this](const std::string& file) { invocation_.flags["config"] = file; });
    app_.add_subcommand("agent", "Run the agent");
    app_.add_subcommand("sim", "Change a simulated node while it runs");
  }

  Result<ExitStatus> Run(std::vector<std::string> words) {
    const std::vector<std::string> path = TakeForeignWords(words);
    Result<ExitStatus> outcome = Dispatch(std::move(words));
    if (!outcome && !path.empty())
      outcome.error().status = StatusOfFailure(path, outcome.error().status);
    return outcome;
  }

 private:
  using Action = std::function<Result<ExitStatus>()>;

  CLI::App* Add(CLI::App& parent, const std::string& name, const std::string& help, Action action) {
    CLI::App* command = parent.add_subcommand(name, help);
    actions_[command] = std::move(action);
    return command;
  }

  /// Takes out what is not ours to parse: `run`'s command, and the arguments that TORQUE gives a
  /// hook. Gives the names of the command and its subcommand.
  std::vector<std::string> TakeForeignWords(std::vector<std::string>& words) {
    std::vector<std::string> path;
    const CLI::App* command = &app_;
    for (auto word = words.begin(); word != words.end(); ++word) {
      const bool own = word->starts_with('-') && *word != "--";
      if (!own &&
          (path == std::vector<std::string>{"run"} || (path.size() == 2 && path[0] == "batch"))) {
        (path[0] == "run" ? run_.command : batch_.arguments)
            .assign(word + (*word == "--" ? 1 : 0), words.end());
        words.erase(word, words.end());
        break;
      }
      if (own) {
        const CLI::Option* option = command->get_option_no_throw(*word);
        if (!option) option = app_.get_option_no_throw(*word);
        if (option != nullptr && option->get_items_expected_min() > 0 && word + 1 != words.end())
          ++word;
        continue;
      }
      const auto named =
          command->get_subcommands([&](const CLI::App* sub) { return sub->get_name() == *word; });
      if (named.empty()) break;
      command = named.front();
      path.push_back(*word);
    }
    return path;
  }

  /// Some commands' callers read a meaning of their own into the usual 1 and 2.
  static ExitStatus StatusOfFailure(const std::vector<std::string>& path, ExitStatus usual) {
    if (path[0] == "health") return static_cast<ExitStatus>(3);
    if (path[0] == "run" && usual <= ExitStatus::kBadInput) return static_cast<ExitStatus>(125);
    return path[0] == "batch" && path.size() == 2 && path[1] != "gres" ? ExitStatus::kDone : usual;
  }

  Result<ExitStatus> Dispatch(std::vector<std::string> words) {
    TRY(BecomeSibling(words));
    try {
      std::ranges::reverse(words);
      app_.parse(words);
    } catch (const CLI::Success& request) {
      return static_cast<ExitStatus>(app_.exit(request));
    } catch (const CLI::ParseError& error) {
      const std::vector<std::string> unknown = app_.remaining();
      if (!app_.get_subcommands().empty()) {
        return Refuse(error.what(), fmt::format("see `gpuward {} --help`",
                                                app_.get_subcommands().front()->get_name()));
      }
      if (unknown.empty() || unknown.front().starts_with('-'))
        return Refuse(error.what(), "see `gpuward --help`");
      return UnknownCommand(unknown.front());
    }
    const CLI::App* command = &app_;
    while (!command->get_subcommands().empty()) command = command->get_subcommands().front();
    return actions_.contains(command) ? actions_.at(command)() : List(invocation_, all_);
  }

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

  void DeclareSince(CLI::App& command, const std::string& usual) {
    command
        .add_option("--since", period_.since,
                    fmt::format("90s, 1h30m, \"2 hours\", 2026-12-25, 14:30 [{}]", usual))
        ->type_name("TIME");
  }

  void DeclarePeriod(CLI::App& command, const std::string& usual) {
    DeclareSince(command, usual);
    command.add_option("--until", period_.until, "Likewise [now]")->type_name("TIME");
  }

  void DeclareUse() {
    DeclarePeriod(
        *Add(app_, "stats", "Sum up a stretch of history: peak memory, utilization, energy",
             [this] { return Stats(invocation_, period_); }),
        "10m");
    Add(app_, "run", "Run the command that follows, then report what it used of the GPUs",
        [this] { return cli::Run(invocation_, run_); })
        ->add_option("-o,--output", run_.output, "Write the report there, and not to stderr")
        ->type_name("FILE");

    CLI::App& job =
        *app_.add_subcommand("job", "Account for a job's use of its GPUs")->require_subcommand(1);
    CLI::App* start = Add(job, "start", "Start one on the GPUs that --gpu names, and print its ID",
                          [this] { return StartJob(invocation_, job_); });
    start->add_option("id", job_.id, "Any text but a scheduler's job ID [a new one]");
    start->add_option("--name", job_.name, "A description");
    Add(job, "stop", "Stop one, and report on it", [this] { return StopJob(invocation_, job_); })
        ->add_option("id", job_.id)
        ->required();
    CLI::App* show = Add(job, "show", "Report on one, running or not",
                         [this] { return ShowJob(invocation_, job_); });
    show->add_option("id", job_.id)->required();
    show->add_option("--run", job_.run, "Which of its runs [the last]");
    CLI::App* list = Add(job, "list", "List them, newest first",
                         [this] { return ListJobs(invocation_, job_, period_); });
    DeclareSince(*list, "any");
    list->add_option("--limit", job_.limit, "At most this many, up to 1000 [50]");
  }

  void DeclareHealth() {
    CLI::App& health = *Add(app_, "health",
                            "Say what is wrong and what to do. Exits 0, 1, 2 or 3, as Nagios wants",
                            [this] { return ShowHealth(invocation_); });
    health.require_subcommand(0, 1);
    Add(health, "clear", "Forget the GPUs' Xids and errors, the fatal ones too",
        [this] { return ClearHealth(invocation_); });
    Add(health, "accept", "No longer expect the GPUs that are missing",
        [this] { return AcceptHealth(invocation_); });
    CLI::App* events = Add(app_, "events", "List Xids and changes of health",
                           [this] { return Events(invocation_, period_, follow_); });
    DeclarePeriod(*events, "any");
    events->add_flag("-f,--follow", follow_, "Go on with each new one")->excludes("--until");
  }

  void DeclareBatch() {
    CLI::App& batch =
        *app_.add_subcommand("batch", "Hooks for Slurm and TORQUE")->require_subcommand(1);
    const auto hook = [&](const std::string& name, const std::string& help) {
      CLI::App* command =
          Add(batch, name, help, [this, name] { return RunHook(invocation_, name, batch_); });
      command->add_option("--timeout", batch_.timeout, "Return by then, whatever happens [15s]")
          ->type_name("DURATION");
      command
          ->add_option("--drain-on", batch_.drain_on,
                       "The mildest health that drains the node [critical]")
          ->check(CLI::IsMember({"warning", "critical"}));
      command->add_option("--pbs-home", batch_.pbs_home, "[$PBS_HOME, else /var/spool/torque]")
          ->type_name("DIR");
      return command;
    };
    hook("prolog", "Open the job, and claim its GPUs")
        ->add_option("--gres-conf", batch_.gres_conf, "[beside slurm.conf]")
        ->type_name("FILE");
    CLI::App* epilog =
        hook("epilog", "Close the job, look for leftover processes, and leave a report");
    epilog->add_flag("--kill", batch_.kill, "Kill the job's leftover processes");
    epilog
        ->add_option("--report-dir", batch_.report_dir,
                     "[the job's directory; with TORQUE, the user's home]")
        ->type_name("DIR");
    epilog->add_flag("--no-report", batch_.no_report, "Leave no report");
    hook("healthcheck", "Drain a node that has a bad GPU, and resume it once it is well")
        ->add_option("--scheduler", batch_.scheduler, "[the one that is there]")
        ->check(CLI::IsMember({"slurm", "torque"}));
    Add(batch, "gres", "Print a gres.conf for this node",
        [this] { return PrintGres(invocation_); });
  }

  CLI::App app_{"Watches GPUs. Works with or without a running agent.", "gpuward"};
  std::map<const CLI::App*, Action> actions_;
  Invocation invocation_;
  Period period_;
  JobOptions job_;
  RunOptions run_;
  BatchOptions batch_;
  bool follow_ = false;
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
    return cli::CommandLine().Run({argv + 1, argv + argc});
  });
}
