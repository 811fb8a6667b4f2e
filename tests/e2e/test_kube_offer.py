"""What `gpuward kube` offers, and what a container is given."""

import json

import grpc
import pytest
from harness import until
from kubelet import pack

GPU = "nvidia.com/gpu"
THREE = "gpus: [{count: 3}]"
MIG = """
gpus:
  - {minor: 4, values: {memory_total_bytes: 80GiB}, mig: [{profile: 3g.40gb}, {profile: 1g.10gb}]}
  - {minor: 2}
"""
CONTROL = ["/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"]


def start(node, kubelet, scenario, config="", *arguments):
    node.config.write_text(config)
    node.start_ready(node.scenario(scenario) if ":" in scenario else scenario)
    kubelet.run(*arguments)
    return node.gpus()


def uuids(items):
    return [item["uuid"] for item in items]


def test_every_vendor_has_its_own_names_ids_and_files(node, kubelet):
    gpus = start(node, kubelet, "mixed")
    assert kubelet.gpus() == {
        GPU: uuids(gpus[:2]),
        "amd.com/gpu": [gpus[2]["pci_address"], "amdgpu_xcp_2", gpus[3]["pci_address"]],
        "gpu.intel.com/i915": ["card5-0"],
        "gpu.intel.com/xe": ["card0-0"],
    }
    assert kubelet.plugins[GPU].numa[gpus[0]["uuid"]] == 0
    assert kubelet.plugins["gpu.intel.com/xe"].numa == {"card0-0": 1}

    both = kubelet.allocate(GPU, gpus[1]["uuid"], gpus[0]["uuid"])
    assert both["env"] == {"NVIDIA_VISIBLE_DEVICES": f"{gpus[1]['uuid']},{gpus[0]['uuid']}"}
    assert both["devices"] == ["/dev/nvidia2", *CONTROL, "/dev/nvidia1"]
    assert both["cdi"][0] == f"k8s.device-plugin.nvidia.com/gpu={gpus[1]['uuid']}"

    amd = kubelet.allocate("amd.com/gpu", "amdgpu_xcp_2", gpus[3]["pci_address"])
    cards = ["card1131", "renderD131", "card4", gpus[3]["attributes"]["render_node"]]
    assert amd["devices"] == ["/dev/kfd", *(f"/dev/dri/{name}" for name in cards)]
    assert (amd["env"], amd["mounts"], amd["cdi"]) == ({}, {}, [])

    arc = kubelet.allocate("gpu.intel.com/i915", "card5-0")
    assert arc["devices"] == ["/dev/dri/card5", "/dev/dri/" + gpus[4]["attributes"]["render_node"]]
    links = [f"/dev/dri/by-path/pci-{gpus[4]['pci_address']}-{kind}" for kind in ("card", "render")]
    assert (list(arc["mounts"]), arc["cdi"]) == (links, ["intel.cdi.k8s.io/gpu=card5"])
    assert {*both["cdi"], *arc["cdi"]} < kubelet.cdi_devices()
    assert {spec["cdiVersion"] for spec in kubelet.specs().values()} == {"0.6.0"}


def test_a_link_that_leads_to_another_card_is_not_mounted(node, kubelet):
    node.start_ready("arc-i915")
    (gpu,) = node.gpus()
    for name in (f"card{gpu['minor']}", "renderD128", "renderD129"):
        node.write(f"root/dev/dri/{name}", "")
    links = node.root / "dev/dri/by-path"
    links.mkdir()
    own = f"pci-{gpu['pci_address']}"
    (links / f"{own}-card").symlink_to(f"../card{gpu['minor']}")
    (links / f"{own}-render").symlink_to("../renderD129")
    (links / f"{own}-platform-simple-framebuffer.0-card").symlink_to("../card9")
    given = kubelet.run().allocate("gpu.intel.com/i915", f"card{gpu['minor']}-0")
    assert given["mounts"] == {f"/dev/dri/by-path/{own}-card": f"/dev/dri/by-path/{own}-card"}
    assert given["host_devices"] == given["devices"]


