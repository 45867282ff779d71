"""From the package to ordinary users' jobs, on a busy production site, by the README's commands."""

import re
import subprocess

import pytest

from rig import BIN, NAMES, ROOT, epoch, shards, until
from site_rig import COPY_PROGRAMS, HEADS, together

JOB = ["-t", 5, "--wrap", "true"]


def readme_command(start):
    return re.search(rf"^({start} .*?) *(#.*)?$", (ROOT / "README.md").read_text(), re.M)[1]


def install(site, folder):
    """There is no systemd, so the peers are started as their unit would start them."""
    subprocess.run(["cpack", "-B", folder], cwd=BIN.parent, check=True, capture_output=True)
    site.uninstall()
    for host in HEADS.values():
        site.afterwards(host, "root", COPY_PROGRAMS)
        site.afterwards(host, "root", "dpkg --no-triggers --purge resv")
    together(lambda host: site.sh(host, "root", f"rm /usr/bin/resv /usr/bin/resvd && dpkg --no-triggers --install {folder}/resv_*.deb"), HEADS.values())
    init = readme_command("resv init")
    site.sh("head1", "root", init + " --peer gamma=head3:7401" * ("gamma=" not in init))
    for peer in site:
        site.sh(peer.host, "root", readme_command("resv deploy").replace("alpha", peer.name))
        assert "User=slurm" in site.path(peer.host, "/etc/systemd/system/resvd.service.d/user.conf").read_text()
        peer.configure(operators=["ops"])
    site.start()


def ends_of_maintenance(site, names):
    return {int(native["EndTime"]) for name in names for native in site.slurm.reservations(name).values() if "MAINT" in native["Flags"]}


@pytest.mark.heavy
def test_a_run_a_class_and_maintenance_that_overruns(production, folder):
    install(production, folder)
    ops, slurm = production.alpha, production.slurm
    production.load()
    assert ops.run("doctor", "--users", "ana,@students", user="root").returncode == 0

    run = ops("create", "--name", "climate", "--nodes", "alpha:8,beta:6,gamma:4", "--earliest", "--duration", "4h", "--users", "ana")
    assert shards(run) == {"alpha": "a[01-08]", "beta": "b[01-06]", "gamma": "c[01-04]"} and run["state"] == "confirmed"
    last_end = max(int(end) for name, queue in zip(NAMES, ("batch", "compute", "normal"))
                   for end in slurm.run(name, "squeue", "-h", "-t", "R", "-p", queue, "-o", "%e").split())
    assert last_end <= epoch(run["start"]) <= last_end + 300
    ops("create", "--name", "class", "--nodes", "alpha:2", "--start", "+5d", "--duration", "2h", "--users", "@students")
    works = ops("maint", "--all", "--start", "+7d", "--duration", "10h")

    of_ana = {name: slurm.sbatch(name, "--reservation=climate", "-N", size, *JOB, user="ana") for name, size in zip(NAMES, (8, 6, 4))}
    of_s1 = slurm.sbatch("alpha", "--reservation=class", "-N", 2, *JOB, user="s1")
    for name, reservation, user in ("alpha", "climate", "bob"), ("beta", "climate", "bob"), ("alpha", "class", "bob"), ("alpha", "class", "ana"):
        assert "Access denied to requested reservation" in slurm.refuses(name, f"--reservation={reservation}", *JOB, user=user)

    # The other jobs end early, and the day comes for each reservation in turn.
    for name in NAMES:
        others = {job.split("_")[0] for job, row in slurm.jobs(name).items() if row["Reservation"] == "(null)"}
        slurm.run(name, "scancel", *others)
    until(lambda: all(row["Reservation"] != "(null)" for name in NAMES for row in slurm.jobs(name).values()), "the other jobs to end")
    until(lambda: ops.run("alter", "class", "--start", "now").returncode == 0, "the class to fit now")
    assert slurm.await_job("alpha", of_s1, "COMPLETED")["Reservation"] == "class"
    ops("delete", "class")
    until(lambda: ops.run("alter", "climate", "--start", "now").returncode == 0, "the run to fit now")
    for name, job in of_ana.items():
        assert slurm.await_job(name, job, "COMPLETED")["NodeList"] == shards(run)[name]
    ops("delete", "climate")

    end = epoch(ops("alter", works["id"], "--start", "now")["end"])
    assert ends_of_maintenance(production, NAMES) == {end}
    production.halt("head2")
    assert epoch(ops("alter", works["id"], "--extend", "2h")["end"]) == end + 7200
    assert ends_of_maintenance(production, ["alpha", "gamma"]) == {end + 7200}
    production.boot("head2")
    until(lambda: ends_of_maintenance(production, ["beta"]) == {end + 7200}, "beta to catch up")
