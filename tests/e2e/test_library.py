"""libgpuward as it is installed, from C and C++."""

import re
import subprocess

import pytest
from builds import needs_release_build
from harness import BUILD, FRONTS, ROOT
from snapshots import KEYS, SCHEMA, publish, readings

pytestmark = needs_release_build


def output(*command, **options):
    return subprocess.check_output(command, encoding="utf-8", **options)


def example(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.S)[1]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    output("cmake", "--install", BUILD / "src/library", "--prefix", folder)
    return folder


def compile_c(prefix, name, source):
    asked = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    flags = output("/usr/bin/pkg-config", "--cflags", "--libs", "gpuward", env=asked).split()
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-Wl,-rpath,{prefix}/lib"]
    output("clang-19", *strict, "-xc", "-", *flags, "-o", prefix / name, input=source)
    return prefix / name


@pytest.fixture(scope="module")
def program(prefix):
    return compile_c(prefix, "example", example("c"))


@pytest.mark.parametrize("path", [BUILD / "lib/libgpuward.so.1", FRONTS / "libnvidia-ml.so.1"])
def test_it_needs_only_libc_and_nothing_of_that_which_locks_or_starts(path):
    assert re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d", path)) == ["libc.so.6"]
    taken = output("nm", "--dynamic", "--undefined-only", path)
    assert not re.findall(r"pthread|alloc|fork|exec|clone|spawn|ioctl|dlopen|guard", taken)


def test_the_c_example_reads_the_callers_own(node, program):
    assert output(program, env=node.env) == "no readings: no_agent\n"
    node.start_ready("h100-mig")
    part = node.gpus()[0]["partitions"][0]
    said = output(program, env=node.env | {"CUDA_VISIBLE_DEVICES": part["uuid"]})
    assert re.fullmatch(rf"{part['uuid']}: 11264 MiB used, \d+\.\d s ago\n", said)


def test_the_cpp_example_builds_with_cmake(node, prefix):
    node.write("app/main.cc", example("cpp"))
    project = (
        "cmake_minimum_required(VERSION 3.16)\nproject(app CXX)\nadd_executable(app main.cc)\n"
    )
    node.write("app/CMakeLists.txt", project + example("cmake"))
    options = ["-DCMAKE_CXX_COMPILER=clang++-19", "-DCMAKE_CXX_STANDARD=11", "-GNinja"]
    output(
        "cmake", "-S.", "-Bmade", *options, f"-DCMAKE_PREFIX_PATH={prefix}", cwd=node.dir / "app"
    )
    output("cmake", "--build", node.dir / "app/made")
    node.start_ready("geforce")
    said = output(node.dir / "app/made/app", env=node.env)
    assert re.fullmatch(r"NVIDIA GeForce RTX 4080 SUPER: [\d.]+ W\n", said)


def test_switched_off_it_touches_no_file(node, program):
    def files_touched(**env):
        trace = ["strace", "-qq", "-e", "trace=%file", "-o", node.dir / "trace", program]
        done = subprocess.run(trace, env=node.env | env, capture_output=True, encoding="utf-8")
        if "ptrace" in done.stderr.lower():
            pytest.skip("tracing is not allowed here")
        paths = re.findall(r'"(/.*?)"', (node.dir / "trace").read_text())
        return done.stdout, [p for p in paths if p.startswith((str(node.dir), "/proc", "/dev"))]

    node.start_ready("geforce")
    assert str(node.runtime / "public/snapshot") in files_touched()[1]
    assert files_touched(GPUWARD_CLIENT_DISABLE="1") == ("no readings: disabled\n", [])


def test_it_finds_a_users_own_agent_but_not_one_in_a_directory_that_others_can_write(node, program):
    own = node.dir / "session/gpuward"
    node.env["GPUWARD_RUNTIME_DIR"] = str(own)
    node.start_ready("geforce")
    env = {
        "XDG_RUNTIME_DIR": str(own.parent),
        "TMPDIR": str(node.dir),
        "GPUWARD_SYSROOT": str(node.root),
    }
    assert "MiB used" in output(program, env=env)
    own.chmod(0o777)
    assert output(program, env=env) == "no readings: no_agent\n"


def test_it_reads_a_later_releases_snapshot(node, program):
    later = re.sub(r"(table \w+ \{.*?)\}", r"\1  novelty: [string];\n}", SCHEMA, flags=re.S)
    news = {"novelty": ["a", "b"]}
    values = readings({"memory_used_bytes": 5 << 20, "new_ratio": 1}, [*KEYS, "new_ratio"]) | news
    sample = {"readings": values, "compute_mode": 77} | news
    gpu = {
        "vendor": 9,
        "health": 42,
        "index": 0,
        "identity": {"uuid": "GPU-1"} | news,
        "sample": sample,
    }
    publish(node, [gpu | news], later, **news)
    assert output(program, env=node.env).startswith("GPU-1: 5 MiB used")
    publish(node, [gpu], later, format_version=2)
    assert output(program, env=node.env) == "no readings: too_new\n"
