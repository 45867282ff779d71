"""The packaged unit under a real systemd, in a container with no network, no other service, and this machine's /usr to read."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from rig import BIN, PATIENCE, ROOT, script, until

UNIT = ROOT / "packaging/resvd.service.in"
PREFIX = "/opt/resv"
MAIL_UID = 8

pytestmark = [pytest.mark.heavy,
              pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("systemd-nspawn"), reason="it needs root and systemd-nspawn")]


def lay_out(root):
    for path in "usr", "etc/systemd/system", "var/log", f"{PREFIX[1:]}/bin":
        (root / path).mkdir(parents=True)
    for link in Path("/").iterdir():
        if link.is_symlink() and os.readlink(link).startswith("usr/"):
            (root / link.name).symlink_to(os.readlink(link))
    shutil.copy("/etc/os-release", root / "etc")
    shutil.copy("/etc/ld.so.cache", root / "etc")
    for program in "resv", "resvd":
        shutil.copy(BIN / program, root / PREFIX[1:] / "bin")
    subprocess.run(["systemd-sysusers", f"--root={root}", "-"], input="u root 0\n" + (ROOT / "packaging/resv.sysusers").read_text(),
                   text=True, capture_output=True, check=True)
    units = root / "etc/systemd/system"
    for target in "default", "sysinit":
        (units / f"{target}.target").write_text("[Unit]\nDefaultDependencies=no\n")
    (units / "resvd.service").write_text(UNIT.read_text().replace("@CMAKE_INSTALL_PREFIX@", PREFIX))
    (units / "resvd.service.d").mkdir()
    (units / "resvd.service.d/log.conf").write_text("[Service]\nStandardOutput=append:/var/log/resvd\n")  # There is no journal.


@pytest.fixture
def cgroups():
    """The container's own, in the hierarchies where systemd keeps track of processes."""
    tops = [top for top in (Path("/sys/fs/cgroup", name) for name in ("", "unified", "systemd")) if (top / "cgroup.procs").exists()]
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    made = [top / own["name=systemd" if top.name == "systemd" else ""][1:] / f"resv-test-{os.getpid()}" for top in tops]
    for path in made:
        path.mkdir()
    yield made
    for path in made:
        for inner, _, _ in os.walk(path, topdown=False):
            os.rmdir(inner)


class Container:
    def __init__(self, root, init):
        self.root, self.init = root, init

    def call(self, line):
        return subprocess.run(["nsenter", f"--target={self.init}", "--mount", "--pid", "--net", "sh", "-ec", line], env={"PATH": f"{PREFIX}/bin:/usr/bin"},
                              capture_output=True, text=True, timeout=PATIENCE, check=False)

    def sh(self, line):
        result = self.call(line)
        assert result.returncode == 0, result.stdout + result.stderr + self.log()
        return result.stdout

    def log(self):
        return (self.root / "var/log/resvd").read_text() if (self.root / "var/log/resvd").exists() else ""

    def configure(self, **settings):
        path = self.root / "etc/resv/resvd.json"
        path.write_text(json.dumps({**json.loads(path.read_text()), **settings}))

    def shown(self, name):
        return self.sh(f"systemctl show resvd --value --property {name}").strip()


