"""The report of `nvidia-smi -q`, its XML and the queries, on a running agent."""

import re
from xml.etree import ElementTree

import pytest
from harness import FRONTS, Node, until
from smi_reports import PROPERTIES, elements_of, lines_of
from snapshots import KEYS, attributes, publish, readings
from test_smi import rows

BARE = "--format=csv,noheader,nounits"
ECC_FIELDS = ",".join(
    f"ecc.errors.{kind}.{span}.{memory}"
    for kind in ("uncorrected", "corrected")
    for memory in ("sram", "dram")
    for span in ("volatile", "aggregate")
)
REMAP_FIELDS = "remapped_rows.pending,remapped_rows.failure,remapped_rows.uncorrectable"


def smi(node, *arguments, **options):
    return node.run("compat", "--", "nvidia-smi", *arguments, **options).stdout


def report(node, *arguments, **options):
    """Gives the values of one GPU by their paths."""
    lines = lines_of(smi(node, "-q", *arguments, **options))
    return {path.partition("/")[2]: text for path, text in lines if "/" in path}


def xml(node, *arguments, **options):
    return ElementTree.fromstring(smi(node, "-q", "-x", *arguments, **options))


def publish_gpu(node, driver, capability, values=None, properties=None, **details):
    sample = {
        "compute_mode": 0,
        "readings": readings(values or {}),
        "attributes": attributes(compute_capability=capability),
        "nvidia": {"properties": readings(properties or {}, PROPERTIES), **details},
    }
    identity = {"uuid": "GPU-1", "name": "A GPU", "pci_address": "0000:1a:00.0"}
    gpu = {"index": 0, "ordinal": 0, "identity": identity, "sample": sample}
    publish(node, [gpu], drivers=[{"version": driver}])


@pytest.fixture(scope="module")
def h100():
    node = Node()
    node.start_ready("h100")
    yield node
    node.close()


def test_a_healthy_node_gives_collectors_numbers(h100):
    log = xml(h100)
    assert log.findtext("attached_gpus") == "8"
    assert [(g.findtext("uuid"), int(g.findtext("minor_number"))) for g in log.iter("gpu")] == [
        (gpu["uuid"], gpu["minor"]) for gpu in h100.gpus()
    ]
    # Hadoop YARN fails on the whole document if one of these does not start with a number.
    for path in ("utilization/gpu_util", "temperature/gpu_temp", "bar1_memory_usage/free"):
        assert all(float(g.findtext(path).split(" ")[0]) >= 0 for g in log.iter("gpu"))
    assert log.findtext("gpu/processes/process_info/used_memory") == "62400 MiB"
    texts = {text for _, text in elements_of(log)}
    assert not texts & {"Unknown", "Not Collected", "Insufficient Permissions"}


def test_the_clouds_health_checks_pass_on_a_healthy_node(h100):
    assert smi(h100, f"--query-gpu={ECC_FIELDS}", "--format=csv,noheader") == (
        "0, 0, 0, 0, 0, 0, 0, 0\n" * 8
    )
    assert smi(h100, f"--query-remapped-rows={REMAP_FIELDS}", BARE) == "No, No, 0\n" * 8
    values = report(h100, "-i", "0")
    assert (values["Fabric/State"], values["Fabric/Status"]) == ("Completed", "Success")
    assert values["ECC Errors/Aggregate/SRAM Uncorrectable Parity"] == "0"
    assert values["ECC Errors/Aggregate/SRAM Threshold Exceeded"] == "No"
    assert values["ECC Mode/Pending"] == "Enabled"


@pytest.mark.parametrize(
    ("arguments", "pattern", "count"),
    [
        ("-q", r"^    VBIOS Version +: [\dA-F.]+$", 8),
        ("-a", r"^GPU [\dA-F:.]+$", 8),
        ("-q -i 3", r"Fabric\n +State +: Completed\n +Status +: Success", 1),
        ("-q -d PAGE_RETIREMENT", r"^ +(Single Bit|Double Bit|Pending Page) .*: N/A$", 24),
        ("-q -d PIDS", r"^ +Process ID +: \d+$", None),
        ("-q -g 0 -d UTILIZATION", r"^ +GPU +: \d+ %$", 1),
        ("-x -q", r"<gpu_temp>\d+ C<", 8),
        ("--query-gpu serial --format csv,noheader -i 0", r"^\d+$", 1),
        (f"--query-gpu=clocks.max.memory,clocks.max.graphics {BARE}", r"^2619, 1980$", 8),
        (f"--query-gpu=clocks.applications.memory {BARE}", r"^\[Requested .* deprecated\]$", 8),
        (f"--query-gpu=clocks_throttle_reasons.active {BARE}", r"^0x[\dA-F]{16}$", 8),
        (f"--query-gpu=fabric.cluster_uuid,fabric.clique_id {BARE}", r"^[\da-f-]{36}, \d+$", 8),
    ],
)
def test_the_command_lines_of_other_programs(h100, arguments, pattern, count):
    found = len(re.findall(pattern, smi(h100, *arguments.split()), re.M))
    assert found == (count or sum(len(gpu["processes"]) for gpu in h100.json()["gpus"])) > 0


