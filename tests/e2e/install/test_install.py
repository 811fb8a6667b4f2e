"""What scripts/package makes, installed in bare Debians. `scripts/test --install` runs these."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT

RIG = ROOT / "tests/e2e/rigs/debian-up.sh"
DIST = Path(os.environ.get("E2E_DIST") or ROOT / "dist")

# There is no curl, and `!` by itself never stops a script.
PRELUDE = r"""
get() { (exec 3<>/dev/tcp/127.0.0.1/9490; printf 'GET %s HTTP/1.0\r\n\r\n' "$1" >&3; cat <&3); }
not() { if "$@"; then return 1; fi; }
has() { grep -- "$1" >/dev/null; }
soon() { for _ in {1..60}; do "$@" && return; sleep 1; done; return 1; }
serves_metrics() { [[ $(get /metrics | grep -c '^gpuward_power_watts{') == 6 ]]; }
"""


@pytest.fixture
def debian():
    def run(suite, script, *packages, mode="bare", shared=DIST, timeout=300):
        root = Path(os.environ["E2E_ROOTS"], "+".join([suite, *packages]))
        subprocess.run([RIG, "make", root, suite, *packages], check=True)
        command = ["timeout", str(timeout), RIG, "run", root, mode, shared, PRELUDE + script]
        assert subprocess.run(command, stdin=subprocess.DEVNULL).returncode == 0

    return run


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """The packages, and later.deb: the same as a later version, with another config."""
    folder = tmp_path_factory.mktemp("releases")
    (deb,) = DIST.glob("*.deb")
    shutil.copy(deb, folder / "now.deb")
    subprocess.run(["dpkg-deb", "--raw-extract", deb, folder / "tree"], check=True)
    control = folder / "tree/DEBIAN/control"
    control.write_text(control.read_text().replace("Version: ", "Version: 1:"))
    (folder / "tree/etc/gpuward/config.yaml").write_text("version: 1\n")
    subprocess.run(["dpkg-deb", "-Znone", "-b", folder / "tree", folder / "later.deb"], check=True)
    return folder


@pytest.mark.parametrize("suite", ["bookworm", "bullseye"])
def test_the_deb_serves_metrics_with_no_init_system_and_an_upgrade_keeps_all(
    debian, releases, suite
):
    script = """
        dpkg --install /mnt/now.deb
        echo 'simulate: mixed' >>/etc/gpuward/config.yaml
        not /etc/init.d/gpuward status
        /etc/init.d/gpuward start
        soon serves_metrics
        gpuward job start kept --gpu 0
        before=$(gpuward agent --status)
        /etc/init.d/gpuward start
        /etc/init.d/gpuward reload
        /etc/init.d/gpuward status | has "PID $before"

        dpkg --force-confold --install /mnt/later.deb
        [[ $(gpuward agent --status) != "$before" ]]
        soon serves_metrics
        gpuward job list | has kept

        dpkg --purge gpuward
        not get /metrics
        [[ -s /var/lib/gpuward/simulated-mixed.db && ! -e /usr/lib/gpuward && ! -e /etc/gpuward ]]
    """
    debian(suite, script, shared=releases)


def test_an_upgrade_leaves_alone_an_agent_that_was_started_by_hand(debian, releases):
    script = """
        dpkg --install /mnt/now.deb
        gpuward agent --background --simulate mixed
        before=$(gpuward agent --status)
        dpkg --install /mnt/later.deb
        [[ $(gpuward agent --status) == "$before" ]]
    """
    debian("bookworm", script, shared=releases)


def test_the_units_run_under_systemd(debian, releases):
    script = """
        trap 'journalctl --no-pager -u "gpuward*"' ERR
        dpkg --install /mnt/now.deb
        systemctl is-enabled gpuward
        systemctl is-active gpuward
        not systemctl is-active gpuward-server
        [[ -z $(systemd-analyze verify --man=no /usr/lib/systemd/system/gpuward* 2>&1) ]]
        echo 'simulate: mixed' >>/etc/gpuward/config.yaml
        public=$(stat -c %i /run/gpuward/public)
        systemctl restart gpuward
        soon serves_metrics
        gpuward set --gpu 0 --power-limit 300W
        systemctl reload gpuward

        systemctl start gpuward-server
        soon test -s /var/lib/gpuward/server/url
        soon gpuward token create --role join >/tmp/token
        gpuward join --server 127.0.0.1 --token-file /tmp/token
        joined() { gpuward nodes --state up | has "$(uname -n)"; }
        soon joined

        before=$(gpuward agent --status)
        dpkg --force-confold --install /mnt/later.deb
        [[ $(gpuward agent --status) != "$before" ]]
        [[ $(stat -c %i /run/gpuward/public) == "$public" ]]
        gpuward audit | has 300
        soon joined

        dpkg --remove gpuward
        not systemctl is-active gpuward gpuward-server
        dpkg --install /mnt/later.deb
        soon serves_metrics
    """
    debian("bookworm", script, "systemd", mode="systemd", shared=releases)


def test_the_rpm_serves_metrics_and_provides_only_itself(debian):
    script = """
        [[ $(rpm -qp --provides /mnt/*.rpm | grep -cv '^\\(config(\\)\\?gpuward') == 0 ]]
        # Debian's rpm does not know of Debian's glibc.
        rpm --install --nodeps /mnt/*.rpm
        echo 'simulate: mixed' >>/etc/gpuward/config.yaml
        /usr/share/gpuward/sysv/gpuward start
        soon serves_metrics
        rpm --upgrade --force --nodeps /mnt/*.rpm
        has simulate </etc/gpuward/config.yaml
        soon serves_metrics
        rpm --erase gpuward
        not get /metrics
        [[ -s /var/lib/gpuward/simulated-mixed.db && ! -e /usr/lib/gpuward ]]
    """
    debian("bullseye", script, "rpm")


UNPACK = """
    mkdir '/tmp/any where'
    tar -xf /mnt/*.tar.gz -C '/tmp/any where' --strip-components=1
"""


def test_the_tarball_runs_unpacked_without_root_in_an_older_debian(debian):
    script = """
        as_user() { setpriv --reuid=65534 --regid=65534 --clear-groups env HOME=/tmp/home "$@"; }
        as_user mkdir /tmp/home
        PATH='/tmp/any where/bin':$PATH
        as_user gpuward agent --background --simulate mixed
        soon serves_metrics
        as_user gpuward compat -- nvidia-smi -L | has H100
        top='stty rows 40 cols 120; TERM=xterm gpuward top'
        (soon grep -qs H100 /tmp/home/screen; echo q) | as_user script -qefc "$top" /tmp/home/screen
        has H100 </tmp/home/screen
    """
    debian("bullseye", UNPACK + script)


def test_every_program_runs_on_glibc_2_17_itself(debian):
    script = """
        mkdir -p /old/{proc,dev,tmp,run,etc}
        cp -a /mnt/lib64 /old
        cp -a '/tmp/any where' /old/gpuward
        mount --bind /proc /old/proc
        mount --bind /dev /old/dev
        chroot /old /lib64/libc.so.6 | has 'version 2.17'
        gpuward() { chroot /old /gpuward/bin/gpuward "$@"; }
        for program in /old/gpuward/bin/*; do
            (chroot /old "${program#/old}" --help 2>&1 || true) | not has 'not found\\|error while'
        done
        gpuward agent --background --simulate mixed
        soon serves_metrics
        gpuward compat -- nvidia-smi -L | has H100
        gpuward server &
        soon test -s /old/var/lib/gpuward/server/url
        soon gpuward token create --role join >/old/tmp/token
        gpuward join --server 127.0.0.1 --token-file /tmp/token
        joined() { gpuward list --node all | has H100; }
        soon joined
    """
    with_libc = Path(os.environ["E2E_ROOTS"], "with-libc")
    shutil.rmtree(with_libc, ignore_errors=True)
    (libc,) = Path(os.environ["E2E_PORTABLE"]).glob("*-conda-linux-gnu/sysroot/lib64")
    shutil.copytree(libc, with_libc / "lib64", symlinks=True)
    shutil.copy(*DIST.glob("*.tar.gz"), with_libc)
    debian("bookworm", UNPACK + script, shared=with_libc)


def test_a_clone_passes_the_readmes_two_commands(debian, tmp_path):
    subprocess.run(["git", "clone", "--quiet", "--bare", ROOT, tmp_path / "origin"], check=True)
    script = """
        git clone file:///mnt/origin /root/gpuward
        cd /root/gpuward
        scripts/run
        soon serves_metrics
        build/bin/gpuward agent --stop
        scripts/test
    """
    debian("bookworm", script, "git", mode="online", shared=tmp_path, timeout=5400)
