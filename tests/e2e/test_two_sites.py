"""Two resv sites that drive one Slurm, each with a peer of the same name."""

import shutil

from rig import epoch, script, shards, until

DAY = ("--start", "+1d", "--duration", "1h", "--users", "root")


def test_another_sites_natives_are_left_alone(slurm, make_site):
    one, two = (make_site(("alpha",), slurm=slurm).start().alpha for _ in range(2))

    def looks(peer, count=3):
        calls = peer("status")["peers"][0]["scheduler_calls"]
        until(lambda: peer("status")["peers"][0]["scheduler_calls"] >= calls + count, "some looks at Slurm")

    def create(peer, *flags):
        # Listing the natives polls Slurm. From an older poll, resv may pick a taken node, and try again under the next id.
        peer("adopt")
        return peer("create", *flags)

    assert create(one, "--nodes", 1, *DAY)["id"] == "R1.alpha"
    one("delete", "R1.alpha")
    assert create(two, "--nodes", 1, *DAY)["id"] == "R1.alpha"
    assert create(one, "--nodes", 1, "--name", "climate", *DAY)["id"] == "R2.alpha"
    assert create(two, "--nodes", 1, *DAY)["id"] == "R2.alpha"
    assert create(one, "--nodes", 1, *DAY)["id"] == "R3.alpha"
    assert create(two, "--nodes", 1, "--name", "climate", *DAY)["shards"][0]["native"] == "R4.alpha"
    natives = slurm.everything()
    assert len(set(natives["alpha"].values())) == 5
    one.stop()
    one.start()
    looks(one)
    looks(two)
    assert slurm.everything() == natives and "put it back" not in one.log() + two.log()
    assert "R1.alpha" in one.run("doctor").stdout and "R3.alpha" in two.run("doctor").stdout


def test_slurm_is_read_again_when_it_refuses_nodes_that_were_just_taken(slurm, make_site, folder):
    (folder / "bin").mkdir()
    rival = folder / "rival"
    for program in "scontrol", "squeue", "scancel", "sbatch":
        # The rival comes after resv has polled, and before it makes its native.
        before = f'if [ "$1" = create ] && [ -e {rival} ]; then {rival} >/dev/null; rm {rival}; fi; ' if program == "scontrol" else ""
        script(folder / "bin", program, f'{before}exec {shutil.which(program)} "$@"')
    site = make_site(("alpha",), slurm=slurm)
    site.alpha.configure(scheduler={**site.alpha.settings()["scheduler"], "bin": str(folder / "bin")})
    alpha = site.start().alpha
    planned = alpha("create", "--nodes", 1, *DAY, "--dry-run")
    taken = shards(planned)["alpha"]
    script(folder, rival.name, f'{shutil.which("scontrol")} create res=other Users=root Nodes={taken} StartTime=uts{epoch(planned["start"])} Duration=120')
    booked = alpha("create", "--nodes", 1, "--name", "climate", *DAY)
    natives = slurm.everything()["alpha"]
    assert natives == {"other": taken, "climate": shards(booked)["alpha"]} and natives["climate"] != taken
