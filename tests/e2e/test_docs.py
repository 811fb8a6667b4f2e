"""Runs or checks every command in the manual, and checks its links and the files that it names."""

import contextlib
import json
import os
import re
from dataclasses import dataclass

import pytest
from builds import needs_release_build
from fleet import NODE
from harness import ROOT, until
from helps import help_of, misuse
from manual import PAGES, Terminal, anchors, blocks, calls, commands, links, spans, way_out

pytestmark = needs_release_build


@dataclass
class Ends:
    """The command must print output that matches `shows`, and exit 0."""

    shows: str


@dataclass
class GoesOn:
    """The command runs until its output matches `shows`, or to the page's end if `needed`."""

    shows: str
    needed: bool = False


@dataclass
class NotRun:
    """The command is not run. Only its flags and the files that it names are checked."""

    because: str


BUILDS = NotRun("it installs packages or builds")
CLUSTER = NotRun("it needs a cluster")
ENGINE = NotRun("it needs a container engine or a registry")
GPUSTAT = NotRun("gpustat is there only for peers/test_nvml_clients.py")
TRAINS = Ends(r"trained[\s\S]*train.py exited with status 0")

# What to expect of each command of each page. A key is a prefix, and the longest match applies.
COMMANDS = {
    "README.md": {
        "scripts/run": BUILDS,
        "scripts/test": BUILDS,
        "gpuward top": GoesOn("SIMULATED"),
        "gpuward run": TRAINS,
        "gpuward ps": Ends("COMMAND"),
        "gpuward stats": Ends("PEAK MEMORY"),
        "gpuward usage": Ends("^ACCOUNT +GPU-HOURS"),
        "gpuward health": Ends("^OK: 6 GPUs"),
        "gpuward diag": Ends("PASS: "),
        "gpuward set": Ends("ecc .* unchanged"),
        "gpuward nodes": Ends("^gpu01 +up"),
        "kubectl apply": CLUSTER,
        "gpuward compat": Ends("NVIDIA-SMI"),
        "gpuward watch": GoesOn("^time,"),
        "gpuward explain": Ends("at least one kernel"),
        "gpuward doctor": Ends("an agent runs"),
        "curl": Ends("^gpuward_gpu_up"),
    },
    "CONTRIBUTING.md": {
        "scripts/test": BUILDS,
        "scripts/lint": BUILDS,
        "ctest": NotRun("it runs the tests"),
        "E2E_PIN=1 ctest": NotRun("it rewrites the pins"),
        "gpuward explain": Ends("^# Metrics"),
    },
    "docs/accounting.md": {
        "gpuward usage --node": Ends("usage, 2026-12-01 to 2026-12-31 UTC"),
        "gpuward usage --since": Ends("^user,model,gpu_hours"),
        "gpuward job list": Ends("^all +jobs"),
    },
    "docs/agent.md": {
        "gpuward agent --background": Ends("http://"),
        "gpuward": Ends("RTX 4080"),
        "gpuward agent --stop": Ends("stopped"),
    },
    "docs/amd-intel.md": {
        "gpuward list": Ends(r"MI300X[\s\S]*Arc"),
        "gpuward doctor": Ends("^ok"),
        "gpuward explain": Ends("utilization_ratio"),
    },
    "docs/api.md": {
        "curl -s 127.0.0.1:9490/v1/gpus": Ends(r'"watts": \d'),
        "curl -s '127.0.0.1:9490/v1/stats": Ends('"energy_joules"'),
        "curl -s --unix-socket": Ends('"health":"ok"'),
    },
    "docs/backup.md": {
        "gpuward server backup": Ends("^Backed up"),
        "gpuward server restore fleet.backup --dry-run": Ends("dry run"),
        "gpuward server restore fleet.backup --yes": Ends("^Restored"),
    },
    "docs/batch.md": {"gpuward batch gres": Ends("^Name=gpu Type=.* File=/dev/nvidia")},
    "docs/commands.md": {
        "gpuward": Ends("H100"),
        "gpuward list --gpu": Ends('"index":1'),
        "gpuward list --help": Ends("--json"),
        "gpuward watch --interval": GoesOn("H100"),
        "gpuward watch --csv": GoesOn("power_watts,memory_used_bytes\n.*GPU-"),
        "gpuward watch --json": GoesOn(r"^\d\d"),
    },
    "docs/configuration.md": {"gpuward config check": Ends("devices_exclude +0, GPU-8f6b2c1d")},
    "docs/container.md": {
        "gpuward": Ends("RTX 4080"),
        "gpuward run": TRAINS,
        "gpuward agent --background": Ends("serving http"),
        "curl": Ends("^ok"),
        "gpuward doctor": Ends("an agent runs"),
        "gpuward agent --stop": Ends("stopped"),
        "docker run": ENGINE,
    },
    "docs/control.md": {
        "gpuward set --gpu 0-1": Ends(r"1 +ecc +on +off +on +pending"),
        "gpuward set --gpu 0 --mig": Ends("mig .* done"),
        "gpuward mig profiles": Ends("3g.40gb"),
        "gpuward mig create": Ends("mig_create .* done"),
        "gpuward mig delete": Ends("mig_delete .* done"),
        "curl": Ends('"after":"500W"'),
    },
    "docs/diag.md": {
        "gpuward diag": Ends("PASS: 2 GPUs"),
        "gpuward diag --gpu": Ends('"verdict":"pass"'),
    },
    "docs/dcgmi.md": {
        "gpuward compat": Ends("TMPTR +POWER +GPUTL"),
        "group=$(dcgmi group -c": Ends("simulated"),
        'dcgmi stats -g "$group" -s': Ends("started recording"),
        "dcgmi stats -x": Ends("stopped recording"),
        "dcgmi stats -v": Ends("Energy Consumed"),
        "dcgmi group -d": Ends("removed group"),
        "dcgmi policy --set": Ends("successfully set"),
        "dcgmi policy --reg": GoesOn("Listening for violations"),
    },
    "docs/fleet.md": {
        "gpuward server": GoesOn("serving https", needed=True),
        "gpuward token create": Ends("^gpuward_"),
        "gpuward join --server fleet": Ends("joined"),
        "gpuward nodes": Ends("^NODE +STATE +HEALTH +GPUS +FREE +MODEL"),
        "gpuward set": Ends("gpu01 .* done[\\s\\S]*gpu02 .* done"),
        "gpuward token list": Ends("ada +operator"),
        "gpuward token revoke": Ends("ada"),
        "GPUWARD_DATABASE=": NotRun("it needs PostgreSQL, as in test_replicas.py"),
        "gpuward join --server a.": NotRun("it needs those replicas"),
    },
    "docs/from-amd-exporter.md": {
        "gpuward agent": Ends("serving http"),
        "curl": Ends("^amd_gpu_health"),
        "gpuward explain": Ends("core_clock_hertz[\\s\\S]*memory_clock_hertz"),
    },
    "docs/from-dcgm.md": {
        "gpuward agent": GoesOn("serving http", needed=True),
        "gpuward compat": Ends("RTX 4080"),
    },
    "docs/from-device-plugins.md": {"kubectl": CLUSTER},
    "docs/from-torque.md": {
        "gpuward nodes declare": Ends("2 nodes"),
        "gpuward compat -- qgpu": Ends(r"\A\Z"),
        "gpuward compat -- pbsnodes": Ends("<name>gpu01</name>.*<name>gpu02</name>"),
    },
    "docs/from-xpu-manager.md": {
        "gpuward agent": Ends("serving http"),
        "curl": Ends("^xpum_"),
        "gpuward doctor": Ends("an agent runs"),
    },
    "docs/fronts.md": {
        "gpuward compat -- nvidia-smi": Ends("^GPU 0: NVIDIA H100"),
        "gpuward compat --nvml": GPUSTAT,
        "gpuward compat -- python": Ends("^trained"),
    },
    "docs/health.md": {
        "gpuward health": Ends("^OK: 6 GPUs on gpu01[\\s\\S]*notice +Xid 31"),
        "gpuward events --since": Ends("Xid 31"),
        "gpuward events --follow": GoesOn('"xid":31'),
        "curl": GoesOn('^data: .*"xid":31'),
    },
    "docs/install.md": dict.fromkeys(
        ("tar", "gpuward-0.1.0", "apt", "dnf"), NotRun("install/test_install.py tries the packages")
    ),
    "docs/kubernetes.md": {
        "scripts/image": BUILDS,
        "skopeo": ENGINE,
        "podman": ENGINE,
        "kubectl": CLUSTER,
        "helm": CLUSTER,
        "gpuward agent": Ends("serving http"),
        "KUBECONFIG=": CLUSTER,
    },
    "docs/kubernetes-resources.md": {"kubectl": CLUSTER},
    "docs/kubernetes-sharing.md": {"kubectl": CLUSTER},
    "docs/library.md": {"pip install": NotRun("test_python.py builds and installs the wheel")},
    "docs/prometheus.md": {"gpuward agent": Ends("http://"), "curl": Ends("^gpuward_gpu_up")},
    "docs/repair.md": {
        "gpuward repair --gpu 1 --dry-run": Ends("reset the GPU"),
        "gpuward repair --gpu 1": Ends("repaired"),
        "gpuward repair list": Ends("back in service"),
    },
    "docs/repair-breaker.md": {"gpuward repair breaker": Ends("^Repairs may go ahead")},
    "docs/simulator.md": {
        "gpuward agent --background": Ends("serving http"),
        "gpuward sim fault": Ends(r"\A\Z"),
        "gpuward": Ends("H100"),
        "gpuward sim clear": Ends(r"\A\Z"),
        "gpuward sim set": Ends(r"\A\Z"),
        "gpuward sim idle": Ends(r"\A\Z"),
        "gpuward diag": Ends("2 pass"),
        "gpuward sim exec": GPUSTAT,
        "gpuward doctor": Ends("captured the node"),
        "gpuward --simulate": Ends("H100"),
        "gpuward agent --stop": Ends("stopped"),
    },
    "docs/top.md": {"gpuward top": GoesOn("H100")},
    "docs/usage.md": {
        "gpuward run": TRAINS,
        "gpuward run --gpus 2": GoesOn("waiting for 2 GPUs"),
        "gpuward job start": Ends("^train"),
        "gpuward job stop": Ends("PEAK MEMORY"),
        "gpuward job show": Ends("first try"),
        "gpuward job list": Ends("train .*stopped"),
        "gpuward ps": Ends("IDLE +COMMAND"),
        "gpuward ps --idle": Ends("no process to list"),
    },
    "docs/web.md": {"gpuward job show": Ends("<!doctype html>"), "gpuward run": TRAINS},
}


