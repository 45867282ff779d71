"""Lists of nodes that are longer than one argument of a command can be."""

import hashlib
import subprocess

import pytest

import rig
from rig import once_heard, script, until

LONG = [f"node-{hashlib.sha256(bytes(str(number), 'ascii')).hexdigest()[:56]}x" for number in range(2400)]


@pytest.fixture
def make_cluster(folder, make_site):
    made = []

    def make(lists):
        lines = [f"NodeName={names} NodeAddr=127.0.0.1 CPUs=1 State=IDLE\nNodeSet=set{rank} Nodes={names}" for rank, names in enumerate(lists)]
        sets = ",".join(f"set{rank}" for rank in range(len(lists)))
        (folder / "extra").write_text("\n".join(["SlurmdTimeout=0", *lines, f"PartitionName=big Nodes={sets} Default=YES", ""]))
        made.append(rig.Slurm(folder / "slurm", count=1, nodes=1, start=False))
        made[0].start(RIG_EXTRA_CONF=str(folder / "extra"))
        site = make_site(["alpha"], slurm=made[0])
        site.alpha.configure(scheduler={"type": "slurm", "conf": str(made[0].conf("alpha")), "timeout": "60s"})
        return made[0], site.start().alpha
    yield make
    for slurm in made:
        slurm.rig("down")


def counts(slurm):
    return sorted(int(row["NodeCnt"]) for row in slurm.reservations("alpha").values())


@pytest.mark.heavy
def test_names_that_do_not_fold(make_cluster, folder):
    slurm, alpha = make_cluster([",".join(LONG[at:at + 100]) for at in range(0, len(LONG), 100)])
    booked = alpha("create", "--nodes", 2000, "--queue", "big", "--duration", "1h", "--users", "games")
    assert counts(slurm) == [2000]
    for count in 2300, 2100:
        alpha("alter", booked["id"], "--nodes", count)
        until(lambda: counts(slurm) == [count], f"Slurm to have {count} nodes")
    alpha("maint", "--all", "--start", "+1d", "--duration", "1h")
    assert counts(slurm) == [2100, 2401] and "refused" not in alpha.log()

    if "Comment" not in next(iter(slurm.reservations("alpha").values())):  # Slurm 22.05 takes them on standard input only.
        for name in "scontrol", "squeue":
            real = subprocess.run(["which", name], capture_output=True, text=True, check=True).stdout.strip()
            script(folder, name, f'[ $# = 0 ] || exec {real} "$@"\nfold -b -w 4095 | {real}')
        alpha.stop()
        alpha.configure(scheduler={**alpha.settings()["scheduler"], "bin": str(folder)})
        alpha.start()
        refused = once_heard(lambda: alpha.run("--json", "maint", "--all", "--start", "+2d", "--duration", "1h"))
        assert refused.returncode == 1 and "cuts long lines" in refused.stdout
        assert counts(slurm) == [2100, 2401]


@pytest.mark.heavy
def test_names_with_many_numbers(make_cluster):
    slurm, alpha = make_cluster(["x[1000-1119]c[0-7]s[0-7]b[0-1]n[0]"])
    booked = alpha("create", "--nodes", 15000, "--queue", "big", "--duration", "1h", "--users", "games")
    alpha("alter", booked["id"], "--nodes", 15300)
    alpha("maint", "--all", "--start", "+1d", "--duration", "1h")
    until(lambda: counts(slurm) == [15300, 15361], "Slurm to have them all")
    assert "refused" not in alpha.log()
