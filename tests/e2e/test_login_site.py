"""resv on the production site's login node, which has only the programs and the client file."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig import BIN, epoch, iso, until
from site_rig import COPY_PROGRAMS

LIMITS = {"max_nodes": 10}


def silence_head1(production):
    """Nothing from the login node reaches it. The rig's kernel would refuse connections to a halted host, and a real one says nothing."""
    production.sh("login", "root", "ip neighbour replace 10.77.0.11 lladdr 02:00:00:00:00:01 dev eth0")
    production.afterwards("login", "root", "ip neighbour delete 10.77.0.11 dev eth0")


def test_a_user_books_and_runs_jobs_from_the_login_node(production):
    login = production.serve_clients(self_service=LIMITS)
    assert production.sh("login", "root", "ls /etc/resv") == "client.json\n"
    for peer in production:
        assert production.sh(peer.host, "root", "cat /etc/resv/secret.key").strip() not in login.config.read_text()

    booked = login("create", "--name", "climate", "--nodes", "alpha:2,beta:2", "--duration", "1h", user="ana")
    assert booked["creator"] == "ana"
    assert [production.slurm.reservations(name)["climate"]["Users"] for name in ("alpha", "beta")] == ["ana", "ana"]
    for name in ("alpha", "beta"):
        job = login("submit", "climate", "-M", name, "--", "-o", "/dev/null", "-t", 5, "--wrap", "exec sleep 300", user="ana")["job"]
        production.slurm.await_job(name, job, "RUNNING")
        assert production.slurm.jobs(name)[job]["Reservation"] == "climate"
    waiting = login("submit", "climate", "--", "-o", "/dev/null", "-t", 5, "-d", f"afterok:{job}@beta", "--wrap", "true", user="ana")
    assert waiting["partition"] == "beta" and production.slurm.jobs("beta")[waiting["job"]]["JobState"] == "PENDING"
    assert len(login("submit", "climate", "--each", "--", "-o", "/dev/null", "-t", 5, "--wrap", "true", user="ana")) == 2
    until(lambda: len(login("jobs", "climate", user="ana")) >= 3, "the jobs to be seen")

    login("alter", "climate", "--users", "ana,bob", user="ana")
    assert production.slurm.reservations("beta")["climate"]["Users"] == "ana,bob"
    assert login.fails(1, "delete", "climate", user="bob")["code"] == "not_allowed"
    assert login.fails(1, "create", "--nodes", 11, "--duration", "1h", "--start", "+2h", user="ana")["code"] == "not_allowed"
    assert login("create", "--nodes", 11, "--duration", "1h", "--start", "+2h", "--users", "ana", user="ops")["creator"] == "ops"

    for line in ("list", "show climate", "history climate", "timeline", "calendar", "usage", "route climate", "scontrol show res", "rstat -f"):
        printed = production.sh("login", "ana", f"resv {line}")
        assert "climate" in printed or "alpha" in printed, line
    for line in ("status", "nodes", "banner", "free --nodes 1 --duration 1h", "hosts climate", "wait climate --state running", "metrics"):
        production.sh("login", "ana", f"resv {line}")
    production.sh("login", "ana", "resv scontrol create ReservationName=words StartTime=now+5hours Duration=60 NodeCnt=1 Users=ana")
    assert production.slurm.reservations("alpha")["words"]["Users"] == "ana"
    entry = {"name": "declared", "nodes": "gamma:1", "users": ["ana"], "start": iso(time.time() + 86400), "duration": "1h"}
    declared = json.dumps({"name": "plan", "tz": "UTC", "reservations": [entry]})
    production.sh("login", "ana", "cat >plan.json; resv apply plan.json", text_in=declared)
    assert "declared" in production.slurm.reservations("gamma")
    watch = "mkfifo out; resv watch &>out & exec <out; read -r; resv delete declared >/dev/null; grep -m1 delete; kill $!"
    assert "by ana" in production.sh("login", "ana", watch)
    production.sh("login", "ana", "cat >beta.json", text_in=production.sh("head2", "ops", "resv client-conf"))
    shown = production.sh("login", "ana", "resv --config beta.json show climate")
    assert "sbatch -M beta" in shown and "sbatch -M alpha" not in shown
    login("delete", "climate", "--jobs", "cancel", user="ana")
    assert "climate" not in production.slurm.reservations("beta")


