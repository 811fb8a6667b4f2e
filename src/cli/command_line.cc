#include "cli/command_line.h"

#include "base/system/process.h"
#include "base/text/strings.h"
#include "cli/command_registry.h"
#include "cli/commands/commands.h"
#include "cli/help.h"
#include "cli/repair_command_line.h"
#include "model/selector.h"

namespace gpuward::cli {
namespace {

/// Returns what is wrong with a value of --gpus, which other programs take for a list of GPUs.
/// It also drops leading zeros, with which CLI11 would read the number as octal.
std::string NormalizeGpuCount(std::string& text) {
  const std::int64_t count = ParseInteger(text).value_or(0);
  if (count >= 1 && count <= kMaxGpuIndex + 1) {
    text = std::to_string(count);
    return {};
  }
  return fmt::format("{} is not a count from 1 to {}; to name GPUs, use --gpu", Quoted(text),
                     kMaxGpuIndex + 1);
}

/// A command that needs a running agent never starts one. With --simulate, the command accepts only
/// an agent that simulates that scenario.
constexpr std::string_view kFlagsOfRunningAgent = "--config --runtime-dir --simulate";

/// For a command that reads this node's GPUs, and starts an agent on demand if none is running.
AcceptedOptions ForAnyAgent() {
  return {.json = true, .gpu = true, .settings = std::string(config::kFlagsOfAnyAgent)};
}

AcceptedOptions ForRunningAgent() {
  return {.json = true, .gpu = true, .settings = std::string(kFlagsOfRunningAgent)};
}

AcceptedOptions WithNode(AcceptedOptions accepted) {
  accepted.node = true;
  return accepted;
}

AcceptedOptions WithSettings(AcceptedOptions accepted, std::string_view flags) {
  accepted.settings += fmt::format(" {}", flags);
  return accepted;
}

AcceptedOptions WithoutGpu(AcceptedOptions accepted) {
  accepted.gpu = false;
  return accepted;
}

AcceptedOptions WithoutJson(AcceptedOptions accepted) {
  accepted.json = false;
  return accepted;
}

/// Declares every command, and holds the values of the commands' own options.
class CommandLine : public CommandRegistry {
 public:
  CommandLine(CLI::App& app, DelegateHandler delegate)
      : CommandRegistry(app, std::move(delegate)), app_(app) {
    app_.set_version_flag("--version", "gpuward " + std::string(Version()));
    app_.require_subcommand(0, 1);
    DeclareViews();
    DeclareUsage();
    DeclareHealth();
    DeclareDiag();
    DeclareControl();
    DeclareRepairCommands(*this, app_, WithNode(ForRunningAgent()), common_);
    DeclareFleet();
    DeclareSchedulers();
    DeclareSetup();
    GroupCommandsByTask(app_);
    // The footer is set last, or every command would inherit it.
    app_.footer(
        "Without a command, gpuward runs `list` with the options above. Each command has its own "
        "--help.");
  }

 private:
  void AddSince(CLI::App& command, const std::string& default_value) {
    command
        .add_option(
            "--since", period_.since,
            fmt::format("Start of the period: 90s, 1h30m, \"2 hours\", 2026-12-25, 14:30 [{}]",
                        default_value))
        ->type_name("TIME");
  }

  void AddPeriod(CLI::App& command, const std::string& default_since) {
    AddSince(command, default_since);
    command.add_option("--until", period_.until, "End of the period, written like --since [now]")
        ->type_name("TIME");
  }