def test_one_gpu_is_shared_ten_ways_while_the_rest_stay_whole(node, kubelet):
    config = """
kube:
  resources:
    - {gpus: 0, name: nvidia.com/gpu.shared, replicas: 10, one_per_container: true}
    - {gpus: "name:*A770*", replicas: 2}
    - {gpus: "amd:1", name: example.com/radeon, replicas: 2}
"""
    gpus = start(node, kubelet, "mixed", config)
    offered = kubelet.gpus()
    shared = [f"{gpus[0]['uuid']}::{n}" for n in range(10)]
    assert (offered[f"{GPU}.shared"], offered[GPU]) == (shared, [gpus[1]["uuid"]])
    assert offered["gpu.intel.com/i915"] == ["card5-0", "card5-1"]
    assert offered["example.com/radeon"] == [f"{gpus[3]['pci_address']}::{n}" for n in (0, 1)]
    assert len(offered["amd.com/gpu"]) == 2

    given = kubelet.allocate(f"{GPU}.shared", shared[7])
    assert given["env"]["NVIDIA_VISIBLE_DEVICES"] == gpus[0]["uuid"]
    assert "may have one" in kubelet.refusal(f"{GPU}.shared", *shared[:2])
    twice = kubelet.allocate("gpu.intel.com/i915", "card5-0", "card5-1")
    assert twice == kubelet.allocate("gpu.intel.com/i915", "card5-1")
    for resource, device in [
        (GPU, gpus[0]["uuid"]),
        (f"{GPU}.shared", gpus[0]["uuid"]),
        (f"{GPU}.shared", gpus[0]["uuid"] + "::10"),
        (GPU, "100% é\n"),
    ]:
        assert "is not offered as" in kubelet.refusal(resource, device)


def test_mixed_offers_each_instance_by_profile_with_its_capabilities(node, kubelet):
    minors = "config 1\ngpu4/gi1/access 700\ngpu4/gi1/ci0/access 701\ngpu0/gi1/access 12\n"
    node.write("proc/driver/nvidia-caps/mig-minors", minors)
    for minor in (700, 701):
        node.write(f"root/dev/nvidia-caps/nvidia-cap{minor}", "")
    gpus = start(node, kubelet, MIG, "", "--proc-root", node.dir / "proc")
    large, small = uuids(gpus[0]["partitions"])
    assert kubelet.gpus() == {
        GPU: [gpus[1]["uuid"]],
        "nvidia.com/mig-3g.40gb": [large],
        "nvidia.com/mig-1g.10gb": [small],
    }
    given = kubelet.allocate("nvidia.com/mig-3g.40gb", large)
    capabilities = [f"/dev/nvidia-caps/nvidia-cap{minor}" for minor in (700, 701)]
    assert given["devices"] == ["/dev/nvidia4", *capabilities, *CONTROL]
    assert given["env"]["NVIDIA_VISIBLE_DEVICES"] == large
    labels = kubelet.status()["labels"]
    assert labels["nvidia.com/mig-3g.40gb.count"] == "1"
    assert labels["nvidia.com/mig-3g.40gb.slices.gi"] == "3"

    node.config.write_text("kube: {mig_strategy: none}")
    kubelet.await_gpus({GPU: uuids(gpus)})


def test_single_needs_one_kind_of_device_among_those_that_are_not_excluded(node, kubelet):
    gpus = start(node, kubelet, MIG, "kube: {mig_strategy: single}")
    large, small = uuids(gpus[0]["partitions"])
    assert kubelet.gpus() == {GPU: [small]}
    warning = kubelet.status()["warnings"][0]
    assert "is 3g.40gb, but the other devices of nvidia.com/gpu are 1g.10gb" in warning
    node.config.write_text(f"kube: {{mig_strategy: single, exclude: [1, {small}]}}")
    kubelet.await_gpus({GPU: [large]})
    assert kubelet.status()["labels"]["nvidia.com/gpu.product"].endswith("-MIG-3g.40gb")
    assert kubelet.cdi_devices() == {f"k8s.device-plugin.nvidia.com/gpu={large}"}


