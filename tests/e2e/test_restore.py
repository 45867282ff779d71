"""restore: what it would change in the scheduler, and whose store it leaves."""

import shutil
import time

import pytest

from rig import BIN, iso, until


def test_a_dry_run_says_what_would_change_and_changes_nothing(slurm, make_site, folder):
    site = make_site(["alpha", "beta"], slurm=slurm).start()
    peer, backup = site.alpha, folder / "alpha.mdb"

    def book(nodes, *more):
        return peer("create", "--nodes", nodes, "--start", iso(int(time.time()) + 86400), "--duration", "1h", *more)["id"]
    _, extended, deleted, spanning = book("alpha:1", "--users", "daemon,@games"), book("alpha:1", "--name", "long"), book("alpha:1"), book("alpha:1,beta:1")
    peer("backup", backup)
    assert peer("restore", backup, "--dry-run")["changes"] == []
    for changed in extended, spanning:
        peer("alter", changed, "--extend", "1h")
    newer = book("alpha:1")
    peer("delete", deleted)
    slurm.reserve("alpha", "theirs", "alpha008", int(time.time()) + 3600, int(time.time()) + 7200)
    until(lambda: len(slurm.reservations("alpha")) == 5, "the natives to settle")
    peer.stop()

    def state():
        return slurm.reservations("alpha"), {path.name: path.read_bytes() for path in (peer.folder / "data").iterdir()}
    before, preview = state(), peer("restore", backup, "--dry-run")
    assert {change["id"]: change["action"] for change in preview["changes"]} == {
        extended: "keep", deleted: "put_back", spanning: "follow_peers", newer: "take_back"}
    assert preview["unchanged"] == 1 and "the backup has the end" in peer.run("restore", backup, "--dry-run").stdout
    lost = {change["id"]: change["action"] for change in peer("restore", "--lost", "--dry-run")["changes"]}
    assert lost[newer] == lost[spanning] == "take_back" and deleted not in lost
    assert state() == before

    peer("restore", backup)
    site.start()
    until(lambda: {extended, deleted, spanning, newer} <= {row["id"] for row in peer("list")}, "the reservations to come back")
    after = until(lambda: deleted in (natives := slurm.reservations("alpha")) and natives, "the deleted one to be put back")
    assert {name: after[name] for name in before[0]} == before[0]


@pytest.mark.parametrize("left", ["nothing", "an empty folder", "files of root"])
def test_root_leaves_a_store_that_the_daemons_user_can_open(make_site, folder, as_nobody, left):
    site = make_site(["alpha"])
    peer, state, backup = site.alpha, folder / "var" / "resv", folder / "alpha.mdb"
    peer.configure(data=str(state / "data"))
    state.mkdir(parents=True)
    booked = site.start().alpha("create", "--nodes", 1, "--duration", "1h")["id"]
    peer("backup", backup)
    peer.stop()
    if left != "files of root":
        shutil.rmtree(folder / "var")
    if left == "an empty folder":
        state.mkdir(mode=0o700, parents=True)
    for path in peer.folder, peer.folder / "secret.key":
        shutil.chown(path, as_nobody["user"])
    peer("restore", "--lost" if left == "nothing" else backup)
    program = shutil.copy(BIN / "resvd", folder)
    peer.wrapper = ["setpriv", f"--reuid={as_nobody['user']}", "--regid=nogroup", "--clear-groups", "sh", "-c", f'exec {program} "$@"']
    site.start()
    assert [row["id"] for row in peer("list")] == ([] if left == "nothing" else [booked])
