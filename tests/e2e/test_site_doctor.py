"""doctor, on a site that enforces associations."""

import json
import subprocess

from rig import until
from site_rig import SCRIPT
from test_site_access import accounting, reconfigure


def examine(peer, *flags, **options):
    """{code: the texts of its problems and notes}"""
    result = peer.run("--json", "doctor", *flags, **options)
    report, found = json.loads(result.stdout), {}
    assert result.returncode == bool(report["problems"]) and all(problem["cure"] for problem in report["problems"])
    for item in report["problems"] + report["notes"]:
        found[item["code"]] = found.get(item["code"], "") + item.get("problem", "") + item.get("note", "") + "\n"
    found.pop("store_full", None)  # That depends on the machine.
    return found


def run_as(site, peer, user):
    def launch():
        with open(peer.folder / "log", "a") as log:
            command = [SCRIPT, "on", site.folder, peer.host, user, "cd /; echo $$ >/run/resv/pid; exec resvd"]
            peer.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    peer.stop()
    site.sh(peer.host, "root", f"chown -R {user} /etc/resv /var/lib/resv /run/resv")
    peer.launch = launch
    peer.start()
    site.settle()


def test_it_tries_bookings_on_every_partition_and_leaves_no_trace(production):
    site, alpha = production, production.alpha
    assert not examine(alpha) and not examine(alpha, "--users", "ana", "--accounts", "climate")
    found = examine(alpha, "--users", "bob")
    assert set(found) == {"cannot_book"} and found["cannot_book"].count("\n") == 1
    assert "bob has no association on the cluster gamma" in found["cannot_book"]
    assert examine(alpha, "--accounts", "nosuch")["cannot_book"].count("no account nosuch") == 3
    assert set(examine(alpha, user="bob")) == {"not_checked"} and "All is well" not in alpha.run("doctor", user="bob").stdout
    for peer in site:
        peer.configure(self_service={"max_nodes": 2})
        peer.reload()
    assert "gamma" in examine(alpha, user="bob")["cannot_book"] and not examine(alpha, user="ana")
    assert not site.slurm.everything() and not alpha("list", "--past")

    accounting(site, ["add user games account=staff cluster=beta"], ["delete user games || true"])
    until(lambda: not alpha.run("create", "--nodes", "beta:1", "--start", "+1d", "--duration", "1h", "--users", "games").returncode, "beta to learn of it")
    site.sh("db", "root", "sacctmgr -i delete user games")
    assert "games has no association" in until(lambda: examine(alpha).get("access_lost"), "the loss to show")


def test_it_says_which_right_each_feature_needs(production):
    site, alpha = production, production.alpha
    reconfigure(site, "$aPrivateData=jobs,users,usage\\nSlurmctldParameters=rl_enable,rl_bucket_size=10000,rl_refill_rate=10000")
    run_as(site, alpha, "prof")
    assert "PrivateData=jobs" in examine(alpha)["no_rights"]
    assert "resvd runs as prof" in examine(site.beta)["cannot_book"]
    assert "resvd runs as prof" in site.beta.fails(1, "create", "--nodes", "alpha:1", "--duration", "1h")["message"]

    run_as(site, alpha, "ops")
    assert set(examine(alpha)) == {"rate_limited", "not_private"}
    assert "PrivateData" in examine(alpha, user="ana")["not_checked"]
    booked = alpha("create", "--nodes", "alpha:1", "--duration", "1h", "--users", "@students")
    assert site.slurm.reservations("alpha")[booked["shards"][0]["native"]]["Groups"] == "students"
    alpha.configure(health=[{"name": "disk", "command": ["true"]}])
    alpha.reload()
    assert "health check" in examine(alpha)["no_node_rights"]


def test_it_shows_lookalikes_and_maintenance_that_a_partition_lacks(production):
    site, alpha = production, production.alpha
    site.slurm.run("beta", "scontrol", "create", "Reservation=R99.alpha", "Users=ana", "Nodes=b01", "StartTime=now+9days", "Duration=60")
    assert "R99.alpha" in until(lambda: examine(alpha).get("lookalike"), "the lookalike to show")
    site.gamma.stop()
    booked = alpha("maint", "--all", "--start", "+1d", "--duration", "1h", "--allow-absent")
    assert f"{booked['id']} is not in force as booked on gamma" in examine(alpha)["shard_absent"]
    assert "R99.alpha" in site.slurm.reservations("beta")