def test_amds_partitions_are_named_by_mode_where_modes_differ(node, kubelet):
    scenario = """
every_gpu: {kernel_driver: amdgpu}
gpus: [{values: {partitions: 8}}, {values: {partitions: 1}}]
"""
    gpus = start(node, kubelet, scenario)
    assert len(kubelet.gpus()["amd.com/gpu"]) == 8
    assert "set kube.amd_naming to mixed" in kubelet.why_not()[-1]
    node.config.write_text("kube: {amd_naming: mixed}")
    kubelet.await_gpus(
        {
            "amd.com/cpx_nps1": [gpus[0]["pci_address"], *(f"amdgpu_xcp_{n}" for n in range(7))],
            "amd.com/spx_nps1": [gpus[1]["pci_address"]],
        }
    )


def test_excluding_index_0_of_three_offers_exactly_1_and_2_everywhere(node, kubelet):
    config = "kube: {exclude: [0], monitoring: true, resources: [{gpus: all, replicas: 2}]}"
    gpus = start(node, kubelet, THREE, config)
    assert [gpu["health"] for gpu in gpus] == ["ok"] * 3
    assert kubelet.gpus()[GPU] == [f"{uuid}::{n}" for uuid in uuids(gpus[1:]) for n in (0, 1)]
    assert kubelet.status()["labels"]["nvidia.com/gpu.count"] == "2"
    monitor = kubelet.allocate("gpuward.io/monitoring", "all")
    assert monitor["env"]["NVIDIA_VISIBLE_DEVICES"].split(",") == uuids(gpus[1:])
    everything = json.dumps([monitor, kubelet.specs()])
    assert gpus[0]["uuid"] not in everything
    assert f'/dev/nvidia{gpus[0]["minor"]}"' not in everything
    assert f"GPU 0: excluded by {node.config}:1" in node.run("kube", "--status").stdout


def test_an_index_stays_with_its_card_when_the_cards_are_renumbered(node, kubelet):
    node.config.write_text("kube: {exclude: [0], resources: [{gpus: 1, name: example.com/b}]}")
    node.start_lasting(THREE)
    _, second, third = uuids(node.gpus())
    kubelet.run().end()
    node.stop()
    node.sim("order", "2,0,1")
    node.restart()
    assert node.gpus()[0]["uuid"] == third
    assert kubelet.run().gpus() == {GPU: [third], "example.com/b": [second]}
    assert "index 0 stays pinned" in kubelet.status()["warnings"][0]


@pytest.mark.parametrize("state", ["not-loaded", "absent"])
def test_an_index_that_a_late_driver_may_move_withholds_what_it_may_mean(node, kubelet, state):
    scenario = f"driver: {state}\n" + "gpus: [{}, {kernel_driver: i915, minor: 0}]"
    start(node, kubelet, scenario, "kube: {exclude: [0]}")
    assert kubelet.gpus() == {}
    node.sim("driver", "ok")
    kubelet.await_gpus({"gpu.intel.com/i915": ["card0-0"]})


