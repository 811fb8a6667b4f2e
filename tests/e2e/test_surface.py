"""What scripts, dashboards, programs and stored files rely on. Every change to it is deliberate."""

import contextlib
import json
import re
import shutil
import sqlite3
import subprocess
import sys

import pytest
from builds import needs_release_build
from harness import BUILD, ROOT, Node, series, until
from helps import every_command, help_of
from pins import Pins, facts_of, parse, written
from snapshots import SCHEMA

pytestmark = needs_release_build


TYPES = {bool: "boolean", int: "number", float: "number", str: "string", dict: "{}"}
# Their keys are data, or are the metrics, which have pins of their own.
MAPS = (".metrics", ".missing", ".xids", ".labels", ".calls_by_function")

# Commands, with / for a space, and routes. Those marked + are pinned whole. The others repeat those
# inside, and only their two outer levels are.
OF_NODE = """
+list +ps +topology +explain +doctor +config/check +stats +job/show/train +health/--verbose
+events +audit +kube/--status +sim/status +sim/list +set/--gpu=0/--power-limit=300
+mig/profiles/--gpu=1 watch/--count=1 job/start/other job/stop/other job/list
/v1/gpus /v1/topology /v1/health /v1/events /v1/stats /v1/jobs /v1/audit
+/v1/metrics +/v1/history +/v1/nonesuch
"""
OF_SERVER = """
+nodes +token/create/--role=join +token/list list/--node=all health/--node=all audit/--node=all
set/--node=gpu01/--gpu=0/--ecc=off +/v1/summary +/v1/map /v1/nodes /v1/tokens /v1/audit
"""

# Each shows where a word is looked up. Asked for one that it lacks, gpuward lists all that it has.
CONFIG = """
? devices.? collect.? collect.disable=? metrics.? metrics.dialects=? privacy=? history.? nodes[].?
health.? health.thresholds[].? control.? control.settings[].? kube.? kube.resources[].?
kube.volcano.? kube.mig_strategy=? kube.amd_naming=? kube.placement=? kube.device_list=?
kube.volcano.enforcement=? kube.dra.? kube.dra.enforcement=? idle.? idle.enforce=? idle.exempt.?
notify[].? repair.? repair.automatic=? repair.test=? scheduler=?
otlp.? otlp.signals=? otlp.compression=? otlp.temporality=?
"""
SCENARIO = "? gpus[].? gpus[].values.? gpus[].mig[].? gpus[].processes[].?"


def output(*command, **options):
    return subprocess.check_output(command, encoding="utf-8", **options)


def test_the_pins_fail_on_a_change_and_on_an_addition(monkeypatch):
    monkeypatch.delenv("E2E_PIN", raising=False)
    pins = Pins("commands")
    assert parse(written(pins.facts)) == pins.facts
    pins.check(pins.facts)
    with pytest.raises(AssertionError, match="(?s)not pinned.*gpuward/set: --new="):
        pins.check(pins.facts | {("gpuward/set", "--new=")})
    with pytest.raises(AssertionError, match="gpuward/set: --ecc="):
        pins.check(pins.facts - {("gpuward/set", "--ecc=")} | {("gpuward/set", "--ecc")})


def test_commands_and_flags():
    facts = set()
    for path in every_command():
        its = help_of(*path)
        flags = [flag + "=" * takes_value for flag, takes_value in its.flags.items()]
        items = [*flags, *(f"${v}" for v in its.variables), *its.commands]
        items += [f"<{number + 1}>" for number in range(len(its.positionals))]
        facts |= facts_of("/".join(["gpuward", *path]), set(items) - {"-h", "--help"})
    Pins("commands").check(facts)


