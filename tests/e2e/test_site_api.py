"""From a request to its usage over HTTP, from the login node, by a client that knows only the OpenAPI document."""

import json

import pytest

from api_rig import KEY, DocumentClient
from rig import NAMES, until
from site_rig import SCRIPT, together


def serve(peer):
    path = peer.site.path(peer.host, "/etc/resv/jwt.key")
    path.write_bytes(KEY)
    peer.site.sh(peer.host, "root", "chown slurm /etc/resv/jwt.key; chmod 600 /etc/resv/jwt.key")
    peer.stop()
    peer.configure(http="0.0.0.0:7480", auth={"jwt_key": "jwt.key"})
    peer.start()


def used_by_sacct(site, cluster, job):
    """In node-hours; None until the job's end is in the accounts."""
    words = site.sh("login", "root", f"sacct -M {cluster} -j {job} -X -n -P -o State,ElapsedRaw,NNodes").strip().split("|")
    return int(words[1]) * int(words[2]) / 3600 if words[0] == "COMPLETED" else None


@pytest.mark.parametrize("halted", [None, "head1"])
def test_ana_asks_ops_approves_and_usage_agrees_with_sacct(production, folder, halted):
    together(serve, production)
    production.settle()
    login = production.serve_clients()
    if halted:
        production.halt(halted)
        until(lambda: not next(peer["up"] for peer in production.beta("status")["peers"] if peer["name"] == NAMES[0]), "alpha to count as down")
    ana, ops, bob = (login("token", user=user)["token"] for user in ("ana", "ops", "bob"))
    server = login("web", user="ana")["url"].split("/#token=")[0]
    assert server in {f"http://{peer.host}:7480" for peer in production if peer.host != halted}
    document = json.loads(production.sh("login", "ana", f"curl -sSf {server}/api/v1/openapi.json"))

    with DocumentClient(document, folder, server, prefix=[SCRIPT, "on", production.folder, "login", "ana"]) as call:
        order = {"nodes": 10, "start": "+1d", "duration": "1h", "reason": "a deadline"}
        [suggestion] = call(ana, 403, "createReservation", body=order)["error"]["suggestions"]
        asked = call(ana, 201, "createReservation", body={**order, **suggestion}, **{"Idempotency-Key": "paper"})["id"]
        assert [found["id"] for found in call(ops, 200, "listReservations", state="requested")["reservations"]] == [asked]
        call(ana, 403, "approveRequest", id=asked, body={})
        booked = call(ops, 200, "approveRequest", id=asked, body={"nodes": 8, "start": "now"})
        assert (booked["node_count"], booked["creator"], booked["granted_by"]) == (8, "ana", "ops")

        cluster, native, queue = (booked["shards"][0][key] for key in ("partition", "native", "queue"))
        inside = ("--reservation", native, "-p", queue, "-t", 5, "-N", 2, "--exclusive", "--wrap", "sleep 3")
        production.slurm.refuses(cluster, *inside, user="prof")
        call(bob, 403, "alterReservation", id=asked, body={"add-users": ["bob"]})
        call(bob, 403, "deleteReservation", id=asked)
        call(ana, 200, "alterReservation", id=asked, body={"add-users": ["prof"]})
        jobs = {user: production.slurm.sbatch(cluster, *inside, user=user) for user in ("ana", "prof")}
        used = sum(until(lambda: used_by_sacct(production, cluster, job), f"the job of {user} to be accounted") for user, job in jobs.items())

        assert call(ana, 200, "showReservation", id=asked)["activity"]["nodes"] == 8
        assert call(ana, 200, "deleteReservation", id=asked)["state"] == "deleted"
        assert native not in production.slurm.reservations(cluster)
        if halted:
            call(ana, 503, "showUsage", by="total")

        def usage():
            return [row.get("used_node_hours") for row in call(ana, 200, "showUsage", by="reservation", allow_partial=True) if row["id"] == asked]
        until(lambda: usage() == [pytest.approx(used, abs=1e-5)], f"usage to say {used}")
        assert {job["id"] for job in call(ana, 200, "listJobs", id=asked)} == set(jobs.values())