def test_every_listed_field_can_be_queried(h100):
    for query in ("gpu", "compute-apps", "supported-clocks", "retired-pages", "remapped-rows"):
        # nvidia_gpu_exporter finds the fields with this pattern.
        names = re.findall(r'\n\n"([^"]+)"', smi(h100, f"--help-query-{query}"))
        header, *rows = smi(h100, f"--query-{query}={','.join(names)}", "--format=csv").splitlines()
        assert [cell.split()[0] for cell in header.split(", ")] == names
        assert {len(row.split(", ")) for row in rows} == {len(names)}


def test_the_report_has_several_spellings(h100):
    def paths(*arguments):
        return [path for path, _ in lines_of(smi(h100, *arguments, "--id=7"))]

    assert paths("-q") == paths("-a") == paths("--query")
    assert paths("-q", "-d", "ECC,power") == paths("--display=Power, ecc", "-a")
    assert paths("-q", "-d", "ECC,power") == paths("-q", "-d", "ECC", "-d", "POWER")
    assert (
        len(ElementTree.fromstring(smi(h100, "--xml-format", "-q", "-i", "1,2")).findall("gpu"))
        == 2
    )


def test_display_selects_sections(h100):
    def headings(sections):
        return [path for path in report(h100, "-i", "0", "-d", sections) if "/" not in path]

    assert headings("PAGE_RETIREMENT,ROW_REMAPPER") == ["Retired Pages", "Remapped Rows"]
    assert headings("compute,supported_clocks") == ["Compute Mode", "Supported Clocks"]
    power = report(h100, "-i", "0", "-d", "POWER")
    assert power["Power Samples/Avg"] == power["GPU Power Readings/Average Power Draw"]
    assert not {"Power Samples", "Supported Clocks"} & report(h100, "-i", "0").keys()
    listed = re.search(r"report: (MEMORY.*?)\.", smi(h100, "-h"), re.S)[1]
    assert [name for name in re.findall(r"\w+", listed) if not headings(name)] == ["VOLTAGE"]


def test_a_loop_writes_whole_documents_to_a_file(h100):
    log = h100.write("log.xml", "what was there before")
    looping = h100.spawn([FRONTS / "nvidia-smi", "-q", "-x", "-lms", "50", f"--filename={log}"])
    until(lambda: log.read_text().count("</nvidia_smi_log>") >= 2)
    looping.kill()
    for document in re.split("(?<=</nvidia_smi_log>\n)", log.read_text())[:2]:
        assert len(ElementTree.fromstring(document).findall("gpu")) == 8


def test_a_loop_of_xml_shows_no_gpu_while_the_agent_is_away(node):
    node.start_lasting("gpus: [{}]")
    log = node.write("log.xml", "")
    node.spawn([FRONTS / "nvidia-smi", "-x", "-q", "-lms", "100", "-f", log])

    def gpus_in_the_last_document():
        whole = re.findall(r"<\?xml.*?</nvidia_smi_log>", log.read_text(), re.S)
        return len(ElementTree.fromstring(whole[-1]).findall("gpu")) if whole else None

    until(lambda: gpus_in_the_last_document() == 1)
    node.stop()
    until(lambda: gpus_in_the_last_document() == 0)
    assert smi(node, "-q", "-x", status=9) == ""
    node.restart()
    until(lambda: gpus_in_the_last_document() == 1)


def test_a_corrupt_inforom_fails_the_table_but_not_the_report(node):
    publish_gpu(node, "590.48.01", "9.0", {"inforom_corrupt": 1})
    assert smi(node, status=14).endswith("+\nWARNING: infoROM is corrupted at gpu 0000:1A:00.0\n")
    assert xml(node).findtext("gpu/uuid") == "GPU-1"


def test_the_embedded_dtd_declares_each_element_once(h100):
    document = smi(h100, "-q", "-x", "--dtd")
    tags = {element.tag for element in ElementTree.fromstring(document).iter()}
    assert sorted(re.findall(r"<!ELEMENT (\w+)", document)) == sorted(tags)


