"""Two resv sites that drive one Slurm, each with a peer of the same name."""

from rig import until

DAY = ("--start", "+1d", "--duration", "1h", "--users", "root")


def test_another_sites_natives_are_left_alone(slurm, make_site):
    one, two = (make_site(("alpha",), slurm=slurm).start().alpha for _ in range(2))

    def looks(peer, count=3):
        calls = peer("status")["peers"][0]["scheduler_calls"]
        until(lambda: peer("status")["peers"][0]["scheduler_calls"] >= calls + count, "some looks at Slurm")

    assert one("create", "--nodes", 1, *DAY)["id"] == "R1.alpha"
    one("delete", "R1.alpha")
    assert two("create", "--nodes", 1, *DAY)["id"] == "R1.alpha"
    assert one("create", "--nodes", 1, "--name", "climate", *DAY)["id"] == "R2.alpha"
    assert two("create", "--nodes", 1, *DAY)["id"] == "R2.alpha"
    assert one("create", "--nodes", 1, *DAY)["id"] == "R3.alpha"
    assert two("create", "--nodes", 1, "--name", "climate", *DAY)["shards"][0]["native"] == "R4.alpha"
    natives = slurm.everything()
    assert len(set(natives["alpha"].values())) == 5
    one.stop()
    one.start()
    looks(one)
    looks(two)
    assert slurm.everything() == natives and "put it back" not in one.log() + two.log()
    assert "R1.alpha" in one.run("doctor").stdout and "R3.alpha" in two.run("doctor").stdout