def start_of(page, command):
    starts = [start for start in COMMANDS.get(page, ()) if command.startswith(start)]
    assert starts, f"{page}: say in COMMANDS what becomes of `{command}`"
    return max(starts, key=len)


def make_idle(node):
    """Ends the simulated processes, and waits until the agent shows every device as free."""
    node.sim("idle")

    def allocations():
        return {each["allocation"] for gpu in node.gpus() for each in [gpu, *gpu["partitions"]]}

    until(lambda: allocations() == {"unallocated"})


def with_agent(terminal, _, scenario="mixed"):
    terminal.node.start_ready(scenario, interval="1s")


def with_no_agent(terminal, *_):
    terminal.node.env["GPUWARD_SIMULATE"] = "geforce"


def with_fleet(terminal, fleet, scenario="mixed"):
    with_agent(terminal, fleet, scenario)
    server = fleet.add_server()
    fleet.join(terminal.node)
    until(lambda: server.nodes()["gpu01"]["gpus"])
    terminal.env["GPUWARD_SERVER"] = f"127.0.0.1:{server.port}"
    terminal.env["GPUWARD_TOKEN"] = server.admin_token()


def for_backup(terminal, fleet):
    server = fleet.add_server(f"--state-dir={terminal.node.dir}/state")
    terminal.before["gpuward server restore fleet.backup --yes"] = server.stop


