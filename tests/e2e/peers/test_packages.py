"""scripts/package on this build, read by dpkg, rpm, man and the shells."""

import re
import subprocess

import pytest
from builds import needs_release_build
from harness import BUILD, ROOT

pytestmark = needs_release_build


def output(*command, **options):
    return subprocess.check_output(command, encoding="utf-8", stderr=subprocess.STDOUT, **options)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([ROOT / "scripts/package", "--built", BUILD, "--output", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def tree(dist):
    folder = dist / "any where"
    folder.mkdir()
    output("tar", "-xf", *dist.glob("*.tar.gz"), "-C", folder, "--strip-components=1")
    return folder


def test_the_sums_cover_all_five(dist):
    checked = output("sha256sum", "--check", "SHA256SUMS", cwd=dist)
    assert sorted(re.findall(r"(\w+): OK", checked)) == ["deb", "gz", "rpm", "tar", "whl"]


def test_the_tarball_runs_wherever_it_is_unpacked(node, tree):
    node.program = tree / "bin/gpuward"
    node.start_ready("mixed")
    assert len(node.metrics()["gpuward_power_watts"]) == 6
    assert node.json("diag", "--only", "fp32", "--gpu", "0", "--force")["verdict"] == "pass"
    assert "H100" in node.run("compat", "--", "nvidia-smi", "-L").stdout


def test_the_deb_and_the_rpm_keep_the_config_and_name_their_own_programs(dist):
    (deb,), (rpm,) = dist.glob("*.deb"), dist.glob("*.rpm")
    query = ["rpm", "--dbpath", dist / "db", "-qp", rpm]
    assert "/etc/gpuward/config.yaml\n" in output("dpkg-deb", "--info", deb, "conffiles")
    assert output(*query, "--configfiles") == "/etc/gpuward/config.yaml\n"
    assert ".so" not in output(*query, "--provides")
    output("dpkg-deb", "--extract", deb, dist / "deb")
    for name in ("etc/init.d/gpuward", "usr/lib/systemd/system/gpuward.service"):
        assert "=/usr/bin/gpuward" in (dist / "deb" / name).read_text()


def test_the_config_is_valid_with_its_examples_too(node, tree):
    text = (tree / "share/gpuward/config.yaml").read_text()
    examples, count = re.subn(r"^# (\w+: )", r"\1", text, flags=re.M)
    assert count == 4
    for each in (text, examples):
        node.run("config", "check", node.write("shipped.yaml", each), "--simulate", "h100")


def test_the_man_pages_have_every_option_and_no_fault(node, tree):
    for command in (["set"], ["agent"], ["server"], ["kube"], ["job", "show"]):
        page = tree / f"share/man/man1/gpuward-{command[0]}.1"
        shown = output("groff", "-man", "-Tascii", "-P-cbou", "-rLL=300n", page)
        options = set(re.findall(r"^  (--[\w-]+)", node.run(*command, "--help").stdout, re.M))
        assert options <= set(re.findall(r"^ +(--[\w-]+)", shown, re.M))
    assert output("groff", "-man", "-ww", "-z", "-Tutf8", *tree.glob("share/man/man1/*")) == ""


COMPLETIONS = [
    ("gpuward he", ["health"]),
    ("gpuward --gpu 0 mig ", ["create", "delete", "profiles"]),
    ("gpuward diag --level ", ["long", "quick", "standard"]),
    ("gpuward set --pow", ["--power-limit"]),
    ("gpuward job show --js", ["--json"]),
    ("gpuward nodes remove --g", []),
    ("gpuward nodes remove --stat", ["--state-dir"]),
    ("gpuward job list --a", ["--account"]),
    ("gpuward watch --format ", ["csv", "json", "table"]),
]


@pytest.mark.parametrize(("line", "expected"), COMPLETIONS)
def test_bash_and_fish_complete(tree, tmp_path, line, expected):
    bash = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _gpuward
              printf '%s\\n' "${COMPREPLY[@]}" """
    script = tree / "share/bash-completion/completions/gpuward"
    assert sorted(output("bash", "-c", bash, script, *line.split(" ")).split()) == expected
    fish = "source $argv[1]; complete --do-complete $argv[2]"
    script = tree / "share/fish/vendor_completions.d/gpuward.fish"
    env = {"HOME": str(tmp_path), "PATH": f"{tree}/bin:/usr/bin"}
    said = output("fish", "--no-config", "-c", fish, script, line, env=env)
    assert sorted(row.split("\t")[0] for row in said.splitlines()) == expected


def test_zsh_completes(tree):
    # Only a shell on a terminal completes.
    script = r"""
        zmodload zsh/zpty
        zpty shell zsh -f
        zpty -w shell "fpath=(${(q)0} \$fpath); autoload compinit; compinit -uD"
        zpty -w shell 'gpuward() { print -r "<$*>" }'
        zpty -w shell $'gpuward --gpu 0 mi\tcr\t--dry\t'
        zpty -w shell $'gpuward watch --format c\t'
        zpty -r shell seen '*<watch*>*' && print -r $seen
    """
    seen = output("zsh", "-fc", script, tree / "share/zsh/site-functions", timeout=60)
    assert "<--gpu 0 mig create --dry-run>" in seen
    assert "<watch --format csv>" in seen