@pytest.fixture
def container(tmp_path, cgroups):
    """Alpha is deployed there, and not started. Only root can enter tmp_path, so a set-uid program is safe in it."""
    root = tmp_path / "root"
    lay_out(root)
    enter = "".join(f"echo $$ >{path}/cgroup.procs; " for path in cgroups)
    with subprocess.Popen(["sh", "-ec", enter + 'exec "$@"', "sh", "systemd-nspawn", f"--directory={root}", f"--machine=resv-test-{os.getpid()}",
                           "--bind-ro=/usr", "--private-network", "--register=no", "--keep-unit", "--link-journal=no", "--resolv-conf=off",
                           "--timezone=off", "--console=pipe", "--setenv=SYSTEMD_UNIT_PATH=/etc/systemd/system", "--setenv=SYSTEMD_GENERATOR_PATH=/none",
                           "--boot"], stdin=subprocess.DEVNULL) as nspawn:
        def find_init():
            assert nspawn.poll() is None
            children = subprocess.run(["ps", "-o", "pid=,comm=", "--ppid", str(nspawn.pid)], capture_output=True, text=True, check=False).stdout
            return next((int(pid) for pid, name in map(lambda line: line.split(None, 1), children.splitlines()) if name == "systemd"), None)
        made = None
        try:
            made = Container(root, until(find_init, "systemd to start"))
            until(lambda: made.call("systemctl is-active default.target").returncode == 0, "the boot")
            made.sh("resv init /root/site --nodes 1 --peer alpha=127.0.0.1:7401; resv deploy /root/site/alpha")
            yield made
        finally:
            os.kill(made.init if made else nspawn.pid, signal.SIGKILL)


def test_checks_and_mail_may_use_privileges_and_devices_that_the_daemon_lacks(container):
    programs = container.root / PREFIX[1:] / "bin"
    # Like exim4, it becomes root to write into another user's spool, and gives the file to that user.
    Path(shutil.copy("/usr/bin/install", programs / "deliver")).chmod(0o4755)
    script(programs, "sendmail", f"exec {PREFIX}/bin/deliver -o {MAIL_UID} -m 600 /dev/stdin /var/spool/mail")
    # No driver has this number. So an open that is allowed gives ENXIO, and reaches no hardware.
    container.sh(f"install -d -o {MAIL_UID} -m 700 /var/spool; mknod -m 660 /dev/ipmi0 c 60 0; chgrp resv /dev/ipmi0")
    checks = {"ping": "ping -c 1 127.0.0.1", "device": "cat /dev/ipmi0 2>&1 | grep 'No such device or address'", "processes": "cat /proc/1/stat"}
    container.configure(sendmail=[f"{PREFIX}/bin/sendmail"], health=[
        {"name": name, "interval": "0.2s", "command": ["sh", "-c", f"{line}; echo $? >/run/resv/draft-{name}; mv /run/resv/draft-{name} /run/resv/{name}"]}
        for name, line in checks.items()])
    container.sh("systemctl start resvd")
    for name in checks:
        assert until(lambda: container.call(f"cat /run/resv/{name}").stdout, f"the check {name}") == "0\n", name
    assert container.shown("DevicePolicy") == "auto"  # A container may be unable to enforce another.

    container.sh("resv create --nodes 1 --start +1d --duration 1h --mail ana@example.org")
    mail = container.root / "var/spool/mail"
    until(lambda: mail.exists() and mail.stat().st_uid == MAIL_UID, "the mail")
    assert "R1.alpha is confirmed" in mail.read_text()
    daemon = container.sh(f"cat /proc/{container.shown('MainPID')}/status")
    assert "CapEff:\t0000000000000000" in daemon and "Uid:\t0" not in daemon


def test_systemd_reloads_it_and_never_gives_up_on_it(container):
    container.sh("systemctl start resvd; resv create --nodes 1 --start +1d --duration 1h --name kept; systemctl reload resvd")
    until(lambda: "reloaded the configuration" in container.log(), "the reload")
    assert container.shown("StartLimitIntervalUSec") == "0"
    container.sh(f"kill -KILL {container.shown('MainPID')}")
    until(lambda: container.shown("NRestarts") == "1" and container.call("resv show kept").returncode == 0, "the restart")

    container.configure(scheduler={"type": "slurm", "conf": "/nfs/slurm.conf"})
    container.sh("systemctl restart resvd")
    assert (container.shown("ActiveState"), container.shown("StatusText")) == ("active", "waiting for the scheduler's configuration file")
    container.sh("systemctl stop resvd")
    assert container.shown("Result") == "success"