def for_configuration(terminal, _):
    """The page's example is the config. The harness's GPUWARD_LISTEN overrides its port."""
    terminal.node.env["GPUWARD_SIMULATE"] = "h100"
    terminal.node.config.write_text(dict(blocks("docs/configuration.md"))["yaml"])


def for_control(terminal, fleet):
    node = terminal.node
    values = (
        "power_limit_watts: 700, ecc_enabled: 1, partitioning_enabled: 0, memory_total_bytes: 80GiB"
    )
    with_agent(terminal, fleet, node.scenario(f"gpus: [{{count: 2, values: {{{values}}}}}]"))
    terminal.instead["MIG-8f6b2c1d"] = lambda: until(lambda: node.gpus()[0]["partitions"])[0][
        "uuid"
    ]


def for_dcgm(terminal, _):
    with_no_agent(terminal)
    counters = terminal.node.write("counters.csv", "DCGM_FI_DEV_GPU_TEMP, gauge, Temperature")
    terminal.instead["--listen :9400"] = "--listen 127.0.0.1:0"
    terminal.instead["/etc/dcgm-exporter/default-counters.csv"] = counters
    terminal.before["gpuward compat"] = terminal.node.json


def for_dcgmi(terminal, fleet):
    with_agent(terminal, fleet)
    terminal.env["SLURM_JOB_ID"] = "42"