  void DeclareViews() {
    const auto list = [this](NodeSource& source) { return List(source, common_, all_); };
    for (CLI::App* command :
         {&app_, app_.add_subcommand(
                     "list", "Show the GPUs, their partitions and processes (the default)")}) {
      Register(command, WithNode(ForAnyAgent()), list)
          ->add_flag("--all", all_, "Show every row, even if the rows do not fit the terminal");
    }
    CLI::App* ps = Add(app_, "ps", "List the GPUs' processes, with their idle times and commands",
                       WithNode(ForAnyAgent()),
                       [this](NodeSource& source) { return Ps(source, common_, ps_); });
    ps->add_flag("--mine", ps_.mine, "Only your own processes");
    ps->add_option("--idle", ps_.idle,
                   "Only processes that have used none of their GPUs for this long: 30m, 2h")
        ->type_name("TIME");
    AddWatchOptions(*Add(app_, "watch", "Print readings repeatedly, as a table, CSV or JSON lines",
                         WithSettings(ForAnyAgent(), "--interval"),
                         [this] { return Watch(common_, watch_); }));
    parser_.Advise(
        Add(app_, "top", "Show the GPUs in a live, full-screen view with graphs",
            WithoutJson(WithSettings(WithNode(ForAnyAgent()), "--interval")), Delegated()),
        "--json", "use `gpuward watch --json`");
    Add(app_, "topology", "Show how the GPUs are connected", ForAnyAgent(),
        [this] { return Topology(common_); });
    CLI::App* explain =
        Add(app_, "explain", "Say what a metric means, how it is measured and why it is missing",
            ForAnyAgent(), [this]() -> Result<ExitStatus> {
              if (!markdown_) return Explain(common_, topic_);
              TRY(arguments_.AllowOnly("--markdown", "with --markdown"));
              return ExplainInMarkdown();
            });
    CLI::Option* metric = explain->add_option(
        "metric", topic_,
        "A metric's key or part of it, a collector, a Prometheus or DCGM name, or \"cores\"");
    explain->add_flag("--markdown", markdown_, "Print the reference page of all metrics")
        ->excludes(metric);
  }

