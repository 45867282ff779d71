"""The queuejob hook, with a real resv and a small copy of the `pbs` module that the server gives it. Its logmsg fails, as the real one can."""

import fcntl
import os
import runpy
import shutil
import signal
import sys
import time
from types import SimpleNamespace

import pytest

from pbs_rig import hosts
from rig import BIN, PATIENCE, ROOT, script, until
from test_pbs import stand_in_only

ANA, BOB = "daemon", "bin"
pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="the hook runs as root, and acts as the job's user")


class Hook:
    def __init__(self, folder, server, peer):
        self.folder, self.server, self.calls = folder, server, folder / "calls"
        self.calls.touch()
        self.calls.chmod(0o666)
        for name in "bin", "server_priv":
            (folder / name).mkdir(exist_ok=True)
        script(folder / "bin", "resv", f'echo >>{self.calls}; exec {shutil.copy(BIN / "resv", folder)} --config {peer.config} "$@"')
        text = (ROOT / "packaging/pbs/queuejob.py").read_text().replace("@CMAKE_INSTALL_PREFIX@", str(folder))
        (folder / "hook.py").write_text(text)
        (folder / "patient.py").write_text(text.replace("timeout=TIMEOUT_SECONDS", f"timeout={PATIENCE}"))

    def submit(self, queue, user=ANA, is_patient=True):
        """The job's queue afterwards, or why it is refused. On a busy machine resv can take longer than the hook as it is shipped waits."""
        natives = {name: SimpleNamespace(Reserve_Name=row["Reserve_Name"], Resource_List={"nodect": len(hosts(row))})
                   for name, row in self.server.reservations().items()}

        def find_queue(name):
            if name not in ("workq", *natives):
                raise ValueError(name)
            return name
        job = SimpleNamespace(queue=queue)
        event = SimpleNamespace(job=job, requestor=user, accept=lambda: sys.exit(job.queue), reject=sys.exit)
        sys.modules["pbs"] = SimpleNamespace(event=lambda: event, server=lambda: SimpleNamespace(queue=find_queue, resv=natives.get),
                                             pbs_conf={"PBS_HOME": str(self.folder)}, LOG_WARNING=0, logmsg=None)
        try:
            # A server answers no one while it runs a hook.
            with open(f"{self.server.conf}.state") as state, pytest.raises(SystemExit) as end:
                fcntl.flock(state, fcntl.LOCK_EX)
                runpy.run_path(str(self.folder / ("patient.py" if is_patient else "hook.py")))
        finally:
            del sys.modules["pbs"]
        return end.value.code

    def call_count(self):
        return len(self.calls.read_text())


@stand_in_only
def test_the_hook_takes_a_name_for_the_queue_and_keeps_out_of_the_way(pbs, make_site, folder):
    here, there = pbs
    site = make_site([here.name, there.name], pbs=pbs, private=True).start()
    peer = site.peers[here.name]
    hook = Hook(folder, here, peer)

    def book(name, nodes, user):
        booked = peer("create", "--name", name, "--nodes", nodes, "--duration", "1h", "--users", user)
        return booked["id"], {shard["partition"]: shard["native"] for shard in booked["shards"]}.get(here.name)
    far, _ = book("far", f"{there.name}:1", ANA)
    anas, anas_queue = book("climate", f"{here.name}:1,{there.name}:2", ANA)
    _, bobs_queue = book("climate", f"{here.name}:1", BOB)
    until(lambda: peer("show", anas)["state"] == "running", "it to begin")

    assert [hook.submit(queue) for queue in ("", "workq", f"{anas_queue}@pbshead")] == ["", "workq", f"{anas_queue}@pbshead"]
    assert hook.call_count() == 0 and f"{here.name} {anas_queue}\n" in peer.run("pbs-hook", anas).stdout
    assert [hook.submit("climate"), hook.submit(anas), hook.submit("climate@pbshead", BOB)] == [anas_queue, anas_queue, bobs_queue]
    assert f"its nodes are in {there.name}. Use: resv submit {far}" in hook.submit("far")
    assert [hook.submit("far", BOB), hook.submit("--help"), hook.submit("climate", "no-such-user")] == ["far", "--help", "climate"]

    peer.process.send_signal(signal.SIGSTOP)
    try:
        calls, began = hook.call_count(), time.monotonic()
        assert [hook.submit(queue, is_patient=False) for queue in ("climate", "typo")] == ["climate", "typo"]
        assert hook.call_count() == calls + 1 and time.monotonic() - began < 10
    finally:
        peer.process.send_signal(signal.SIGCONT)
    assert [hook.submit("climate"), hook.submit("climate", BOB)] == ["climate", bobs_queue]
    os.utime(next(folder.glob("server_priv/resv_was_silent.*")), (0, 0))
    assert hook.submit("climate") == anas_queue

    assert f"run: qsub -q {anas_queue} -I" in peer.fails(1, "salloc", anas)["message"]
