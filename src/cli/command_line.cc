#include "cli/command_line.h"

#include <map>
#include <set>

#include <CLI/CLI.hpp>

#include "api/fleet_shapes.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/siblings.h"
#include "cli/terminal.h"

namespace gpuward::cli {
namespace {

using OnFleet = std::function<Result<ExitStatus>(const FleetCall&)>;

bool HoldsToken(std::string_view word) {
  const std::size_t start = word.find("gpuward_");
  return start != std::string_view::npos && api::PinIn(Trim(word.substr(start)));
}

class CommandLine {
 public:
  explicit CommandLine(OnFleet on_fleet) : on_fleet_(std::move(on_fleet)) {
    app_.set_version_flag("--version", "gpuward " + std::string(Version()));
    app_.add_flag("--json", invocation_.json, "Print JSON");
    app_.add_option("--gpu", invocation_.gpus,
                    "Only these: 2, 0-3, nvidia:1, a UUID, a PCI address or ID, name:GLOB, visible")
        ->type_name("SELECTORS")
        ->allow_extra_args(false);
    app_.add_option("--node", invocation_.nodes,
                    "These nodes of the fleet: gpu[01-16], a glob, all")
        ->type_name("HOSTS")
        ->allow_extra_args(false);
    config::DeclareOptions(app_, invocation_.flags, false);
    app_.fallthrough()->require_subcommand(0, 1);

    ForFleet(Add(app_, "list", "Show the GPUs, their partitions and processes (the default)",
                 [this] { return List(invocation_, all_); }))
        ->add_flag("--all", all_, "Show every row, even if they do not fit the terminal");
    DeclareWatch(*Add(app_, "watch", "Show them again and again, as a table, CSV or JSON lines",
                      [this] { return Watch(invocation_, watch_); }));
    ForFleet(Add(app_, "top", "Show them live, with graphs, on the whole screen", nullptr))
        ->footer("Also --gpu SELECTORS, and --node HOSTS or --server HOSTS for a fleet.");
    DeclareUse();
    DeclareHealth();
    DeclareControl();
    DeclareFleet();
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
        [this] { return Doctor(invocation_, capture_); })
        ->add_option("--capture", capture_,
                     "Also write the node there, with serials and names masked, for --simulate")
        ->type_name("FILE");
    Add(*app_.add_subcommand("config", "Work with the config file")->require_subcommand(1), "check",
        "Check it, and show what it means for this node",
        [this] { return CheckConfig(invocation_); })
        ->add_option_function<std::string>(
            "file", [this](const std::string& file) { invocation_.flags["config"] = file; });
    Add(app_, "compat",
        "Run the command that follows with fronts for nvidia-smi, NVML, dcgmi and TORQUE",
        [this] { return Compat(invocation_, run_.command, !no_nvml_); })
        ->add_flag("--no-nvml", no_nvml_, "Leave the real NVML in place, as NCCL needs");
    app_.add_subcommand("agent", "Run the agent");
    app_.add_subcommand("kube", "Offer this node's GPUs to Kubernetes");
    app_.add_subcommand("server", "Run a fleet's server");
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
  using Deed = std::function<Result<ExitStatus>()>;

  CLI::App* Add(CLI::App& parent, const std::string& name, const std::string& help, Deed action) {
    CLI::App* command = parent.add_subcommand(name, help);
    actions_[command] = std::move(action);
    return command;
  }