def test_names_stay_text_in_the_xml(node):
    node.start_ready(node.scenario("gpus: [{}]"))
    markup = "</nvidia_smi_log>&amp;<![CDATA[]]>\"'"
    name = markup.encode() + b"\x01\n\xff\xed\xa0\x80" + "\ufffe\uffffé".encode()
    worker = node.spawn([name, "300"], executable="/bin/sleep")
    node.sim("add-process", "--gpu", "0", "--pid", str(worker.pid), "--memory", "1GiB")
    node.sim("set", b"name=" + name)
    node.reload("")
    node.gpu_when(0, lambda gpu: gpu["name"].startswith("<"))
    path = "gpu/processes/process_info/process_name"
    log = until(lambda: (log := xml(node)).findtext(path, "").startswith("<") and [log])[0]
    for text in (log.findtext("gpu/product_name"), log.findtext(path)):
        assert re.fullmatch(re.escape(markup + "\\x01\\n") + "\ufffd+é", text)
    assert smi(node, "-q").count("\\x01\\n") == 2


def test_uncorrected_errors_travel_from_the_driver_to_each_output(node):
    node.start_ready("h100")
    totals = ["ecc_uncorrected_volatile_errors=3", "ecc_uncorrected_aggregate_errors=7"]
    node.sim("set", "--gpu", "1", *totals, "sram_uncorrected_aggregate_errors=2")
    node.read_everything(1)
    query = (f"--query-gpu={ECC_FIELDS}", BARE, "-i", "0,1")
    until(lambda: smi(node, *query) == "0, 0, 0, 0, 0, 0, 0, 0\n0, 2, 3, 5, 0, 0, 0, 0\n")
    assert report(node, "-i", "1", "-d", "ECC")["ECC Errors/Volatile/DRAM Uncorrectable"] == "3"
    assert xml(node, "-i", "1").findtext("gpu/ecc_errors/aggregate/dram_uncorrectable") == "5"


def test_an_amd_gpus_errors_count_as_dram_and_sram_errors(node):
    node.start_ready(
        node.scenario("""
            gpus:
              - kernel_driver: amdgpu
                values:
                  ecc_enabled: 1
                  ecc_corrected_volatile_errors: 0
                  ecc_uncorrected_volatile_errors: 3
                  compute_corrected_errors: 1
                  compute_uncorrected_errors: 2
                  non_compute_corrected_errors: 0
                  non_compute_uncorrected_errors: 4
            """)
    )
    assert smi(node, f"--query-gpu={ECC_FIELDS}", BARE) == (
        "6, [N/A], 3, [N/A], 1, [N/A], 0, [N/A]\n"
    )
    assert report(node)["ECC Errors/Volatile/DRAM Uncorrectable"] == "3"


def test_any_recovery_action_sets_one_of_the_older_flags(node):
    fields = "reset_status.reset_required,reset_status.drain_and_reset_recommended"
    flags = ["No, No", "Yes, No", "Yes, No", "No, Yes", "No, Yes", "Yes, No"]
    for action, expected in [*enumerate(flags), (None, "[Not Read], [Not Read]")]:
        publish_gpu(node, "565.57.01", "9.0", {"recovery_action_code": action})
        assert smi(node, f"--query-gpu={fields}", BARE) == expected + "\n"


def test_errors_reach_the_health_checks(node):
    publish_gpu(
        node,
        "550.90.07",
        "9.0",
        {
            "sram_uncorrected_volatile_errors": 1,
            "sram_uncorrected_aggregate_errors": 2,
            "dram_uncorrected_volatile_errors": 3,
            "dram_uncorrected_aggregate_errors": 4,
            "remapped_corrected_rows": 0,
            "remapped_uncorrected_rows": 5,
            "row_remap_pending": 1,
            "row_remap_failed": 0,
            "fabric_state_code": 3,
            "fabric_error_code": 23,
            "fabric_health_mask": 0b10_0110_0000_1001,
        },
    )
    assert smi(node, f"--query-gpu={ECC_FIELDS}", BARE).startswith("1, 2, 3, 4, [N/A]")
    # Azure's check compares these cells as numbers.
    assert smi(node, f"--query-remapped-rows={REMAP_FIELDS}", BARE) == "1, 0, 5\n"
    health = [
        "bandwidth",
        "route_recovery_in_progress",
        "route_unhealthy",
        "incorrect_configuration",
    ]
    fields = ["fabric.status", "remapped_rows.uncorrectable_inactive"]
    fields += [f"fabric.health.{name}" for name in health]
    assert smi(node, f"--query-gpu={','.join(fields)}", BARE) == (
        "Insufficient Resources, [Not Read], Degraded, False, N/A, Incompatible GPU Firmware\n"
    )