def test_monitoring_resources_grant_every_gpu_of_their_driver_and_use_up_none(node, kubelet):
    gpus = start(node, kubelet, "mixed")
    before = kubelet.gpus()
    node.write(
        f"run/sim/root/sys/bus/pci/devices/{gpus[4]['pci_address']}/i915.mei-gscfi.1/mei/mei3", ""
    )
    node.write("root/dev/mei3", "")
    node.config.write_text("kube: {monitoring: true}")
    names = [
        "gpuward.io/monitoring",
        *(f"gpu.intel.com/{d}monitoring" for d in ("", "i915_", "xe_")),
    ]
    kubelet.await_gpus(before | {name: ["all"] for name in names})

    every, intel, i915, xe = (set(kubelet.allocate(name, "all")["devices"]) for name in names)
    assert i915 == {*kubelet.allocate("gpu.intel.com/i915", "card5-0")["devices"], "/dev/mei3"}
    assert xe == set(kubelet.allocate("gpu.intel.com/xe", "card0-0")["devices"])
    assert intel == i915 | xe
    all_files = {f for name, ids in before.items() for f in kubelet.allocate(name, *ids)["devices"]}
    assert every == all_files | {"/dev/mei3"}


def test_telemetry_mounts_only_the_public_directory(node, kubelet):
    start(node, kubelet, THREE)
    devices = list(kubelet.offered()["gpuward.io/telemetry"])
    assert len(devices) > 250
    given = kubelet.allocate("gpuward.io/telemetry", devices[-1])
    assert given.pop("mounts") == {"/run/gpuward/public": str(node.runtime / "public")}
    assert not any(given.values())


def test_an_intel_gpu_with_virtual_functions_is_not_offered(node, kubelet):
    scenario = "gpus: [{kernel_driver: i915, values: {virtual_functions: 2}}]"
    start(node, kubelet, scenario, "kube: {monitoring: true}")
    assert kubelet.gpus() == {}
    assert kubelet.why_not() == ["the GPU's virtual functions are offered in its place"]


def test_a_partitioned_gpu_is_not_offered_whole_when_its_partitions_are_not_read(node, kubelet):
    scenario = "gpus: [{kernel_driver: amdgpu, values: {partitions: 2}}]"
    start(node, kubelet, scenario, "collect: {disable: [partitions]}")
    assert kubelet.gpus() == {}
    assert "collector is disabled" in kubelet.why_not()[0]


@pytest.mark.parametrize("root", ["", "/run/nvidia/driver"])
def test_the_cdi_spec_has_the_hosts_driver_under_every_name(node, kubelet, root):
    # As Debian lays it out, with links that are absolute.
    folder = "/usr/lib/x86_64-linux-gnu"
    for library in ("libcuda.so", "libnvidia-ml.so"):
        real = node.write(f"root{root}{folder}/nvidia/current/{library}.570.86.15", "")
        real.with_name(f"{library}.1").symlink_to(real.name)
        (real.parents[2] / f"{library}.1").symlink_to(f"{folder}/nvidia/current/{library}.1")
    for other in ("libcudart.so.12.4", "libcuda.so.535.1", "libc.so.6"):
        node.write(f"root{root}{folder}/{other}", "")
    node.write(f"root{root}/usr/bin/nvidia-smi", "")
    start(node, kubelet, THREE)
    edits = kubelet.specs()["k8s.device-plugin.nvidia.com-gpu.json"]["containerEdits"]
    assert {mount["containerPath"]: mount["hostPath"] for mount in edits["mounts"]} == {
        f"{place}/{library}{ending}": f"{root}{folder}/nvidia/current/{library}.570.86.15"
        for place in ("/usr/lib", "/usr/lib64")
        for library in ("libcuda.so", "libnvidia-ml.so")
        for ending in (".1", ".570.86.15", "")
        if ending or library == "libcuda.so"
    } | {"/usr/bin/nvidia-smi": f"{root}/usr/bin/nvidia-smi"}

    # A monitoring pod's containers can restart whatever becomes of any one GPU.
    node.config.write_text("kube: {monitoring: true}")
    until(lambda: "gpuward.io/monitoring" in kubelet.offered())
    assert kubelet.allocate("gpuward.io/monitoring", "all")["cdi"] == ["gpuward.io/nvidia=driver"]
    (driver,) = kubelet.specs()["gpuward.io-nvidia.json"]["devices"]
    assert driver["containerEdits"] == edits