def for_diag(terminal, fleet):
    with_agent(terminal, fleet, "old-driver")
    make_idle(terminal.node)
    terminal.instead["--level standard"] = "--level standard --duration 1s"
    terminal.instead["--duration 2h"] = "--duration 1s --only stress"


def for_repair(terminal, fleet):
    terminal.node.config.write_text("repair: {test: quick}")
    with_agent(terminal, fleet, "old-driver")
    make_idle(terminal.node)


def for_fleet(terminal, fleet):
    """One host is both the server and gpu01. gpu02 joins with the same command and token file."""
    node = terminal.node
    with_agent(terminal, fleet, node.scenario(NODE.replace("400", "700")))

    def point_at_server(shell):
        url_file = node.dir / "state/server/url"
        shell.instead["fleet.example.org"] = lambda: shell.address(url_file.read_text())

    def await_up(count):
        until(lambda: [n["state"] for n in node.json("nodes")["nodes"]] == ["up"] * count)

    def add_gpu02():
        other = fleet.new_node("gpu02")
        other.start_ready(node.dir / "scenario.yaml", interval="1s")
        join = next(c for c in commands("docs/fleet.md") if c.startswith("gpuward join"))
        with contextlib.closing(Terminal(other)) as second:
            point_at_server(second)
            other.write("home/join.token", (terminal.home / "join.token").read_text())
            shown, status = second.type(join)
        assert status == 0, shown
        await_up(2)

    terminal.instead["gpuward server"] = "gpuward server --listen 127.0.0.1:0"
    point_at_server(terminal)
    terminal.before = {"gpuward nodes": lambda: await_up(1), "gpuward set": add_gpu02}


def for_health(terminal, fleet):
    with_agent(terminal, fleet)
    terminal.node.sim("xid", "31", "--gpu=0")
    until(terminal.node.events)


def for_readme(terminal, fleet):
    with_fleet(terminal, fleet)
    terminal.before["gpuward diag"] = lambda: make_idle(terminal.node)


def for_simulator(terminal, _):
    """The page has stopped its agent by the time that it runs `doctor`."""
    terminal.instead["gpuward doctor"] = "gpuward doctor --simulate h100"


