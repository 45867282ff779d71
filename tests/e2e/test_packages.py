"""scripts/install-packages, with the real apt and dpkg, on a throw-away copy of this machine's /etc, /usr and /var."""

import os
import subprocess

import pytest

from rig import ROOT, script

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(os.geteuid() != 0, reason="only root can make the copy")]

# What debhelper writes for a package with a service.
POSTINST = """set -e
update-rc.d {name} defaults
if deb-systemd-helper --quiet was-enabled {name}.service; then deb-systemd-helper enable {name}.service; fi
deb-systemd-invoke restart {name}.service
{last}"""
UNIT = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"
INIT_SCRIPT = "### BEGIN INIT INFO\n# Provides: {name}\n# Default-Start: 2\n# Default-Stop: 0\n### END INIT INFO"

# No real service manager can be reached from the copy. Its systemctl only notes what would be started or stopped.
COPY = """set -e
for top in etc usr var; do
    mkdir -p layers/$top layers/$top.work
    mount -t overlay overlay -o lowerdir=/$top,upperdir=$PWD/layers/$top,workdir=$PWD/layers/$top.work /$top
done
mount -t tmpfs tmpfs /run
mkdir -p /run/systemd/system
cp systemctl /usr/sbin/systemctl
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
"""
SYSTEMCTL = """case " $* " in
*" start "* | *" restart "* | *" stop "*) echo "$*" >>{log} ;;
*" is-enabled "*) echo enabled ;;
*" preset "*) exec /usr/bin/systemctl --root=/ "$@" ;;
esac"""


class Machine:
    def __init__(self, folder):
        self.folder, self.log = folder, folder / "started"
        self.log.touch()
        (folder / "repository").mkdir()
        script(folder, "systemctl", SYSTEMCTL.format(log=self.log))
        self.sh("rm -rf /usr/sbin/policy-rc.d /etc/apt/sources.list.d /etc/apt/apt.conf.d/*; "
                f"echo 'deb [trusted=yes] file:{folder}/repository ./' >/etc/apt/sources.list")

    def sh(self, line, status=0):
        result = subprocess.run(["unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc", "sh", "-c", COPY + line],
                                cwd=self.folder, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    def offer(self, name, version=1, depends="dpkg", last=""):
        tree = self.folder / f"{name}-{version}"
        for part in "DEBIAN", "lib/systemd/system", "etc/init.d":
            (tree / part).mkdir(parents=True)
        (tree / "DEBIAN/control").write_text(
            f"Package: {name}\nVersion: {version}\nArchitecture: all\nDepends: {depends}\nMaintainer: resv\nDescription: a service\n")
        (tree / f"lib/systemd/system/{name}.service").write_text(UNIT)
        script(tree / "etc/init.d", name, INIT_SCRIPT.format(name=name))
        script(tree / "DEBIAN", "postinst", POSTINST.format(name=name, last=last))
        subprocess.run(f"dpkg-deb -Znone -b {tree} . && dpkg-scanpackages . >Packages", shell=True, cwd=self.folder / "repository",
                       capture_output=True, check=True)

    def install(self, name, status=0):
        self.sh(f"{ROOT}/scripts/install-packages {name}", status)

    def enabled(self):
        return self.sh("find /etc/systemd/system/multi-user.target.wants /etc/rc2.d -name 'demo-*' -printf '%f\\n' -o -name 'S*demo-*' -printf '%f\\n'").split()


def test_new_services_stay_off_and_the_users_own_stay_as_they_were(folder):
    machine = Machine(folder)
    machine.offer("demo-old")
    machine.sh("dpkg -i repository/demo-old_1_all.deb; cd /etc/systemd/system; cp /lib/systemd/system/demo-old.service demo-by-hand.service; "
               "ln -s $PWD/demo-by-hand.service multi-user.target.wants")
    started, enabled = machine.log.read_text(), machine.enabled()
    # Without the script, a package does start and enable its service.
    assert "demo-old" in started and sorted(name.lstrip("S0123456789") for name in enabled) == ["demo-by-hand.service", "demo-old", "demo-old.service"]

    machine.offer("demo-old", version=2)
    machine.offer("demo-by-hand")
    machine.offer("demo-new", depends="demo-by-hand, demo-old (>= 2)")
    machine.install("demo-new")
    assert machine.sh("dpkg-query -W -f '${Package} ${Version} ${db:Status-Status}\\n' 'demo-*'; find /usr/sbin -name 'policy-rc.d*'").splitlines() == [
        "demo-by-hand 1 installed", "demo-new 1 installed", "demo-old 2 installed"]
    assert machine.log.read_text() == started and sorted(machine.enabled()) == sorted(enabled)


def test_a_failed_install_enables_nothing_and_gives_the_users_policy_back(folder):
    machine = Machine(folder)
    machine.sh(f"cp {script(folder, 'policy', 'exit 0')} /usr/sbin/policy-rc.d")
    machine.offer("demo-broken", last="exit 1")
    machine.install("demo-broken", status=1)
    assert machine.sh("dpkg-query -W -f '${db:Status-Status}' demo-broken") == "half-configured"
    assert machine.sh("cat /usr/sbin/policy-rc.d*") == "#!/bin/sh\nexit 0\n"
    assert machine.log.read_text() == "" and machine.enabled() == []