def test_keys_of_the_config_and_of_scenarios(node):
    def asking(place):
        key, dot, rest = place.partition(".")
        if not dot:
            return {key[:-2]: "nonesuch"} if "=" in key else {"nonesuch": 1}
        return {key[:-2]: [asking(rest)]} if key.endswith("[]") else {key: asking(rest)}

    facts = set()
    for name, places, command in [
        ("config", CONFIG, ["config", "check"]),
        ("scenario", SCENARIO, ["sim", "start"]),
    ]:
        for place in places.split():
            file = node.write("asked.yaml", json.dumps(asking(place)))
            said = node.run(*command, file, status=2).stderr
            known = re.search(r"the valid \w+ are (.*)", said)[1].split(", ")
            facts |= facts_of(f"{name}.{place}".rstrip(".?"), known)
    Pins("config").check(facts)


def test_routes_with_their_parameters_and_roles(node, fleet):
    node.start("geforce")
    facts = set()
    for path in [*node.get("/v1").body.decode().split("\n\n")[1].split(), "/v1/commands"]:
        method = "POST" if path == "/v1/commands" else "GET"
        refusal = node.get(f"{path}?nonesuch=1", method).body.decode()
        known = re.search(r"nonesuch.*: only (.*) (is|are) known", refusal)
        facts |= facts_of(f"agent:{path}", [method, *(known[1].split(", ") if known else [])])
    for path, methods in fleet.add_server().request("GET", "/openapi.json").json["paths"].items():
        for method, route in methods.items():
            names = [p["name"] for p in route.get("parameters", []) if p["in"] == "query"]
            role = route["x-role"] or "anybody"
            facts |= facts_of(f"server:{path}", [f"{method.upper()}:{role}", *names])
    Pins("routes").check(facts)


def fields(subject, value, levels):
    """A field is a fact, and so is its type unless it is null."""
    if isinstance(value, list):
        for item in value:
            yield from fields(f"{subject}[]", item, levels)
    elif isinstance(value, dict) and levels > 0:
        for key, member in value.items():
            key = "*" if subject.endswith(MAPS) else key
            yield subject, key
            if isinstance(member, list):
                yield subject, f"{key}:[]"
                items = {TYPES[type(item)] for item in member if item is not None}
                yield from ((subject, f"{key}:[]:{item}") for item in items - {"{}"})
            elif member is not None:
                yield subject, f"{key}:{TYPES[type(member)]}"
            yield from fields(f"{subject}.{key}", member, levels - 1)


def families(text):
    types = dict(re.findall(r"^# TYPE (\S+) (\S+)", text, re.M))
    for name, samples in series(text).items():
        labels = {label for its, _ in samples for label in its}
        yield from facts_of(name, [types[name], *(f"{{{label}}}" for label in labels)])


def check_once_seen(name, look):
    """Rates and reports take some rounds to come."""
    pins, seen = Pins(name), set()

    def all_seen():
        seen.update(look())
        return pins.facts <= seen

    with contextlib.suppress(AssertionError):
        until(all_seen)
    pins.check(seen)


@pytest.fixture
def busy(fleet, node, kubelet):
    """Gives a server, whose node has all vendors, MIG, a job, a pod, faults and a change."""
    server = fleet.add_server()
    node.config.write_text("metrics: {dialects: [dcgm, xpum, xpum2, amd]}\nkube: {exclude: [3]}")
    node.gateway = "127.0.0.1"
    node.start_ready("mixed", interval="500ms")
    fleet.join(node)
    kubelet.pods["train"] = ("nvidia.com/gpu", [node.gpus()[0]["uuid"]])
    kubelet.run()
    pod = "/kubepods/pod11111111-2222-3333-4444-555555555555/" + "a" * 64
    pid = node.sim("add-process", "--gpu=0", "--cgroup", pod)
    node.gpu_when(0, lambda gpu: sum(bool(p["utilization_ratio"]) for p in gpu["processes"]) == 2)
    node.run("job", "start", "train", "--name=first")
    node.sim("xid", "31", "--gpu=0", "--pid", pid)
    node.sim("xid", "63", "--gpu=0")
    node.sim("log", "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 19084, Non-fatal, heartbeat")
    node.sim("add-mig", "1g.10gb", "--gpu=1")
    node.gpu_when(0, lambda gpu: gpu["claims"] and gpu["reasons"] and gpu["notices"])
    node.gpu_when(1, lambda gpu: gpu["partitions"])
    server.await_state("gpu01", "up")
    return server