def for_torque(terminal, fleet):
    scenario = NODE.replace("gpus: [{}", "gpus: [{pci_address: '0000:1a:00.0'}")
    with_fleet(terminal, fleet, terminal.node.scenario(scenario))
    nodes = terminal.node.write("nodes", "gpu01 gpus=3\ngpu02 gpus=3\n")
    terminal.instead["/var/spool/torque/server_priv/nodes"] = nodes


def for_web(terminal, fleet):
    with_agent(terminal, fleet)
    terminal.node.run("job", "start", "4711")


def for_exporter(page, scenario, port):
    def prepare(terminal, _):
        """The harness's GPUWARD_LISTEN beats the file's port."""
        terminal.node.env["GPUWARD_SIMULATE"] = scenario
        terminal.node.config.write_text(dict(blocks(page))["yaml"])
        terminal.instead[f"127.0.0.1:{port}"] = terminal.agent_address

    return prepare


# The setup that each page assumes. A page that is not listed gets a running agent.
SCENES = {
    "README.md": for_readme,
    "CONTRIBUTING.md": lambda terminal, _: (terminal.home / "docs").mkdir(),
    "docs/accounting.md": with_fleet,
    "docs/agent.md": with_no_agent,
    "docs/backup.md": for_backup,
    "docs/configuration.md": for_configuration,
    "docs/container.md": with_no_agent,
    "docs/control.md": for_control,
    "docs/dcgmi.md": for_dcgmi,
    "docs/diag.md": for_diag,
    "docs/fleet.md": for_fleet,
    "docs/from-amd-exporter.md": for_exporter("docs/from-amd-exporter.md", "radeon", 5000),
    "docs/from-dcgm.md": for_dcgm,
    "docs/from-torque.md": for_torque,
    "docs/from-xpu-manager.md": for_exporter("docs/from-xpu-manager.md", "arc-xe", 29999),
    "docs/health.md": for_health,
    "docs/kubernetes.md": with_no_agent,
    "docs/prometheus.md": with_no_agent,
    "docs/repair.md": for_repair,
    "docs/simulator.md": for_simulator,
    "docs/repair-breaker.md": with_fleet,
    "docs/top.md": with_fleet,
    "docs/web.md": for_web,
}


@pytest.mark.parametrize(
    "page", [p for p in COMMANDS if not all(isinstance(s, NotRun) for s in COMMANDS[p].values())]
)
def test_a_pages_commands_work_in_their_order(fleet, page):
    with contextlib.closing(Terminal(fleet.new_node("gpu01"))) as terminal:
        SCENES.get(page, with_agent)(terminal, fleet)
        for command in commands(page):
            step = COMMANDS[page][start_of(page, command)]
            if isinstance(step, NotRun):
                continue
            goes_on = isinstance(step, GoesOn)
            shown, status = terminal.type(command, goes_on and step.shows)
            assert status == (None if goes_on else 0), f"{command}\n{shown}"
            assert re.search(step.shows, shown, re.M), f"{command}\n{shown}"
            if not (goes_on and step.needed):
                terminal.interrupt()


def test_every_command_has_an_entry_and_every_entry_a_command():
    used = {(page, start_of(page, command)) for page in PAGES for command in commands(page)}
    assert used == {(page, start) for page in COMMANDS for start in COMMANDS[page]}


def script_misuse(script, arguments):
    if not os.access(ROOT / script, os.X_OK):
        return "no such script"
    known = set(re.findall(r"--[a-z][a-z-]*", (ROOT / script).read_text()))
    if script == "scripts/run":
        known |= set(help_of("agent").flags)
    if script == "scripts/bench":
        known |= set(
            re.findall(r'add_argument\(\s*"(--[a-z-]+)', (ROOT / "bench/main.py").read_text())
        )
    unknown = {word.split("=")[0] for word in arguments if word.startswith("--")} - known
    return f"no flag {min(unknown)}" if unknown else None