  /// Takes out what is not ours to parse: the command of `run` or `compat`, and the arguments that
  /// TORQUE gives a hook. Gives the names of the command and its subcommand.
  std::vector<std::string> TakeForeignWords(std::vector<std::string>& words) {
    std::vector<std::string> path;
    const CLI::App* command = &app_;
    for (auto word = words.begin(); word != words.end(); ++word) {
      const bool own = word->starts_with('-') && *word != "--";
      if (!own && TakesForeignWords(path)) {
        (path[0] == "batch" ? batch_.arguments : run_.command)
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

  static bool TakesForeignWords(const std::vector<std::string>& path) {
    if (path.size() == 1) return path[0] == "run" || path[0] == "compat";
    return path.size() == 2 && path[0] == "batch";
  }

  /// Some commands' callers read a meaning of their own into the usual 1 and 2.
  static ExitStatus StatusOfFailure(const std::vector<std::string>& path, ExitStatus usual) {
    if (path[0] == "health") return static_cast<ExitStatus>(3);
    if (path[0] == "run" && usual <= ExitStatus::kBadInput) return static_cast<ExitStatus>(125);
    return path[0] == "batch" && path.size() == 2 && path[1] != "gres" ? ExitStatus::kDone : usual;
  }

  Result<ExitStatus> Dispatch(std::vector<std::string> words) {
    if (std::ranges::any_of(words, HoldsToken)) {
      return Refuse("an argument holds a token, which `ps` shows to everybody",
                    "put it in a file and name that with --token-file, or in GPUWARD_TOKEN");
    }
    TRY(BecomeSibling(words));
    try {
      std::ranges::reverse(words);
      app_.parse(words);
    } catch (const CLI::Success& request) {
      return static_cast<ExitStatus>(app_.exit(request));
    } catch (const CLI::ParseError& error) {
      return Misuse(error);
    }
    auto [command, path] = Chosen();
    if (path.empty()) command = app_.get_subcommand(path.emplace_back("list"));
    const bool local = invocation_.nodes.empty() && actions_.at(command);
    // Whoever gives these means the fleet, and must not change this node instead.
    if (local && for_fleet_.contains(command) &&
        (invocation_.flags.contains("server") || invocation_.flags.contains("token_file")))
      return Refuse("--server and --token-file are for the fleet", "name its nodes with --node");
    if (local) return actions_.at(command)();
    if (!for_fleet_.contains(command))
      return Refuse(fmt::format("`gpuward {}` does not take --node", Join(path, " ")));
    return on_fleet_({Join(path, " "), invocation_, period_, control_, given_, follow_});
  }

  /// The command that has been parsed, and the names that lead to it.
  std::pair<const CLI::App*, std::vector<std::string>> Chosen() const {
    const CLI::App* command = &app_;
    std::vector<std::string> path;
    while (!command->get_subcommands().empty()) {
      command = command->get_subcommands().front();
      path.push_back(command->get_name());
    }
    return {command, path};
  }

  Result<ExitStatus> Misuse(const CLI::ParseError& error) const {
    const auto [command, path] = Chosen();
    const std::vector<std::string> unknown = app_.remaining(true);
    const std::string first = unknown.empty() ? "" : unknown.front();
    if (path.empty()) {
      if (first.empty() || first.starts_with('-'))
        return Refuse(error.what(), "see `gpuward --help`");
      return UnknownCommand(first);
    }
    const std::string name = "gpuward " + Join(path, " ");
    std::vector<std::string> known;
    if (command->get_require_subcommand_min() > 0) {
      for (const CLI::App* sub : command->get_subcommands({})) known.push_back(sub->get_name());
      return Refuse(fmt::format("`{}` takes one of {}", name, Join(known, ", ")));
    }
    if (!first.starts_with("--")) return Refuse(error.what(), fmt::format("see `{} --help`", name));
    for (const CLI::App* owner : {command, &app_}) {
      for (const CLI::Option* option : owner->get_options()) known.push_back(option->get_name());
    }
    const std::string flag = first.substr(0, first.find('='));
    return Refuse(
        fmt::format("there is no option {}", Quoted(flag)),
        fmt::format("the nearest is {}; see `{} --help`",
                    Nearest(flag, std::vector<std::string_view>(known.begin(), known.end())),
                    name));
  }

  CLI::App* ForFleet(CLI::App* command) {
    command->footer(
        actions_.at(command)
            ? "Also --gpu SELECTORS, --json, and --node HOSTS for nodes of a fleet."
            : "Also --server HOSTS, --token-file FILE (- is stdin), --ca-file FILE and --json.");
    for_fleet_.insert(command);
    return command;
  }

  /// An option or a positional that goes to the server or the agent as it is typed.
  CLI::Option* Pass(CLI::App* command, const std::string& flag, std::string_view name,
                    const std::string& help) {
    return command->add_option_function<std::string>(
        flag, [this, name](const std::string& text) { given_[name] = text; }, help);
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
    CLI::App* run =
        Add(app_, "run", "Run the command that follows, then report what it used of the GPUs",
            [this] { return cli::Run(invocation_, run_); });
    run->add_option("-o,--output", run_.output, "Write the report there, and not to stderr")
        ->type_name("FILE");
    run->add_option("--html", run_.html, "Also write it there as a web page, with plots")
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
    show->add_flag("--html", job_.html, "Print it as one web page, with plots");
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
    ForFleet(&health);
    const auto decide = [this] { return DecideOnHealth(invocation_, control_); };
    Gives(ForFleet(
              Add(health, "clear", "Forget the GPUs' Xids and errors, the fatal ones too", decide)),
          Action::kHealthClear);
    Gives(ForFleet(Add(health, "accept", "No longer expect the GPUs that are missing", decide)),
          Action::kHealthAccept);
    CLI::App* events = Add(app_, "events", "List Xids and changes of health",
                           [this] { return Events(invocation_, period_, follow_); });
    DeclarePeriod(*ForFleet(events), "any");
    events->add_flag("-f,--follow", follow_, "Go on with each new one")->excludes("--until");
  }

  void Gives(CLI::App* command, Action action) {
    command->callback([this, action] { control_.orders.push_back({action}); });
  }

  CLI::App* AddControl(CLI::App& parent, const std::string& name, const std::string& help) {
    CLI::App* command =
        ForFleet(Add(parent, name, help, [this] { return Control(invocation_, control_); }));
    command->add_flag("--dry-run", control_.dry_run,
                      "Check it and show the plan, but change nothing");
    command->add_flag("--force", control_.force, "Even if the GPU is in use");
    command
        ->add_option("--timeout", control_.timeout,
                     "Nothing is begun after it [30s; 2m for a reset or --mig]")
        ->type_name("DURATION");
    return command;
  }

  void DeclareControl() {
    CLI::App* set = AddControl(app_, "set", "Change settings of the GPUs that --gpu names");
    const auto setting = [&](const std::string& flag, Action action, const std::string& type,
                             const std::string& help) {
      set->add_option_function<std::string>(
             flag,
             [this, action](const std::string& text) { control_.orders.push_back({action, text}); },
             help)
          ->type_name(type);
    };
    setting("--compute-mode", Action::kComputeMode, "MODE",
            "default, exclusive_process or prohibited");
    setting("--power-limit", Action::kPowerLimit, "WATTS", "300W, or default");
    setting("--clocks", Action::kClocks, "RANGE", "The cores': 1410MHz, 900-1410MHz, or default");
    setting("--ecc", Action::kEcc, "on|off", "It takes effect at the next reset");
    setting("--persistence", Action::kPersistence, "on|off", "");
    setting("--mig", Action::kMig, "on|off", "");

    CLI::App* clear = AddControl(app_, "clear-ecc", "Set counts of ECC errors back to 0");
    const auto counts = [&](const std::string& which, const std::string& help) {
      return clear->add_flag_callback(
          "--" + which, [this, which] { control_.orders.push_back({Action::kClearEcc, which}); },
          help);
    };
    counts("volatile", "Those since the driver was loaded")
        ->excludes(counts("aggregate", "Those of the GPU's whole life"));
    Gives(AddControl(app_, "reset", "Reset GPUs"), Action::kReset);

    CLI::App& mig = *app_.add_subcommand("mig", "Work with MIG instances")->require_subcommand(1);
    AddControl(mig, "create", "Make instances on the GPUs that --gpu names")
        ->add_option_function<std::vector<std::string>>(
            "profiles",
            [this](const auto& names) {
              control_.orders.push_back({Action::kMigCreate, Join(names, ",")});
            },
            "Such as 3g.40gb 1g.10gb")
        ->required();
    Gives(AddControl(mig, "delete", "Destroy the instances that --gpu names, or all of a GPU's"),
          Action::kMigDelete);
    Gives(AddControl(mig, "profiles", "List the profiles, and the room that there is for each"),
          Action::kMigProfiles);
    Gives(AddControl(app_, "detach", "Have the agent let go of every driver, as for an upgrade"),
          Action::kDetach);
    Gives(AddControl(app_, "attach", "Have it open them again"), Action::kAttach);

    CLI::App* audit =
        ForFleet(Add(app_, "audit", "List who asked for what change, and what became of it",
                     [this] { return Audit(invocation_, period_, given_); }));
    DeclarePeriod(*audit, "any");
    Pass(audit, "--limit", "limit", "At most this many of the newest, up to 1000 [100]")
        ->type_name("N");
    Pass(audit, "--id", "id", "Only this command")->type_name("ID");
  }

  void DeclareFleet() {
    const auto add = [&](CLI::App& parent, const std::string& name, const std::string& help) {
      return ForFleet(Add(parent, name, help, nullptr));
    };
    CLI::App* nodes = add(app_, "nodes", "List the fleet's nodes")->require_subcommand(0, 1);
    Pass(nodes, "--state", "state", "up, down, drained or unknown; several with commas")
        ->type_name("STATES");
    Pass(nodes, "--health", "health", "Of the worst GPU: ok, warning, failed, unresponsive or lost")
        ->type_name("STATES");
    Pass(nodes, "--model", "model", "With a GPU that has this in its name");
    Pass(nodes, "--free", "free", "With at least this many free GPUs")->type_name("N");
    const auto on_hosts = [&](const std::string& name, const std::string& help) {
      CLI::App* command = add(*nodes, name, help);
      Pass(command, "hosts", "hosts", "Such as gpu[01-16]");
      return command;
    };
    CLI::App* declare = on_hosts("declare", "State how many GPUs nodes should have");
    Pass(declare, "--file", "file", "Take them from a TORQUE nodes file")
        ->type_name("FILE")
        ->excludes(Pass(declare, "--gpus", "gpus", "How many")->type_name("N"), "hosts");
    Pass(on_hosts("drain", "Mark nodes as out of service. They can still be changed"), "--reason",
         "reason", "");
    on_hosts("resume", "Take that mark away");
    on_hosts("revoke", "Shut nodes out until they join again");
    on_hosts("remove", "Shut nodes out, and forget them");

    CLI::App& token =
        *app_.add_subcommand("token", "Work with the fleet's tokens")->require_subcommand(1);
    CLI::App* create = add(token, "create", "Make one, and print it this once");
    Pass(create, "name", "name", "What the audit log calls its holder [a new one]");
    Pass(create, "--role", "role", "viewer, operator or admin for a person; join for a node")
        ->type_name("ROLE")
        ->required();
    Pass(create, "--expires", "expires", "[never; for a join token, 1h]")->type_name("DURATION");
    Pass(create, "--hosts", "hosts",
         "The only nodes that may join with it, also to replace themselves")
        ->type_name("HOSTS");
    create->add_flag_callback(
        "--reusable", [this] { given_["reusable"] = "true"; }, "Let those join again and again");
    add(token, "list", "List them");
    Pass(add(token, "revoke", "Revoke one"), "name", "name", "")->required();
    add(app_, "join", "Enrol this node with --server, by a join token in --token-file");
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
    CLI::App* prolog = hook("prolog", "Open the job, and claim its GPUs");
    prolog->add_option("--gres-conf", batch_.gres_conf, "[beside slurm.conf]")->type_name("FILE");
    prolog->add_option("--compute-mode", batch_.compute_mode, "Of the job's GPUs, until it ends")
        ->type_name("MODE");
    prolog->add_flag("--job-chooses-mode", batch_.job_chooses_mode,
                     "Let the job's request overrule that");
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
  OnFleet on_fleet_;
  std::map<const CLI::App*, Deed> actions_;
  std::set<const CLI::App*> for_fleet_;  // Those that take --node.
  ControlOptions control_;
  Given given_;
  Invocation invocation_;
  Period period_;
  JobOptions job_;
  RunOptions run_;
  BatchOptions batch_;
  bool follow_ = false;
  bool no_nvml_ = false;
  WatchOptions watch_;
  std::string topic_;
  std::optional<std::string> capture_;
  bool all_ = false;
  bool markdown_ = false;
};

}  // namespace

Result<ExitStatus> RunCommandLine(std::vector<std::string> words, OnFleet on_fleet) {
  return CommandLine(std::move(on_fleet)).Run(std::move(words));
}

}  // namespace gpuward::cli