def test_gpus_are_unhealthy_while_pods_could_not_get_their_driver(node, kubelet):
    library = node.write("root/usr/lib64/libnvidia-ml.so.999.1", "")
    library.with_name("libnvidia-ml.so.1").symlink_to(library.name)
    kubelet.cdi.write_text("not a directory")
    start(node, kubelet, THREE)
    assert not any(kubelet.offered()[GPU].values())
    kubelet.cdi.unlink()
    until(lambda: all(kubelet.offered()[GPU].values()))
    (warning,) = kubelet.status()["warnings"]
    assert "libraries are 999.1 and the running driver is" in warning


def test_cdi_specs_come_back_and_those_of_others_stay(node, kubelet):
    foreign = node.write("cdi/example.com-nic.json", '{"kind": "example.com/nic", "devices": []}')
    start(node, kubelet, "mixed")
    specs = kubelet.specs()
    (kubelet.cdi / "intel.cdi.k8s.io-gpu-card5.yaml").unlink()
    until(lambda: kubelet.specs() == specs)
    kubelet.end()
    node.config.write_text("kube: {exclude: [all]}")
    assert list(kubelet.run().specs()) == [foreign.name]


def test_labels_have_the_vendors_names(node, kubelet):
    start(node, kubelet, "mixed", "kube: {resources: [{gpus: 'nvidia:*', replicas: 4}]}")
    assert {
        "nvidia.com/gpu.product": "NVIDIA-H100-PCIe-SHARED",
        "nvidia.com/gpu.count": "2",
        "nvidia.com/gpu.memory": "81559",
        "nvidia.com/gpu.family": "hopper",
        "nvidia.com/gpu.compute.major": "9",
        "nvidia.com/gpu.replicas": "4",
        "nvidia.com/gpu.sharing-strategy": "time-slicing",
        "nvidia.com/cuda.driver-version.full": "590.48.01",
        "nvidia.com/cuda.driver.rev": "01",
        "nvidia.com/cuda.runtime-version.major": "13",
        "amd.com/gpu.device-id.74a1": "2",
        "amd.com/gpu.product-name.Radeon_RX_7800_XT": "1",
        "amd.com/gpu.vram.16G": "1",
        "beta.amd.com/gpu.vram.96G": "2",
        "amd.com/gpu.driver-version": "6.16.0",
        "intel.feature.node.kubernetes.io/gpu": "true",
        "gpu.intel.com/device-id.0300-56a0.present": "true",
        "gpu.intel.com/device.count": "2",
        "gpu.intel.com/family": "A_Series",
        "gpuward.io/simulated": "true",
    }.items() <= kubelet.status()["labels"].items()


def test_preferred_gpus_are_those_that_are_linked(node, kubelet):
    scenario = "every_gpu: {values: {active_links: 4}}\ngpus:\n" + "".join(
        f"  - {{link_peer: {peer}}}\n" for peer in (2, 3, 0, 1)
    )
    a, b, c, d = uuids(start(node, kubelet, scenario))
    assert kubelet.plugins[GPU].prefers
    assert set(kubelet.prefer(GPU, 2, [a, b, d])) == {b, d}
    assert kubelet.prefer(GPU, 2, [a, b, c, d], [c]) == [c, a]
    assert kubelet.prefer(GPU, 1, [b, c, d]) == [c]
    assert kubelet.prefer(GPU, 5, ["gone", a]) == [a, "gone"]