def test_json_fields_and_their_types(node, busy):
    def ask(host, name):
        if not name.startswith("/"):
            return host.json(*name.split("/"), status=None)
        return node.api_on_socket(name) if host is node else busy.request("GET", name).json

    with contextlib.closing(Node()) as other:
        scenario = other.scenario("gpus: [{compute_capability: 8.0}, {compute_capability: 8.0}]")
        diagnosed = other.json("diag", "--simulate", scenario, "--only=fp8,gpu_to_gpu")

    def look():
        run = node.run("run", "--json", "--output=-", "--", "true").stdout
        yield from fields("run", json.loads(run), 1)
        yield from fields("diag", diagnosed, 99)
        for host, prefix, entries in [(node, "", OF_NODE), (busy, "server:", OF_SERVER)]:
            for entry in entries.split():
                name = entry.removeprefix("+")
                subject = prefix + re.sub(r"/--\S+|/train|/other", "", name)
                yield from fields(subject, ask(host, name), 2 if name == entry else 99)

    check_once_seen("json", look)


def test_prometheus_families_with_their_types_and_labels(node, busy):
    def look():
        pages = [node.get("/metrics").body.decode(), busy.request("GET", "/metrics").text]
        return {fact for page in pages for fact in families(page)}

    check_once_seen("prometheus", look)


def test_the_catalogues_ids_kinds_and_names(node):
    facts = set()
    for metric in node.json("explain")["metrics"]:
        counter = metric["kind"] == "counter"
        assert metric["prometheus"] == f"gpuward_{metric['key']}" + "_total" * counter
        columns = ("kind", "collector", "dcgm", "xpum", "xpum2", "amd", "otel")
        names = filter(None, [metric[key] for key in columns])
        facts |= facts_of(metric["key"], [metric["id"], *names])
    Pins("catalogue").check(facts)


def test_the_health_checks_names_and_positions(node):
    """A snapshot stores each check's state at the check's position."""
    health = node.json("health", "--verbose", "--simulate", "geforce")
    facts = set()
    for subject, holder in (("node", health), ("gpu", health["gpus"][0])):
        facts |= facts_of(subject, (f"{i}={c['name']}" for i, c in enumerate(holder["checks"])))
    Pins("checks").check(facts)


def test_the_c_abi(tmp_path):
    """The library owns every struct but gpuward_reading, so only that one's size may not grow."""
    header = ROOT / "src/library/include/gpuward/gpuward.h"
    tree = json.loads(
        output("clang-19", "-xc", "-fsyntax-only", "-Xclang", "-ast-dump=json", header)
    )
    facts, numbers = set(), [("gpuward_reading", "sizeof=", "sizeof(gpuward_reading)")]
    for declared in tree["inner"]:
        name = declared.get("name", "")
        if declared["kind"] == "FunctionDecl" and name.startswith("gpuward"):
            facts |= facts_of(name, [declared["type"]["qualType"]])
        for member in declared.get("inner", []):
            its = member.get("name")
            if member["kind"] == "EnumConstantDecl":
                numbers.append((name or "constants", f"{its}=", its))
            elif member["kind"] == "FieldDecl" and name.startswith("gpuward"):
                described = f"{its}:{member['type']['qualType']}@"
                numbers.append((name, described, f"offsetof({name}, {its})"))
    lines = "".join(f'printf("%ld\\n", (long){number});' for *_, number in numbers)
    source = f'#include <stdio.h>\n#include "{header}"\nint main(void) {{ {lines} }}'
    output("clang-19", "-xc", "-", "-o", tmp_path / "abi", input=source)
    for (subject, item, _), number in zip(numbers, output(tmp_path / "abi").split(), strict=True):
        facts |= facts_of(subject, [item + number])
    exported = output("nm", "--dynamic", "--defined-only", BUILD / "lib/libgpuward.so.1")
    symbols = re.findall(r" T (\w+)@@?(\w+)$", exported, re.M)
    assert {name for name, _ in symbols} <= {subject for subject, _ in facts}
    Pins("c").check(facts | {(version, name) for name, version in symbols})