def test_each_field_shows_its_own_value(node):
    """The captures have mostly zeros, which would not show two fields that are mixed up."""
    values = {key: position for position, key in enumerate(KEYS)} | {"ecc_enabled": 1}
    publish_gpu(node, "590.48.01", "9.0", values)
    shown = report(node)
    for path, key in {
        "Volatile/SRAM Correctable": "sram_corrected_volatile",
        "Volatile/SRAM Uncorrectable Parity": "sram_parity_volatile",
        "Volatile/SRAM Uncorrectable SEC-DED": "sram_secded_volatile",
        "Volatile/DRAM Uncorrectable": "dram_uncorrected_volatile",
        "Aggregate/SRAM Uncorrectable Parity": "sram_parity_aggregate",
        "Aggregate/SRAM Uncorrectable SEC-DED": "sram_secded_aggregate",
        "Aggregate/DRAM Correctable": "dram_corrected_aggregate",
        **{
            f"Aggregate Uncorrectable SRAM Sources/SRAM {source}": f"sram_{source.lower()}"
            for source in ("L2", "SM", "Microcontroller", "PCIE", "Other")
        },
    }.items():
        assert shown[f"ECC Errors/{path}"] == str(values[f"{key}_errors"])
    banks = {
        "Max": "unused",
        "High": "high",
        "Partial": "partial",
        "Low": "low",
        "None": "exhausted",
    }
    for label, key in banks.items():
        path = f"Remapped Rows/Bank Remap Availability Histogram/{label}"
        assert shown[path] == f"{values[f'{key}_remap_banks']} bank(s)"


def test_an_old_driver_and_gpu_have_their_own_layout(node):
    publish_gpu(
        node,
        "450.80.02",
        "7.0",
        {
            "ecc_corrected_volatile_errors": 7,
            "dram_corrected_volatile_errors": 4,
            "retired_corrected_pages": 2,
            "retired_uncorrected_pages": 1,
            "page_retirement_pending": 1,
            "throttle_idle_active": 1,
            "power_watts": 40,
        },
        {"application_core_clock_hertz": 1312e6},
        location_errors=[{"location": 1, "corrected_volatile": 3}],
        retired_pages=[
            {"address": 0x5C05E, "unix_seconds": 1600000000, "uncorrected": True},
            {"address": 0x1A, "unix_seconds": 1500000000},
        ],
        supported_clocks=[
            {"memory": 877, "highest": 1530, "step": 8, "count": 2},
            {"memory": 877, "highest": 1515, "count": 1},
        ],
    )
    values = report(node)
    assert [
        values[f"ECC Errors/Volatile/Single Bit/{at}"]
        for at in ("Device Memory", "L2 Cache", "CBU", "Total")
    ] == ["4", "3", "N/A", "7"]
    assert values["Clocks Throttle Reasons/Idle"] == "Active"
    assert values["Power Readings/Power Draw"] == "40.00 W"
    assert values["Retired Pages/Pending Page Blacklist"] == "Yes"
    assert "Utilization/Gpu" in values

    assert '"nvsmi_device_v11.dtd"' in smi(node, "-q", "-x")
    gpu = xml(node).find("gpu")
    assert gpu.findtext("clocks_throttle_reasons/clocks_throttle_reason_gpu_idle") == "Active"
    assert gpu.findtext("ecc_errors/volatile/single_bit/l2_cache") == "3"
    assert gpu.findtext(".//double_bit_retirement/*/retired_page_address") == "0x000000000005c05e"

    assert smi(node, "--query-gpu=clocks_throttle_reasons.gpu_idle,clocks.applications.gr") == (
        "clocks_throttle_reasons.gpu_idle, clocks.applications.graphics [MHz]\nActive, 1312 MHz\n"
    )
    assert smi(node, "--query-supported-clocks=mem,gr", BARE) == "877, 1530\n877, 1522\n877, 1515\n"
    pages = ",".join(f"retired_pages.{name}" for name in ("address", "timestamp", "cause"))
    assert smi(node, f"--query-retired-pages={pages}", BARE).splitlines() == [
        "0x000000000000001a, 1500000000, Single Bit ECC",
        "[Not Read], [Not Read], Single Bit ECC",
        "0x000000000005c05e, 1600000000, Double Bit ECC",
    ]


