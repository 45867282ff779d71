"""How jobs enter: --magnetic, --flex and --deny-users. Slurm says where ordinary users' jobs ran."""

import json

from rig import until
from test_site_access import USERS, access, admitted, book, native, start_job


def flags(site, name, cluster="alpha"):
    return {"MAGNETIC", "FLEX"} & set(site.slurm.reservations(cluster)[name]["Flags"].split(","))


def reservation_of_plain_job(site, user):
    job = site.slurm.sbatch("alpha", "-t", 5, "--wrap", "true", user=user)
    return site.slurm.await_job("alpha", job, "COMPLETED").get("Reservation")


def test_a_magnetic_reservation_draws_in_only_its_users_jobs(production):
    alpha = production.alpha
    booked = book(alpha, "--nodes", "alpha:1,beta:1", "--users", "ana", "--magnetic", "--name", "class")
    assert booked["magnetic"] and flags(production, "class") == flags(production, "class", "beta") == {"MAGNETIC"}
    assert [reservation_of_plain_job(production, user) for user in ("ana", "bob")] == ["class", None]
    assert "magnetic" not in alpha("alter", "class", "--no-magnetic") and not flags(production, "class", "beta")
    assert reservation_of_plain_job(production, "ana") is None
    assert "magnetic off" in alpha("history", "class")[-1]["detail"]


def test_a_job_may_outgrow_a_flexible_reservation_and_keeps_its_nodes_busy(production):
    alpha = production.alpha
    book(alpha, "--hosts", "a01", "--users", "ana", "--name", "loose")
    job = ["submit", "loose", "--", "-N", 2, "-t", "5:00:00", "-o", "/dev/null", "--wrap", "exec sleep 1000"]
    assert alpha.fails(1, *job, user="ana")["code"] == "no_shard_fits"
    assert alpha("alter", "loose", "--flex")["flex"] and flags(production, "loose") == {"FLEX"}
    running = production.slurm.await_job("alpha", alpha(*job, user="ana")["job"], "RUNNING")
    assert (running["Reservation"], running["NumNodes"], running["TimeLimit"]) == ("loose", "2", "05:00:00")
    later = ["create", "--hosts", running["NodeList"], "--duration", "1h", "--dry-run", "--start"]
    until(lambda: alpha.run(*later, "+3h").returncode == 1, "resv to see the job")
    assert alpha(*later, "+6h")["node_count"] == 2
    harm = [alpha("alter", "loose", *change, "--dry-run").get("affected_jobs", []) for change in (["--duration", "30m"], ["--no-flex"])]
    assert harm[0] == [] and "is killed at" in harm[1][0]["outcome"]


def test_everyone_but_the_denied_users_is_admitted(production):
    alpha, everyone = production.alpha, set(USERS)
    booked = book(alpha, "--nodes", "alpha:2", "--deny-users", "bob,s1")
    name = native(booked)
    assert (booked["users"], booked["denied_users"]) == ([], ["bob", "s1"]) and admitted(production, name) == everyone - {"bob", "s1"}
    assert [[each["id"] for each in alpha("list", "--users", user)] for user in ("ana", "bob")] == [[booked["id"]], []]

    job = start_job(production, name, "ana")
    assert [each["id"] for each in alpha("alter", booked["id"], "--deny-users", "ana", "--dry-run")["affected_jobs"]] == [job]
    alpha("alter", booked["id"], "--deny-users", "prof", "--magnetic")
    assert admitted(production, name) == everyone - {"prof"} and production.slurm.job("alpha", job)["JobState"] == "RUNNING"
    alpha("alter", booked["id"], "--deny-users", "ana", "--jobs", "cancel")
    production.slurm.await_job("alpha", job, "CANCELLED")
    for change, users in (["--users", "bob"], {"bob"}), (["--deny-users", "bob"], everyone - {"bob"}), (["--users", "@students"], {"s1", "s2"}):
        alpha("alter", booked["id"], *change)
        assert admitted(production, name) == users
    alpha("alter", booked["id"], "--deny-users", "s2")
    assert access(production, name) == {"Users": "-s2"} and admitted(production, name) == everyone - {"s2"}

    for status, wrong, cure in ((2, ["--add-users", "ana"], "one whole list"), (2, ["--remove-users", "ana"], "one whole list"),
                                (2, ["--deny-users", "@students"], "group"), (2, ["--users=-bob"], "--deny-users"),
                                (1, ["--deny-users", "root"], "every reservation"), (1, ["--deny-users", "bbo"], "no user bbo")):
        assert cure in alpha.fails(status, "alter", booked["id"], *wrong)["message"]
    assert access(production, name) == {"Users": "-s2"}
    alpha("alter", booked["id"], "--accounts", "course")
    assert admitted(production, name) == {"prof", "s1", "s3"} & everyone


def test_a_reservation_with_all_three_is_adopted_as_it_is(production):
    production.slurm.run("alpha", "scontrol", "create", "ReservationName=old", "StartTime=now+1hour", "Duration=60", "Nodes=a01", "Users=-bob",
                         "Flags=FLEX,MAGNETIC")
    adopted = production.alpha("adopt", "old")
    assert (adopted["denied_users"], adopted["magnetic"], adopted["flex"]) == (["bob"], True, True)
    production.alpha("alter", "old", "--extend", "1h")
    assert (access(production, "old"), flags(production, "old")) == ({"Users": "-bob"}, {"FLEX", "MAGNETIC"})


def test_only_operators_grant_them(make_site, folder):
    alpha = make_site(["alpha"], self_service={"max_nodes": 4}).start().alpha
    wish, as_user = ["create", "--nodes", 1, "--start", "+1d", "--duration", "1h"], {"user": "nobody"}
    own = alpha(*wish, **as_user)["id"]
    for flag in ["--magnetic"], ["--flex"], ["--deny-users", "games"]:
        assert alpha.fails(1, *wish, *flag, **as_user)["code"] == alpha.fails(1, "alter", own, *flag, **as_user)["code"] == "not_allowed"
    asked = alpha(*wish, "--request", "--magnetic", "--flex", "--users", "nobody,bin", **as_user)["id"]
    assert "(magnetic)" in alpha.run("requests").stdout
    granted = alpha("approve", asked, "--no-flex")
    assert granted["magnetic"] and "flex" not in granted
    assert alpha("alter", granted["id"], "--duration", "30m", "--remove-users", "bin", **as_user)["magnetic"]
    for change in ["--extend", "1h"], ["--deny-users", "bin"], ["--add-users", "games"]:
        assert alpha.fails(1, "alter", granted["id"], *change, **as_user)["code"] == "not_allowed"

    file = folder / "reservations.json"
    entry = {"name": "open", "nodes": 1, "start": "2091-03-01T08:00", "duration": "1h", "deny-users": ["games"]}
    for magnetic, actions in (True, ["create"]), (True, []), (False, ["alter"]):
        file.write_text(json.dumps({"name": "plan", "tz": "UTC", "reservations": [{**entry, "magnetic": magnetic}]}))
        assert [each["action"] for each in alpha("apply", file)] == actions
        assert (alpha("show", "open").get("magnetic", False), alpha("show", "open")["denied_users"]) == (magnetic, ["games"])


def test_pbs_refuses_them(pbs, make_site):
    peer = make_site([pbs[0].name], pbs=[pbs[0]]).start().peers[pbs[0].name]
    for flag in ["--magnetic"], ["--flex"], ["--deny-users", "bin"]:
        assert "for Slurm only" in peer.fails(1, "create", "--nodes", 1, "--duration", "1h", *flag)["message"]
    assert not pbs[0].reservations()
