"""slurm-conf beside a site's own settings."""

import subprocess

import pytest

import rig
from rig import BIN

POOL = {"name": "sky", "nodes": "sky[1-2]", "cpus": 4, "gpus": 1, "provider": {"type": "exec", "start": ["true"], "stop": ["true"], "list": ["true"]}}


def print_into(peer, path):
    with open(path, "w") as output:
        return subprocess.run([BIN / "resv", "--config", peer.config, "slurm-conf"], stdout=output, stderr=subprocess.PIPE, text=True, check=False)


def test_including_it_keeps_the_sites_settings(make_site, folder):
    slurm = rig.Slurm(folder / "slurm", count=1, nodes=1, start=False)
    peer = make_site(["alpha"], slurm=slurm).alpha
    peer.configure(pools=[POOL])
    (folder / "alpha.conf").write_text("privatedata = jobs,\\\nusers  # not nodes\n")
    (folder / "resume").write_text(f'#!/bin/sh\nipmi-on "$1"\n{peer.folder}/resv-resume "$1"\n')
    (folder / "resume").chmod(0o755)
    (folder / "extra").write_text(f"PrivateData=events\nInclude {folder}/%c.conf\nGresTypes=nic\nTreeWidth=20\nResumeRate=7\nResumeProgram={folder}/resume\n"
                                  "SlurmctldParameters=idle_on_node_suspend\nSuspendExcNodes=alpha001\nSuspendExcParts=main\n")
    slurm.start(RIG_EXTRA_CONF=str(folder / "extra"))

    def settings():
        pairs = (line.split("=", 1) for line in slurm.run("alpha", "scontrol", "show", "config").splitlines() if " = " in line)
        return {key.strip(): value.strip() for key, value in pairs if key.strip() not in ("BOOT_TIME", "HASH_VAL")}
    try:
        before, output = settings(), slurm.conf("alpha").with_name("resv.conf")
        with open(slurm.conf("alpha"), "a") as conf:
            conf.write("Include resv.conf\n")
        assert print_into(peer, output).returncode == 0
        assert peer.run("slurm-conf").stdout == output.read_text()
        slurm.restart("alpha")
        changed = {key: value for key, value in settings().items() if value != before[key]}
        assert {"jobs", "users"} == set(changed.pop("PrivateData", before["PrivateData"]).split(",")) - {"cloud"}
        assert changed.pop("SuspendProgram") == str(peer.folder / "resv-suspend")
        changed.pop("MaxNodeCount", None)
        assert changed == {"GresTypes": "nic,gpu", "SuspendRate": "0 nodes/min"}
        assert slurm.run("alpha", "sinfo", "-h", "-p", "sky", "-o", "%N").strip() == "sky[1-2]"
    finally:
        slurm.rig("down")


@pytest.fixture
def peer(make_site, folder):
    made = make_site(["alpha"]).alpha
    made.configure(scheduler={"type": "slurm", "conf": str(folder / "slurm.conf")}, pools=[POOL])
    return made


def test_a_conflict_is_refused_by_name(peer, folder):
    conf = folder / "slurm.conf"
    for lines, named in [("ResumeProgram=/usr/sbin/wake", "ResumeProgram=/usr/sbin/wake"), ('suspendprogram = "/opt/a b"', "/opt/a b"),
                         ("NodeName=sky[2-3] CPUs=1", "NodeName=sky[2-3]"), ("PartitionName=sky Nodes=n1,sky1", "Add sky2"),
                         ("PartitionName=resv Nodes=n1", "PartitionName=resv")]:
        conf.write_text(f"ClusterName=alpha\n{lines}\n")
        error = peer.fails(1, "slurm-conf")
        assert error["code"] == "conflict" and named in error["message"] and f"{conf}, line 2" in error["message"]

    conf.write_text("Include resv.conf\nGresTypes=mps\n")
    result = print_into(peer, folder / "resv.conf")
    assert result.returncode == 1 and "GresTypes=mps" in result.stderr and "lacks 'gpu'" in result.stderr
    conf.write_text("Include slurm.conf\n")
    assert "circle" in peer.fails(1, "slurm-conf")["message"]


def test_what_the_site_has_already_is_left_to_it(peer, folder):
    conf = folder / "slurm.conf"
    conf.write_text("#ResumeProgram=/old\nGresTypes=gpu,mps\nPartitionName=sky Nodes=n1,sky[1-2]\nPrivateData=jobs\n")
    text = peer("slurm-conf")["text"]
    keys = [line.split()[0] for line in text.splitlines() if not line.startswith("#")]
    assert "PrivateData=jobs,cloud" in keys and "PartitionName=sky" not in keys and "GresTypes" not in text
    conf.write_text(conf.read_text() + text)
    assert peer("slurm-conf")["text"] == text