DESCRIBE_PYTHON = """
import inspect, json, typing, gpuward

def members(thing):
    if typing.get_args(thing):
        return typing.get_args(thing)
    if not inspect.isclass(thing):
        whole = inspect.signature(thing)
        return [f"->{whole.return_annotation}"] + [
            f"{'*' if p.kind == p.KEYWORD_ONLY else n}:{p.name}={p.default!r}"
            for n, p in enumerate(whole.parameters.values())
        ]
    if issubclass(thing, list):
        return ["list", *vars(thing())]
    types = dict(thing.__annotations__)
    for name, member in vars(thing).items():
        if isinstance(member, property):
            types[name] = member.fget.__annotations__["return"]
    return [f"{name}:{its.replace(' ', '')}" for name, its in types.items()]

print(json.dumps({name: members(getattr(gpuward, name)) for name in gpuward.__all__}))
"""


def test_pythons_api(tmp_path):
    shutil.copytree(ROOT / "python/gpuward", tmp_path / "gpuward")
    shutil.copy(BUILD / "lib/libgpuward.so.1", tmp_path / "gpuward")
    described = json.loads(output(sys.executable, "-c", DESCRIBE_PYTHON, cwd=tmp_path))
    Pins("python").check(set().union(*(facts_of(*entry) for entry in described.items())))


def test_the_snapshots_schema_and_the_numbers_of_its_words():
    schemas = re.sub(r"//.*", "", SCHEMA + (ROOT / "src/wire/records/records.fbs").read_text())
    facts = facts_of("file", re.findall(r"^(?:root_type|file_identifier) (.*);", schemas, re.M))
    for table, body in re.findall(r"table (\w+) \{(.*?)\}", schemas, re.S):
        members = "".join(body.split()).split(";")[:-1]
        facts |= facts_of(table, [f"{slot}:{member}" for slot, member in enumerate(members)])
    folders = [ROOT / "src" / name for name in ("base", "model", "usage", "control")]
    model = "".join(path.read_text() for folder in folders for path in folder.rglob("*.h"))
    tables = re.findall(r"EnumNamesOf\((\w+)\) \{\s+return \w+\((.*?)\);", model, re.S)
    tables.append(("ErrorCode", "".join(re.findall(r'X\(k\w+, (".*?")', model))))
    actions = dict(re.findall(r'case (k\w+):\s+return \{\.word = (".*?")', model))
    in_order = re.findall(r"\bk[A-Z]\w+", re.search(r"enum class Action .*?\}", model, re.S)[0])
    tables.append(("Action", "".join(actions[action] for action in in_order)))
    for enum, words in tables:
        if f"enum class {enum} : std::uint8_t" in model:
            numbered = enumerate(re.findall(r'"(.*?)"', words))
            facts |= facts_of(f"enum/{enum}", [f"{number}={word}" for number, word in numbered])
    Pins("snapshot").check(facts)


def test_the_databases_tables(node, fleet):
    node.start(node.scenario("gpus: [{values: {power_limit_watts: 400}}]"))
    node.run("job", "start")
    node.run("set", "--gpu=0", "--power-limit=300")
    node.stop()
    server = fleet.add_server()
    server.stop()
    facts = set()
    for name, path in [
        ("gpuward.db", node.dir / "state/simulated.db"),
        ("audit.db", node.dir / "state/audit-simulated.db"),
        ("fleet.db", server.files / "fleet.db"),
    ]:
        with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
            (application,) = database.execute("PRAGMA application_id").fetchone()
            facts.add((name, f"application_id={application:#x}"))
            for table, column, its_type, key in database.execute(
                "SELECT t.name, c.name, c.type, c.pk FROM sqlite_master t, "
                "pragma_table_info(t.name) c WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'"
            ):
                facts.add((f"{name}/{table}", f"{column}:{its_type}" + f":key{key}" * bool(key)))
    Pins("databases").check(facts)
