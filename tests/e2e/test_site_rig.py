"""The other tests of the site rely on this: it enforces access, and one test leaves nothing to the next."""

import pytest

from rig import NAMES


@pytest.mark.heavy
def test_the_site_enforces_access_and_is_restored(production):
    slurm, folder = production.slurm, production.folder
    assert production.sh("head1", "root", "stat -c %U /proc/$(</run/resv/pid)") == "slurm\n"
    assert "Invalid account" in slurm.refuses("gamma", "--wrap", "true", user="bob")
    slurm.await_job("beta", slurm.sbatch("beta", "--wrap", "sleep 600", user="bob"), "RUNNING")
    slurm.run("alpha", "scontrol", "create", "reservation", "Users=ana", "Nodes=a01", "StartTime=now", "Duration=60")
    slurm.run("alpha", "scontrol", "update", "NodeName=a03", "State=DRAIN", "Reason=test")
    slurm.run("alpha", "scontrol", "update", "PartitionName=debug", "MaxTime=5")
    production.alpha.configure(gap="5m")
    production.alpha.reload()
    production.halt("head3")
    production.finish()
    production.reset()
    assert production.folder == folder and "gap" not in production.alpha.settings()
    assert not slurm.everything() and not any(slurm.jobs(name) for name in NAMES)
    assert [peer["usable_count"] for peer in production.gamma("status")["peers"]] == [14, 6, 4]