def test_nvidias_file_is_honoured_with_what_its_own_plugin_discards(node, kubelet):
    theirs = node.write(
        "nvidia.yaml",
        """
version: v1
flags:
  migStrategy: mixed
  gdsEnabled: true
  plugin:
    deviceListStrategy: [volume-mounts, cdi-annotations]
    deviceIDStrategy: index
    sharedDevicesAllocationPolicy: packed
resources:
  gpus: [{pattern: "*T4", name: t4}]
  mig: [{pattern: "1g.*", name: mig-small}]
sharing:
  timeSlicing:
    resources:
      - {name: nvidia.com/gpu, devices: [3], rename: gpu.shared, replicas: 2}
      - {name: nvidia.com/t4, devices: 2, replicas: 2}
      - {name: nvidia.com/mig-3g.40gb, devices: ["0:0"], replicas: 2}
""",
    )
    scenario = MIG + "  - {minor: 5}\n  - {minor: 6}\n"
    scenario += "".join(f"  - {{name: Tesla T4, minor: {minor}}}\n" for minor in (7, 8, 9))
    gpus = start(node, kubelet, scenario, "", "--nvidia-config", theirs)
    large, small = uuids(gpus[0]["partitions"])
    t4 = [f"{uuid}::{n}" for uuid in uuids(gpus[4:6]) for n in (0, 1)]
    assert kubelet.gpus() == {
        GPU: uuids(gpus[1:3]),
        f"{GPU}.shared": [f"{gpus[3]['uuid']}::0", f"{gpus[3]['uuid']}::1"],
        "nvidia.com/t4": [*t4, gpus[6]["uuid"]],
        "nvidia.com/mig-3g.40gb": [f"{large}::0", f"{large}::1"],
        "nvidia.com/mig-small": [small],
    }
    given = kubelet.allocate(GPU, gpus[2]["uuid"])
    folder = "/var/run/nvidia-container-devices"
    assert given["env"] == {"NVIDIA_VISIBLE_DEVICES": folder, "NVIDIA_GDS": "enabled"}
    assert (given["mounts"], given["cdi"]) == ({f"{folder}/2": "/dev/null"}, [])
    assert set(given["annotations"].values()) < kubelet.cdi_devices()
    assert kubelet.prefer("nvidia.com/t4", 1, t4[:3]) == [t4[2]]


def test_a_misplaced_key_in_nvidias_file_stops_the_start_and_names_its_line(node, kubelet):
    theirs = node.write("nvidia.yaml", "version: v1\nflags: {}\nmigStrategy: mixed\n")
    node.config.write_text("kube: {nvidia_config: nvidia.yaml}")
    for command in (["kube"], ["config", "check"]):
        said = node.run(*command, status=2).stderr
        assert f"{theirs}:3: migStrategy: this key is misplaced" in said
        assert "move it under flags" in said


def test_lists_of_megabytes_pass_and_those_that_kubelet_would_drop_are_not_made(node, kubelet):
    # Old kubelets give the socket's path as the authority.
    kubelet.authority = "/var/lib/kubelet/device-plugins/x.sock"
    config = "kube: {resources: [{gpus: all, replicas: 1000}]}"
    start(node, kubelet, "gpus: [{count: 64}]", config)
    devices = kubelet.gpus()[GPU]
    assert 4_000_000 < len(devices) * 66 < 4_400_000
    assert "set fewer replicas" in kubelet.why_not()[-1]
    assert len({d.split("::")[0] for d in kubelet.prefer(GPU, 8, devices)}) == 8


def test_calls_that_make_no_sense_are_refused_and_do_no_harm(node, kubelet):
    uuid = start(node, kubelet, THREE)[0]["uuid"]
    for method, request, code in [
        ("Allocate", b"\x0a\xff\xff", grpc.StatusCode.INVALID_ARGUMENT),
        ("GetPreferredAllocation", pack((1, b"\x18")), grpc.StatusCode.INVALID_ARGUMENT),
        ("Deallocate", b"", grpc.StatusCode.UNIMPLEMENTED),
    ]:
        with pytest.raises(grpc.RpcError) as refusal:
            kubelet.plugins[GPU].call(method, request)
        assert refusal.value.code() == code
    assert kubelet.allocate(GPU, uuid)["devices"]
