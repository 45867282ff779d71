"""A queuejob hook for PBS that takes the name or id of a resv reservation as a job's queue. See docs/routing.md.

The server does nothing else while this runs, and so cannot answer resvd either. That is why the hook asks only for resv's
record, and not about nodes or jobs.
"""

import contextlib
import json
import os
import pwd
import subprocess
import time
from typing import Any, Dict, List, Optional

import pbs  # type: ignore[import]

RESV = "@CMAKE_INSTALL_PREFIX@/bin/resv"
TIMEOUT_SECONDS = 1.0
PAUSE_SECONDS = 20.0


def silence_note(uid: int) -> str:
    """Each user has one, since a user can stop the command that runs as them."""
    return os.path.join(pbs.pbs_conf["PBS_HOME"], "server_priv", f"resv_was_silent.{uid}")


def was_silent_lately(uid: int) -> bool:
    return os.path.exists(silence_note(uid)) and 0 <= time.time() - os.path.getmtime(silence_note(uid)) < PAUSE_SECONDS


def ask_resv(name: str, account: pwd.struct_passwd) -> Dict[str, Any]:
    """Asks as the user, since what a name means and who may know of it depend on that."""
    command = ["setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups", RESV, "pbs-hook", "--json", "--", name]
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, cwd="/",
                             env={"PATH": "/usr/bin:/bin"})
    try:
        answer: Dict[str, Any] = json.loads(child.communicate(timeout=TIMEOUT_SECONDS)[0])
        return answer
    except subprocess.TimeoutExpired:
        child.kill()
        with open(silence_note(account.pw_uid), "w", encoding="ascii") as note:
            note.write("resv gave no answer in time\n")
        # The process is the user's, so the server must not depend on its end.
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(0.1)
        raise


def find(look_up: Any, name: str) -> Any:
    """PBS raises an error for some things that it does not have, and returns None for others."""
    try:
        return look_up(name)
    except ValueError:
        return None


def natives_here(reservation: Dict[str, Any]) -> List[str]:
    """The largest comes first. Another server may use the same ids, but not with this reservation's name in them."""
    sizes = {}
    for shard in reservation["shards"]:
        for name in shard.get("natives") or [shard["native"]]:
            native = name and find(pbs.server().resv, name)
            if native and f"{native.Reserve_Name}.".startswith(f"{reservation['id']}."):
                sizes[name] = int(native.Resource_List["nodect"] or 0)
    return sorted(sizes, key=lambda name: -sizes[name])


def route(event: Any) -> Optional[str]:
    """Returns why the job is refused, if it is."""
    name = str(event.job.queue or "").split("@")[0]
    if not name or find(pbs.server().queue, name):
        return None
    account = pwd.getpwnam(event.requestor)
    if was_silent_lately(account.pw_uid):
        return None
    reservation = ask_resv(name, account)
    if "error" in reservation:
        return f"resv: {reservation['error']['message']}" if reservation["error"]["code"] == "ambiguous_name" else None
    natives = natives_here(reservation)
    if natives:
        event.job.queue = pbs.server().queue(natives[0])
        return None
    if reservation["state"] not in ("confirmed", "running", "degraded"):
        return f"resv: {reservation['id']} is {reservation['state']}, and takes no jobs"
    places = ", ".join(shard["partition"] for shard in reservation["shards"])
    return f"resv: {reservation['id']} has no queue on this server; its nodes are in {places}. Use: resv submit {reservation['id']} -- ARGUMENTS"


def main() -> None:
    event = pbs.event()
    try:
        refusal = route(event)
    except Exception as trouble:  # PBS would refuse the job for any error that gets out.
        # On Python 3.10 and later, the log call of OpenPBS 23.06 fails too.
        with contextlib.suppress(Exception):
            pbs.logmsg(pbs.LOG_WARNING, f"resv: the job's queue is left as it is: {trouble!r}")
        refusal = None
    if refusal:
        event.reject(refusal)
    event.accept()


main()