def test_the_login_node_carries_on_without_the_first_peers_host(production):
    login = production.serve_clients(self_service=LIMITS)
    production.halt("head1")
    silence_head1(production)
    until(lambda: not production.beta("status")["peers"][0]["up"], "alpha to count as down")

    began = time.monotonic()
    booked = login("create", "--name", "climate", "--nodes", "beta:2,gamma:1", "--duration", "1h", "--key", "once", user="ana")
    assert 1 <= time.monotonic() - began < 5
    assert booked["id"].endswith(".beta")
    job = login("submit", "climate", "-M", "gamma", "--", "-o", "/dev/null", "-t", 5, "--wrap", "true", user="ana")["job"]
    production.slurm.await_job("gamma", job, "COMPLETED")


def test_a_host_that_falls_silent_during_a_change_is_noticed(production):
    login = production.serve_clients(self_service=LIMITS)
    production.alpha.configure(hooks=[{"events": ["admit"], "command": ["sh", "-c", "cd /run/resv; touch asked; until [ -e go ]; do sleep 0.1; done"]}])
    production.alpha.reload()
    with ThreadPoolExecutor() as pool:
        error = pool.submit(login.fails, 3, "create", "--nodes", "beta:1", "--duration", "1h", user="ana")
        until(production.path("head1", "/run/resv/asked").exists, "the request to arrive")
        silence_head1(production)
        assert error.result(15)["code"] == "outcome_unknown"
    production.path("head1", "/run/resv/go").touch()
    assert len(until(lambda: login("list", user="ana"), "alpha to book it")) == 1


def install_package(production, folder):
    subprocess.run(["cpack", "-B", folder], cwd=BIN.parent, check=True, capture_output=True)
    production.afterwards("login", "root", COPY_PROGRAMS)
    production.afterwards("login", "root", "dpkg --no-triggers --purge resv")
    production.sh("login", "root", f"rm -f /usr/bin/resv /usr/bin/resvd && dpkg --no-triggers --install {folder}/resv_*.deb")


@pytest.mark.heavy
@pytest.mark.parametrize("halted", [False, True], ids=["all-up", "head1-halted"])
def test_from_a_request_to_the_report_of_what_was_used(production, folder, halted):
    install_package(production, folder)
    login, slurm = production.serve_clients(), production.slurm
    assert production.sh("login", "root", "ls /etc/resv") == "client.json\n"
    if halted:
        production.halt("head1")
        silence_head1(production)
        until(lambda: not production.beta("status")["peers"][0]["up"], "alpha to count as down")

    asked = login("create", "--request", "--name", "scaling", "--nodes", 10, "--start", "+1h", "--duration", "1h", "--reason", "a paper", user="ana")
    assert asked["state"] == "requested" and not slurm.reservations("beta")
    assert [(each["id"], each["fits"]) for each in login("requests", user="ops")] == [(asked["id"], True)]
    booked = login("approve", "scaling", "--nodes", 8, "--start", "now", user="ops")
    clusters = [shard["partition"] for shard in booked["shards"]]
    assert sum(int(slurm.reservations(name)["scaling"]["NodeCnt"]) for name in clusters) == 8

    job = ["-o", "/dev/null", "-t", 5, "--wrap", "sleep 3"]
    assert "denied" in slurm.refuses(clusters[0], "--reservation=scaling", *job, user="s1")
    login("alter", "scaling", "--add-users", "s1", user="ana")
    jobs = {user: login("submit", "scaling", "--", "-N", nodes, *job, user=user) for user, nodes in (("ana", 3), ("s1", 1))}
    for each in jobs.values():
        slurm.await_job(each["partition"], each["job"], "COMPLETED")
    until(lambda: login.run("alter", "scaling", "--end", "now", user="ana").returncode == 0, "the rest to be given back")
    until(lambda: not any(slurm.reservations(name) for name in clusters), "the natives to go")

    def node_seconds(user):
        command = ["sacct", "-M", jobs[user]["partition"], "-nPX", "-j", jobs[user]["job"], "-o", "State,NNodes,ElapsedRaw"]
        state, nodes, seconds = until(lambda: production.sh("login", user, command).strip(), "sacct to have the job").split("|")
        return state == "COMPLETED" and int(nodes) * int(seconds)
    in_sacct = {user: until(lambda: node_seconds(user), "sacct to have its end") for user in jobs}
    partial = ["--allow-partial"] if halted else []
    by_user = {row["user"]: round(row["used_node_hours"] * 3600) for row in login("usage", "--by", "user", *partial, user="ana")}
    (row,) = login("usage", "--by", "reservation", *partial, user="ana")
    assert by_user == in_sacct and (row["id"], round(row["used_node_hours"] * 3600), row["used_source"]) == (asked["id"], sum(in_sacct.values()), "accounting")
    ended = login("show", asked["id"], user="ana")
    assert row["node_hours"] * 3600 == pytest.approx(8 * (epoch(ended["end"]) - epoch(ended["start"])), abs=8 * 5) and row["booked_node_hours"] == 0