def test_accounting_records_are_not_taken_for_none(node):
    publish_gpu(node, "590.48.01", "9.0", properties={"accounting_enabled": 1})
    assert smi(node, "--query-accounted-apps=gpu_uuid,pid", BARE, status=3) == "GPU-1, [Not Read]\n"
    assert report(node, "-d", "ACCOUNTING")["Accounted Processes"] == "Not Read"


def test_an_older_agents_snapshot_does_not_make_new_fields_unsupported(node):
    known = KEYS[: KEYS.index("jpeg_utilization_ratio")]
    sample = {"readings": readings({"ecc_enabled": 1}, known)}
    publish(node, [{"index": 0, "ordinal": 0, "identity": {"uuid": "GPU-1"}, "sample": sample}])
    fields = "ecc.mode.current,ecc.mode.pending,accounting.mode,fan.speed"
    assert smi(node, f"--query-gpu={fields}", BARE) == "Enabled, [Not Read], [Not Read], [N/A]\n"


def test_a_missing_value_says_why_it_is_missing(node):
    node.config.write_text("collect: {disable: [ecc]}")
    node.start_ready(
        node.scenario("every_gpu: {values: {power_watts: 90}}\ngpus: [{}, {}, {}, {}]")
    )
    assert smi(node, f"--query-remapped-rows={REMAP_FIELDS}", BARE, "-i", "0") == (
        "[Not Collected], [Not Collected], [Not Collected]\n"
    )
    assert report(node, "-i", "0")["Remapped Rows/Pending"] == "Not Collected"

    for gpu, fault in (("1", "denied"), ("2", "error")):
        node.sim("fault", fault, "--gpu", gpu, "--call", "nvmlDeviceGetPowerUsage")
    node.sim("fault", "lost", "--gpu", "3")
    reasons = ["Insufficient Permissions", "Unknown Error", "GPU is lost"]
    cells = ["90.00", *(f"[{reason}]" for reason in reasons)]
    until(lambda: smi(node, "--query-gpu=power.draw", BARE, status=None).splitlines() == cells)
    assert [each.text for each in xml(node, status=15).findall("gpu/processes")][3] == "GPU is lost"


@pytest.mark.parametrize("scenario", ["h100-mig", "mi300x-cpx"])
def test_partitions_and_other_vendors(node, scenario):
    node.start_ready(scenario)
    gpu, first = xml(node).find("gpu"), node.gpus()[0]
    assert gpu.findtext("uuid") == first["uuid"]
    assert re.fullmatch(r"\d+ C", gpu.findtext("temperature/gpu_temp"))
    assert len(gpu.find("mig_devices")) == (4 if first["vendor"] == "nvidia" else 0)
    flat = xml(node, env={"GPUWARD_COMPAT_FLAT": "1"}).find("gpu")
    assert flat.findtext("uuid") == first["partitions"][0]["uuid"]
    assert flat.findtext("mig_mode/pending_mig") == "N/A"


@pytest.mark.parametrize("driver", ["575.57.08", "590.48.01"])
def test_the_throttling_times_are_right_on_a_driver_with_other_field_numbers(node, driver):
    values = "{throttled_software_thermal_seconds: 3, throttled_power_brake_seconds: 5}"
    node.start_ready(node.scenario(f"driver_version: {driver}\ngpus: [{{values: {values}}}]"))
    times = "clocks_event_reasons_counters"
    fields = f"{times}.sw_thermal_slowdown,{times}.hw_power_brake_slowdown,power_smoothing.enabled"
    assert rows(node, fields) == [["3000000", "5000000", "[N/A]"]]


def test_what_is_read_once_is_read_again_after_a_change_of_mig_mode(node):
    values = "{module_id: 1, partitioning_enabled: 0, persistence_enabled: 1}"
    node.start_ready(node.scenario(f"gpus: [{{values: {values}}}]"))
    node.sim("set", "module_id=5", "partitioning_enabled=1")
    node.read_everything(0)
    until(lambda: rows(node, "mig.mode.current,platform.module_id") == [["Enabled", "5"]])


def test_an_uncorrected_error_shows_in_dram_as_soon_as_in_the_total(node):
    node.start_ready("h100")
    node.sim("set", "--gpu", "1", "ecc_uncorrected_volatile_errors=3")

    def counts():
        fields = "ecc.errors.uncorrected.volatile.total,ecc.errors.uncorrected.volatile.dram"
        (row,) = rows(node, fields, "-i", "1")
        return row[0] != "0" and row

    assert until(counts) == ["3", "3"]