  void AddWatchOptions(CLI::App& watch) {
    watch.add_option("--format", watch_.format, "The output format [table]")
        ->check(CLI::IsMember({"table", "csv", "json"}));
    watch.add_flag_callback(
             "--csv", [this] { watch_.format = "csv"; }, "The same as --format csv")
        ->excludes("--format", "--json");
    watch.add_option("--count", watch_.count, "Stop after this many updates")
        ->check(CLI::Range(1, INT32_MAX).description(""));
    watch
        .add_option("--metrics", watch_.metrics,
                    "The columns to show: keys from `gpuward explain`, or all")
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  void DeclareUsage() {
    AddPeriod(*Add(app_, "stats", "Summarise a period: peak memory, utilization and energy",
                   WithNode(ForAnyAgent()),
                   [this](NodeSource& source) { return Stats(source, period_); }),
              "10m");
    CLI::App* run = parser_.AllowTrailingWords(
        Add(app_, "run", "Run a command, and then report its use of the GPUs",
            WithSettings(ForAnyAgent(), "--interval"), [this] {
              run_.command = arguments_.positionals;
              return RunAndMeasure(common_, run_);
            }));
    run->add_option("-o,--output", run_.output, "Write the report to this file instead of stderr")
        ->type_name("FILE");
    run->add_option("--html", run_.html, "Also write the report to this file as a web page")
        ->type_name("FILE");
    CLI::Option* gpus =
        run->add_option("--gpus", run_.gpus,
                        "Give the command this many free GPUs. --gpu limits the choice")
            ->type_name("N")
            ->transform(CLI::Validator(NormalizeGpuCount, ""));
    run->add_option("--free-memory", run_.free_memory,
                    "Take GPUs that have this much memory free, even if they have other processes")
        ->type_name("SIZE")
        ->needs(gpus);
    run->add_flag("--wait", run_.wait, "Wait in a queue until the GPUs are free")->needs(gpus);

    DeclareUsageReport();
    DeclareJobs();
  }

  void DeclareUsageReport() {
    CLI::App& usage = *Add(app_, "usage", "Report GPU-hours, idle time, energy and cost by owner",
                           WithoutGpu(WithNode(ForRunningAgent())), [this](NodeSource& source) {
                             return ReportUsage(source, common_, usage_, period_);
                           });
    usage
        .add_option(
            "--by", usage_.by,
            "Group by these, with commas: user, account, namespace, model, node, day [user]")
        ->type_name("KEYS")
        ->allow_extra_args(false);
    usage
        .add_option("--since", period_.since,
                    "The first UTC day: 2026-12-25, yesterday, 7d [the first of the month]")
        ->type_name("TIME");
    usage
        .add_option("--until", period_.until,
                    "End of the period. A date itself is not included [now]")
        ->type_name("TIME");
    usage.add_option("--month", usage_.month, "A whole calendar month, such as 2026-12")
        ->type_name("MONTH")
        ->excludes("--since", "--until");
    usage.add_flag("--csv", usage_.csv, "Print CSV")->excludes("--json");
  }

  void DeclareJobs() {
    CLI::App& job =
        *app_.add_subcommand("job", "Account for a job's use of its GPUs")->require_subcommand(1);
    CLI::App* start =
        Add(job, "start", "Start recording a job on the selected GPUs, and print its ID",
            ForRunningAgent(), [this] { return StartJob(common_, job_); });
    start->add_option("id", job_.id, "Any text except a scheduler's job ID [generated]");
    parser_.AllowEmpty(start->add_option("--name", job_.name, "A description of the job"));
    CLI::App* stop = Add(job, "stop", "Stop recording a job, and print its report",
                         WithoutGpu(ForRunningAgent()), [this] { return StopJob(common_, job_); });
    CLI::App* show = Add(job, "show", "Print the report of a running or finished job",
                         WithNode(ForRunningAgent()),
                         [this](NodeSource& source) { return ShowJob(source, common_, job_); });
    for (CLI::App* command : {stop, show}) {
      command->add_option("id", job_.id, "The job's ID")->required();
      command->add_option("--user", job_.user, "The job's owner [you]")->type_name("NAME");
    }
    show->add_option("--run", job_.run, "Which run to show, if the ID was reused [the last]");
    show->add_flag("--html", job_.html, "Print the report as one web page, with plots");
    CLI::App* list = Add(job, "list", "List jobs and pods, newest first",
                         WithNode(ForRunningAgent()), [this](NodeSource& source) {
                           job_list_.filters = parameters_;
                           return ListJobs(source, common_, job_list_, period_);
                         });
    AddPeriod(*list, "any");
    AddParameter(list, "--user", "user", "Only the jobs of the user with this name or UID")
        ->type_name("NAME");
    AddParameter(list, "--account", "account", "Only the jobs of this scheduler account")
        ->type_name("NAME");
    AddParameter(list, "--namespace", "namespace", "Only the pods of this Kubernetes namespace")
        ->type_name("NAME");
    AddParameter(list, "--sort", "sort",
                 "Rank the jobs, highest first. waste is idle GPU-hours [start]")
        ->check(CLI::IsMember({"start", "gpu_hours", "waste", "energy"}));
    list->add_option("--limit", job_list_.limit, "List at most this many jobs, up to 1000 [50]");
    list->add_option("--page", job_list_.page, "List the nth page of --limit jobs [1]")
        ->check(CLI::Range(1, INT32_MAX - 1).description(""));
    list->add_flag("--csv", job_list_.csv, "Print CSV")->excludes("--json");
  }

  static AcceptedOptions ForSetupChecks() {
    return WithoutGpu(WithSettings(ForAnyAgent(), config::kFlagsOfAgentCommand));
  }

  void DeclareHealth() {
    CLI::App& health = *Add(
        app_, "health", "Say what is wrong and what to do. Exits 0, 1, 2 or 3, as Nagios expects",
        WithNode(ForAnyAgent()),
        [this](NodeSource& source) { return ShowHealth(source, common_, verbose_); });
    health.add_flag("-v,--verbose", verbose_,
                    "List each check as passed, failed or not possible here");
    health.require_subcommand(0, 1);
    const auto change = [this](NodeSource& source) {
      return ChangeHealth(source, common_, control_);
    };
    SetAction(Add(health, "clear", "Clear the GPUs' Xids and errors, including the fatal ones",
                  WithNode(ForRunningAgent()), change),
              Action::kHealthClear);
    SetAction(Add(health, "accept",
                  "Accept that missing GPUs and links are gone, and stop reporting them",
                  WithNode(ForRunningAgent()), change),
              Action::kHealthAccept);
    CLI::App* events =
        Add(app_, "events", "List GPU errors and changes of health", WithNode(ForAnyAgent()),
            [this](NodeSource& source) { return Events(source, common_, period_, follow_); });
    AddPeriod(*events, "any");
    events->add_flag("-f,--follow", follow_, "Keep running, and print each new event")
        ->excludes("--until");
    Add(app_, "doctor", "Check this node's setup, and say how to fix each fault", ForSetupChecks(),
        [this] { return Doctor(common_, capture_); })
        ->add_option("--capture", capture_,
                     "Also save the node as a scenario for --simulate, without serials or names")
        ->type_name("FILE");
  }

  void DeclareDiag() {
    CLI::App& diag = *Add(app_, "diag",
                          "Test the GPUs by making them work. Exits 0, 1, 2 or 3, as `health` does",
                          WithNode(ForAnyAgent()),
                          [this](NodeSource& source) { return Diag(source, common_, diag_); })
                          ->require_subcommand(0, 1);
    diag.add_option("--level", diag_.level,
                    "How thorough the test is [quick; long with --duration]")
        ->check(CLI::IsMember({"quick", "standard", "long"}));
    diag.add_option("--only", diag_.only,
                    "Run only these tests, with commas: memory, arithmetic, speed, stress, fp8 ...")
        ->type_name("TESTS");
    diag.add_option("--duration", diag_.duration,
                    "How long the stress test runs [30s; 30m at the level long]")
        ->type_name("DURATION");
    diag.add_flag("--force", diag_.force, "Also test GPUs that are in use or claimed");
    diag.add_flag("--allow-warnings", diag_.allow_warnings,
                  "Exit 0 instead of 1 if the worst verdict is a warning");

    CLI::App* history =
        Add(diag, "history", "List the runs that the agent has stored", WithNode(ForRunningAgent()),
            [this](NodeSource& source) { return ListDiagRuns(source, period_, parameters_); });
    AddPeriod(*history, "any");
    AddParameter(history, "--limit", "limit", "List at most this many runs of each node")
        ->type_name("N");
    CLI::App* show = Add(diag, "show", "Print the results of a stored run",
                         WithoutGpu(WithNode(ForRunningAgent())),
                         [this](NodeSource& source) { return ShowDiagRun(source, diag_); });
    show->add_option("id", diag_.id, "The run's ID")->required();
    for (CLI::App* command : {&diag, show}) {
      command->add_flag("-v,--verbose", diag_.verbose, "List every test of every GPU");
      command->add_option("--html", diag_.html, "Also write the results to this file as a web page")
          ->type_name("FILE");
    }
  }

  void SetAction(CLI::App* command, Action action) {
    command->callback([this, action] { control_.instructions.push_back({action}); });
  }

  CLI::App* AddControl(CLI::App& parent, const std::string& name, const std::string& help,
                       const AcceptedOptions& accepted = WithNode(ForRunningAgent())) {
    CLI::App* command = Add(parent, name, help, accepted, [this](NodeSource& source) {
      return Control(source, common_, control_);
    });
    command->add_flag("--dry-run", control_.dry_run,
                      "Check the command and show its plan, but change nothing");
    command->add_flag("--force", control_.force, "Make the change even if the GPU is in use");
    command
        ->add_option("--timeout", control_.timeout,
                     "Start no further change after this long [30s; 2m for a reset or --mig]")
        ->type_name("DURATION");
    return command;
  }

  void DeclareControl() {
    CLI::App* set = AddControl(app_, "set", "Change settings of the GPUs that --gpu selects");
    const auto add_setting = [&](const std::string& flag, Action action, const std::string& type,
                                 const std::string& help) {
      set->add_option_function<std::string>(
             flag,
             [this, action](const std::string& text) {
               control_.instructions.push_back({action, text});
             },
             help)
          ->type_name(type);
    };
    add_setting("--compute-mode", Action::kComputeMode, "MODE",
                "Who may use the GPU: default, exclusive_process or prohibited");
    add_setting("--power-limit", Action::kPowerLimit, "WATTS", "Limit the power: 300W, or default");
    add_setting("--clocks", Action::kClocks, "RANGE",
                "Lock the core clock: 1410MHz, 900-1410MHz, or default");
    add_setting("--ecc", Action::kEcc, "on|off", "Switch ECC, with effect from the next reset");
    add_setting("--persistence", Action::kPersistence, "on|off",
                "Keep the driver initialised while the GPU is idle");
    add_setting("--mig", Action::kMig, "on|off", "Switch MIG mode, which allows MIG instances");

    CLI::App* clear = AddControl(app_, "clear-ecc", "Reset the counts of ECC errors to 0");
    const auto add_counts = [&](const std::string& which, const std::string& help) {
      return clear->add_flag_callback(
          "--" + which,
          [this, which] { control_.instructions.push_back({Action::kClearEcc, which}); }, help);
    };
    add_counts("volatile", "Reset the counts since the driver was loaded")
        ->excludes(add_counts("aggregate", "Reset the counts of the GPU's whole life"));
    SetAction(AddControl(app_, "reset", "Reset the GPUs that --gpu selects"), Action::kReset);

    CLI::App& mig =
        *app_.add_subcommand("mig", "Create and delete MIG instances")->require_subcommand(1);
    AddControl(mig, "create", "Create instances on the GPUs that --gpu selects")
        ->add_option_function<std::vector<std::string>>(
            "profiles",
            [this](const auto& names) {
              control_.instructions.push_back({Action::kMigCreate, Join(names, ",")});
            },
            "The profile of each instance, such as 3g.40gb 1g.10gb")
        ->required();
    SetAction(AddControl(mig, "delete",
                         "Delete the selected instances, or all instances of a selected GPU"),
              Action::kMigDelete);
    SetAction(AddControl(mig, "profiles", "List the profiles, and how many instances of each fit"),
              Action::kMigProfiles);
    const AcceptedOptions whole_node = WithoutGpu(WithNode(ForRunningAgent()));
    SetAction(AddControl(app_, "detach", "Make the agent close every driver, as before an upgrade",
                         whole_node),
              Action::kDetach);
    SetAction(
        AddControl(app_, "attach", "Make the agent reopen the drivers after `detach`", whole_node),
        Action::kAttach);

    CLI::App* audit = Add(app_, "audit", "List who asked for each change, and its outcome",
                          WithNode(ForRunningAgent()), [this](NodeSource& source) {
                            return Audit(source, common_, period_, parameters_);
                          });
    AddPeriod(*audit, "any");
    AddParameter(audit, "--limit", "limit", "List at most this many commands, up to 1000 [100]")
        ->type_name("N");
    AddParameter(audit, "--id", "id", "Show only the command with this ID")->type_name("ID");
  }

  void DeclareFleet() {
    app_.add_subcommand("server", "Run the fleet's server");
    const AcceptedOptions on_nodes{.json = true, .node = true};
    CLI::App* nodes = Add(app_, "nodes", "List or manage the fleet's nodes", on_nodes, Delegated())
                          ->require_subcommand(0, 1);
    AddParameter(nodes, "--state", "state",
                 "Only nodes in these states, with commas: up, down, drained, unknown")
        ->type_name("STATES");
    AddParameter(nodes, "--health", "health",
                 "Only nodes whose worst GPU is ok, warning, failed, unresponsive or lost")
        ->type_name("STATES");
    AddParameter(nodes, "--model", "model", "Only nodes with a GPU whose name contains this text");
    AddParameter(nodes, "--free", "free",
                 "Only nodes with at least this many free GPUs, of the --model if given")
        ->type_name("N");
    Add(*nodes, "diff",
        "Show how like nodes differ in driver, VBIOS, ECC, power limit or links. Exits 3 if they "
        "do",
        on_nodes, Delegated());
    const auto add_for_hosts = [&](const std::string& name, const std::string& help) {
      CLI::App* command = Add(*nodes, name, help, on_nodes, Delegated());
      AddParameter(command, "hosts", "hosts", "The nodes, such as gpu[01-16]. --node works too")
          ->excludes("--node");
      return command;
    };
    CLI::App* declare = add_for_hosts("declare", "State how many GPUs nodes should have");
    AddParameter(declare, "--file", "file",
                 "Read the nodes and their GPUs from a TORQUE nodes file")
        ->type_name("FILE")
        ->excludes(AddParameter(declare, "--gpus", "gpus", "The number of GPUs on each node")
                       ->type_name("N"),
                   "hosts", "--node");
    CLI::App* drain = add_for_hosts(
        "drain", "Stop the nodes' scheduler from starting jobs there. They still accept commands");
    parser_.AllowEmpty(
        AddParameter(drain, "--reason", "reason", "Why the nodes are out of service"));
    drain->add_flag_callback(
        "--wait", [this] { parameters_["wait"] = "true"; }, "Return once the last job has left");
    add_for_hosts("resume", "Return drained nodes to service");
    add_for_hosts("revoke", "Refuse nodes' connections until they join again");
    add_for_hosts("remove", "Revoke nodes, and remove them from the list");
    DeclareCard();
    DeclareTokens();
    DeclareNotifications();
  }

  void DeclareCard() {
    CLI::App* card = Add(
        app_, "card", "Show a card's places, faults, wear and tests. It needs the fleet's server",
        {.json = true, .node = true}, Delegated());
    AddParameter(card, "id", "id",
                 "The card's UUID, the UUID's first 8 digits, or its serial number")
        ->required();
    AddParameter(card, "--bundle", "bundle",
                 "Also write a report for the vendor, without users' names, to this file")
        ->type_name("FILE");
    card->get_option("--node")->description(
        "If several cards fit, choose the one that has been in these nodes");
  }

  void DeclareTokens() {
    CLI::App& token =
        *app_.add_subcommand("token", "Manage the fleet's access tokens")->require_subcommand(1);
    const AcceptedOptions on_server{.json = true, .server = true};
    CLI::App* create = Add(token, "create", "Create a token and print it. It cannot be shown again",
                           on_server, Delegated());
    AddParameter(create, "name", "name", "The holder's name in the audit log [generated]");
    AddParameter(create, "--role", "role",
                 "viewer, operator or admin for a person; join for a node")
        ->type_name("ROLE")
        ->required();
    AddParameter(create, "--expires", "expires",
                 "Expire after this long [never; 1h for a join token]")
        ->type_name("DURATION");
    AddParameter(create, "--hosts", "hosts",
                 "Let only these nodes join with the token, even if they have joined before")
        ->type_name("HOSTS");
    AddSwitch(create, "--reusable", "reusable",
              "Let the join token be used many times. Otherwise it works only once")
        ->needs("--hosts");
    Add(token, "list", "List the tokens", on_server, Delegated());
    AddParameter(Add(token, "revoke", "Revoke a token", on_server, Delegated()), "name", "name",
                 "The token's name, as `gpuward token list` shows it")
        ->required();
    Add(app_, "join", "Enrol this node with a server, using a join token",
        WithSettings(on_server, "--runtime-dir --node-name"), Delegated());
  }

  void DeclareNotifications() {
    CLI::App& notify = *app_.add_subcommand("notify", "Tell a webhook when a GPU or a node fails")
                            ->require_subcommand(1);
    const AcceptedOptions on_server{.json = true, .server = true};
    const auto add_with_name = [&](const std::string& name, const std::string& help,
                                   const AcceptedOptions& accepted) {
      CLI::App* command = Add(notify, name, help, accepted, Delegated());
      AddParameter(command, "name", "name", "The target's name")->required();
      return command;
    };
    CLI::App* add = add_with_name("add", "Add a target, to which the server sends notifications",
                                  {.json = true, .node = true});
    AddParameter(add, "--url-file", "url_file", "A file that holds the URL, which is a secret")
        ->type_name("FILE")
        ->required();
    AddParameter(add, "--format", "format", "json, slack or alertmanager [json]")
        ->type_name("FORMAT");
    AddParameter(add, "--on", "on",
                 "Any of gpu_failed, gpu_lost, node_failed, node_down, repair, recovery and "
                 "warning, with commas [all but warning]")
        ->type_name("KINDS");
    Add(notify, "list", "List the server's targets, and whether they work", on_server, Delegated());
    add_with_name("test", "Send a test message to a target of this node's config or of the server",
                  on_server);
    add_with_name("remove", "Remove a target, and drop the messages that wait for it", on_server);
  }

  void DeclareSchedulers() {
    CLI::App& batch =
        *app_.add_subcommand("batch", "Run the hooks for Slurm and TORQUE")->require_subcommand(1);
    const AcceptedOptions plain{.settings = std::string(kFlagsOfRunningAgent)};
    const auto add_hook = [&](const std::string& name, const std::string& help,
                              const AcceptedOptions& accepted) {
      CLI::App* command = parser_.AllowTrailingWords(Add(batch, name, help, accepted, [this, name] {
        hook_.arguments = arguments_.positionals;
        return RunHook(common_, name, hook_);
      }));
      command->add_option("--timeout", hook_.timeout, "Give up and exit after this long [15s]")
          ->type_name("DURATION");
      command
          ->add_option("--drain-on", hook_.drain_on,
                       "Drain the node at this health or worse [critical]")
          ->check(CLI::IsMember({"warning", "critical"}));
      command
          ->add_option("--pbs-home", hook_.pbs_home,
                       "TORQUE's spool directory [$PBS_HOME, else /var/spool/torque]")
          ->type_name("DIR");
      return command;
    };
    CLI::App* prolog = add_hook("prolog", "Start recording the job, and claim its GPUs",
                                WithSettings(plain, "--proc-root"));
    prolog->add_option("--gres-conf", hook_.gres_conf, "Slurm's gres.conf [beside slurm.conf]")
        ->type_name("FILE");
    prolog
        ->add_option("--compute-mode", hook_.compute_mode,
                     "Set this compute mode on the job's GPUs until the job ends")
        ->type_name("MODE");
    prolog->add_flag("--job-chooses-mode", hook_.job_chooses_mode,
                     "Let the job's own request override --compute-mode");
    CLI::App* epilog = add_hook(
        "epilog", "Stop recording the job, look for leftover processes, and write a report",
        WithoutGpu(ForRunningAgent()));
    epilog->add_flag("--kill", hook_.kill, "Kill the job's leftover processes");
    epilog
        ->add_option("--report-dir", hook_.report_dir,
                     "Where the report goes [the job's directory; with TORQUE, the user's home]")
        ->type_name("DIR");
    epilog->add_flag("--no-report", hook_.no_report, "Write no report")
        ->excludes("--report-dir", "--json");
    for (CLI::App* hook : {prolog, epilog}) {
      CLI::Option* diag =
          hook->add_flag("--diag", hook_.diag, "Also run `gpuward diag` on the job's GPUs");
      hook->add_option("--diag-timeout", hook_.diag_timeout,
                       "Stop that test after this long, which --timeout does not count [2m]")
          ->type_name("DURATION")
          ->needs(diag);
    }
    add_hook("healthcheck", "Drain the node if a GPU is unhealthy, and resume it after recovery",
             plain)
        ->add_option("--scheduler", hook_.scheduler, "The scheduler to report to [detected]")
        ->check(CLI::IsMember({"slurm", "torque"}));
    Add(batch, "gres", "Print a gres.conf for this node", WithoutJson(ForAnyAgent()),
        [this] { return PrintGres(common_); });
    app_.add_subcommand("kube", "Offer this node's GPUs to Kubernetes");
  }

  void DeclareSetup() {
    app_.add_subcommand("agent", "Run the agent, which watches this node's GPUs");
    Add(*app_.add_subcommand("config", "Check the config file")->require_subcommand(1), "check",
        "Validate the config file, and show the resulting settings", ForSetupChecks(),
        [this] { return CheckConfig(common_); })
        ->add_option_function<std::string>(
            "file", [this](const std::string& file) { common_.flags["config"] = file; },
            "The file to check [the one that the agent would read]")
        ->excludes("--config");
    CLI::App* compat = parser_.AllowTrailingWords(
        Add(app_, "compat",
            "Run a command with gpuward's fronts for nvidia-smi, NVML, dcgmi and TORQUE",
            {.server = true, .settings = "--runtime-dir --sysroot"},
            [this] { return Compat(common_, arguments_.positionals, nvml_front_); }));
    compat
        ->add_flag_callback(
            "--nvml", [this] { nvml_front_ = NvmlFrontUse::kAlways; },
            "Use the NVML front even if a real NVML exists. Meant only for monitoring tools")
        ->excludes(compat->add_flag_callback(
            "--no-nvml", [this] { nvml_front_ = NvmlFrontUse::kNever; },
            "Never use the NVML front"));
    app_.add_subcommand("sim", "Change a simulated node while it runs");
  }

  CLI::App& app_;
  ControlOptions control_;
  PeriodOptions period_;
  DiagOptions diag_;
  JobOptions job_;
  JobListOptions job_list_;
  UsageOptions usage_;
  RunOptions run_;
  batch::HookOptions hook_;
  bool follow_ = false;
  NvmlFrontUse nvml_front_ = NvmlFrontUse::kIfNvmlIsMissing;
  WatchOptions watch_;
  PsOptions ps_;
  std::string topic_;
  std::optional<std::string> capture_;
  bool all_ = false;
  bool verbose_ = false;
  bool markdown_ = false;
};

}  // namespace

Result<ExitStatus> RunCommandLine(const std::vector<std::string>& words, DelegateHandler delegate) {
  // The program ends after this one call. Freeing every option would take a tenth of its time.
  static auto* const kApp =
      new CLI::App("Watches and controls GPUs, with or without a running agent.", "gpuward");
  return CommandLine(*kApp, std::move(delegate)).Run(words);
}

}  // namespace gpuward::cli