def chart_misuse(arguments):
    chart = json.loads((ROOT / "deploy/helm/gpuward/values.schema.json").read_text())
    for settings in re.findall(r"--set(?:-file)? (\S+)", " ".join(arguments)):
        for name in re.findall(r"([\w.]+)=", settings):
            schema = chart
            for key in name.split("."):
                if (schema := schema.get("properties", {}).get(key)) is None:
                    return f"no value {name}"
    return None


def faults_in(command):
    """Yields each mistake. For a third-party program, only our files and values are checked."""
    for program, *arguments in calls(command):
        if re.fullmatch(r"(.*/)?gpuward", program):
            yield misuse(arguments)
        elif program.startswith("scripts/"):
            yield script_misuse(program, arguments)
        elif program == "helm":
            yield chart_misuse(arguments)
        for word in arguments:
            if word.startswith("deploy/") and not (ROOT / word).exists():
                yield f"no file {word}"
            if word.startswith("e2e.") and not (ROOT / f"tests/e2e/test_{word[4:]}.py").exists():
                yield f"no suite {word}"


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_blocks_and_in_the_text_have_only_flags_that_exist(page):
    in_text = [re.sub(r"[][…]", "", s) for s in spans(page) if re.match(r"gpuward |scripts/", s)]
    faults = [(c, fault) for c in commands(page) + in_text for fault in faults_in(c) if fault]
    assert faults == []


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        ("gpuward --gpu 0 mig create 1g.10gb --dry-run > --file", None),
        ("gpuward mig make", "no command make"),
        ("A=b gpuward agent --json", "no flag --json"),
        ("kubectl exec pod -- gpuward kube --state", "no flag --state"),
        ('pip install "$(scripts/wheel --fast)"', "no flag --fast"),
        ("helm install --set volcano=true,image.colour=red", "no value image.colour"),
        ("kubectl apply -k deploy/nothing", "no file deploy/nothing"),
    ],
)
def test_a_wrong_command_would_be_noticed(command, fault):
    assert next(filter(None, faults_in(command)), None) == fault


@pytest.mark.parametrize(
    ("command", "refused"),
    [
        ("curl 127.0.0.1:4000/metrics > /sandbox/page", None),
        ("curl 127.0.0.1:9490/metrics", "127.0.0.1:9490/metrics"),
        ("curl gpu01/metrics", "curl"),
        ("gpuward join --server fleet", "fleet"),
        ("gpuward server", "server"),
        ("gpuward explain >/etc/page", "/etc/page"),
        ("gpuward --config=/etc/file", "--config=/etc/file"),
    ],
)
def test_a_command_that_leaves_the_sandbox_would_not_be_run(command, refused):
    assert way_out(command, "/sandbox", [4000]) == refused


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    def leads_somewhere(link):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if "://" not in link and not leads_somewhere(link)] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {link.partition("#")[0] for link in links("README.md")} == {"README.md"}


@pytest.mark.parametrize("page", PAGES)
def test_the_projects_files_that_it_names_exist(page):
    tops = ["deploy", "tests", "docs", *(path.name for path in (ROOT / "src").iterdir())]
    named = [s for s in spans(page) if re.fullmatch(rf"({'|'.join(tops)})/[\w/.-]+", s)]
    assert [s for s in named if not (ROOT / s).exists() and not (ROOT / "src" / s).exists()] == []


def test_the_examples_of_config_files_and_scenarios_are_taken(node):
    examples = [text for page in PAGES for language, text in blocks(page) if language == "yaml"]
    configs = [
        t
        for t in examples
        if re.search(r"^(listen|control|health|idle|kube|notify|otlp|prices|repair):", t, re.M)
    ]
    scenarios = [t for t in examples if re.search(r"^gpus:", t, re.M)]
    others = [t for t in examples if re.search(r"^(otlpSecret|scrape_configs|spec):", t, re.M)]
    assert sorted(configs + scenarios + others) == sorted(examples)
    for text in configs:
        node.run("config", "check", node.write("example.yaml", text))
    for text in scenarios:
        node.sim("start", node.scenario(text))
