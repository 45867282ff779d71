"""Least notice, the share that is open to self-service, budgets, private sites, and what doctor says of them."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import wire
from rig import BIN, PORTS, epoch, fetch, shards, until
from test_door import DAY, START, code_of
from test_site_access import reconfigure
from test_site_doctor import examine

SECRETS = ("cure", "moonshot", "nobody", "oncology", "me@example.org")


def on_day(day, hours=1):
    return ["--start", f"@{START + day * 86400}", "--duration", f"{hours}h"]


def test_the_least_notice_holds_for_all_that_is_added(make_site, as_nobody):
    site = make_site(self_service={})
    site.alpha.configure(self_service={"min_ahead": "2h"})
    alpha, beta = site.start().alpha, site.beta
    soon = ["--start", "+1h", "--duration", "30m"]
    refusal = alpha.fails(1, "create", "--nodes", 1, *soon, **as_nobody)
    assert "at least 2h ahead" in refusal["message"] and {"request": True} in refusal["suggestions"]
    assert code_of(beta, "create", "--nodes", "alpha:1", *soon, **as_nobody) == "not_allowed"
    assert code_of(beta, "create", "--nodes", 1, *soon, **as_nobody) is None
    assert epoch(alpha("create", "--nodes", 1, "--earliest", "--duration", "1h", **as_nobody)["start"]) >= time.time() + 7100

    own = alpha("create", "--nodes", "alpha:2", "--start", "+2h", "--duration", "1h", **as_nobody)["id"]
    assert code_of(alpha, "alter", own, "--start", "+1h", **as_nobody) == "not_allowed"
    alpha("alter", own, *soon)
    for peer in alpha, beta:
        assert {code_of(peer, "alter", own, *flags, **as_nobody) for flags in (["--nodes", "alpha:3"], ["--extend", "10m"])} == {"not_allowed"}
    alpha("alter", own, "--duration", "2h")
    assert [code_of(beta, "alter", own, *flags, **as_nobody) for flags in (["--extend", "10m"], ["--nodes", "alpha:1"], ["--add-users", "games"])] == [None] * 3


def test_self_service_together_keeps_to_its_share_of_each_partition(make_site, as_nobody, as_games):
    site = make_site(self_service={"max_share": 0.4}).start()
    alpha = site.alpha
    alpha("create", "--nodes", "alpha:2", *DAY)
    first = alpha("create", "--nodes", "alpha:2", *DAY, **as_nobody)["id"]
    refusal = site.beta.fails(1, "create", "--nodes", "alpha:2", *DAY, **as_games)
    assert "3 nodes are open to self-service" in refusal["message"] and {"request": True} in refusal["suggestions"]
    assert epoch(alpha("create", "--nodes", "alpha:2", *DAY, "--earliest", **as_games)["start"]) == START + 3600
    spread = alpha("create", "--nodes", 7, *DAY, **as_games)
    assert sorted(shard["node_count"] for shard in spread["shards"]) == [1, 3, 3]

    alpha.stop()
    alpha.configure(self_service={"max_share": 0.125})
    site.start()
    assert alpha("alter", first, "--add-users", "games", **as_nobody)["node_count"] == 2
    assert code_of(alpha, "alter", first, "--extend", "1m", **as_nobody) == code_of(alpha, "create", "--nodes", "alpha:1", *DAY, **as_nobody) == "does_not_fit"
    with ThreadPoolExecutor() as pool:
        codes = list(pool.map(lambda peer: code_of(peer, "create", "--nodes", "beta:1", *on_day(5), **as_games), list(site) * 2))
    assert codes.count(None) == 3


def test_a_budget_is_for_each_account_over_the_whole_site_in_any_period(make_site, as_nobody, as_games):
    site = make_site(self_service={"budget": {"node_hours": 10, "per": "7d"}}).start()
    alpha, lab = site.alpha, ["--accounts", "lab"]
    alpha("create", "--nodes", 8, *on_day(0, 5), *lab)
    first = alpha("create", "--nodes", "beta:4", *on_day(0, 2), *lab, **as_nobody)["id"]
    refusal = site.gamma.fails(1, "create", "--nodes", 3, *on_day(6), "--accounts", "LAB", **as_games)
    assert "account lab may book 10 node-hours in any 7 days" in refusal["message"] and "it has booked 8, and this reservation needs 3" in refusal["message"]
    assert refusal["suggestions"] == [{"request": True}]
    assert code_of(alpha, "create", "--nodes", 3, *on_day(-6), *lab, "--dry-run", **as_games) == "not_allowed"
    assert code_of(alpha, "create", "--nodes", 1, *on_day(1), "--repeat", "daily;COUNT=3", *lab, **as_games) == "not_allowed"
    assert code_of(alpha, "create", "--nodes", 3, *on_day(7), *lab, **as_games) is None
    assert code_of(alpha, "create", "--nodes", 10, *on_day(1), "--accounts", "other", **as_games) is None
    assert code_of(alpha, "alter", first, "--extend", "31m", **as_nobody) == "not_allowed"
    assert code_of(alpha, "alter", first, "--extend", "30m", **as_nobody) is None
    alpha("delete", first, **as_nobody)
    assert code_of(alpha, "create", "--nodes", 7, *on_day(6), *lab, **as_games) is None

    with ThreadPoolExecutor() as pool:
        codes = list(pool.map(lambda peer: code_of(peer, "create", "--nodes", 6, *on_day(100), **as_games), site))
    assert codes.count(None) <= 1 and "user games" in alpha.fails(1, "create", "--nodes", 11, *on_day(200), **as_games)["message"]


def test_time_that_has_passed_stays_spent(make_site, as_nobody):
    site = make_site(["alpha"], nodes=3600, self_service={"budget": {"node_hours": 60, "per": "2d"}}, history="1s").start()
    alpha, minute = site.alpha, ["create", "--nodes", 3600, "--start", "+1m", "--duration", "1m", "--dry-run"]
    assert code_of(alpha, *minute, **as_nobody) is None
    spent = alpha("create", "--nodes", 3600, "--duration", "2s", **as_nobody)["id"]
    until(lambda: code_of(alpha, "show", spent) == "not_found", "it to be forgotten")
    alpha.stop()
    site.start()
    assert code_of(alpha, *minute, **as_nobody) == "not_allowed"


@pytest.mark.parametrize("settings, words", [
    ({"self_service": {"max_share": 15}}, "up to 1"), ({"self_service": {"max_share": "0.5"}}, "without quotes"),
    ({"self_service": {"budget": {"node_hours": 5}}}, "whole days"), ({"self_service": {"budget": {"per": "90d"}}}, "node-hours"),
    ({"self_service": {"budget": {"node_hours": 5, "per": "36h"}}}, "whole days"),
    ({"self_service": {"min_ahead": "2d", "max_ahead": "1d"}}, "less than max_ahead"),
    ({"private": "yes"}, "private"), ({"requests": {"mail": "-oQ/tmp"}}, "mail address")])
def test_a_bad_setting_is_named(make_site, settings, words):
    alpha = make_site(["alpha"], **settings).alpha
    result = subprocess.run([BIN / "resvd", "--check", "--config", alpha.config], capture_output=True, text=True, check=False)
    assert result.returncode and words in result.stderr


def test_a_private_site_shows_others_only_busy_time_on_every_path(make_site, as_nobody, as_games):
    site, port = make_site(self_service={}, sendmail=["true"]), PORTS.take()
    site.alpha.configure(private=True)
    site.beta.configure(http=f"127.0.0.1:{port}")
    beta = site.start().beta
    flags = ["--nodes", 20, "--start", "+1h", "--duration", "1h", "--reason", "moonshot", "--accounts", "oncology", "--mail", "me@example.org"]
    booked = beta("create", *flags, "--name", "cure", **as_nobody)
    asked = beta("create", *flags, "--name", "cure2", "--request", **as_nobody)["id"]
    beta("maint", "--hosts", "gamma008", "--start", "+3h", "--duration", "1h", "--reason", "new switch")
    hidden = booked["id"]
    commands = [["list", "--past"], ["show", hidden], ["history", hidden], ["jobs", hidden], ["route", hidden], ["timeline"], ["calendar"],
                ["nodes"], ["status"], ["metrics"], ["usage"], ["requests"], ["show", asked],
                ["create", "--nodes", 20, "--start", "+1h", "--duration", "1h"], ["alter", hidden, "--extend", "1h"]]
    texts = [beta.run(*form, *command, **as_games) for command in commands for form in ([], ["--json"])]
    texts = [each.stdout + each.stderr for each in texts + [beta.run(*command, **as_games) for command in (
        ["scontrol", "show", "reservation"], ["rstat", "-f"])]]
    routes = ["api/list", f"api/show/{hidden}", f"api/history/{hidden}", f"api/jobs/{hidden}", "api/timeline", "api/usage", "calendar.ics", "metrics"]
    texts += [fetch(f"http://127.0.0.1:{port}/{route}")[2] for route in routes] + [wire.ask(beta, "list { with_past: true }", "games")]
    assert not [text for text in texts if any(secret in text for secret in SECRETS)]

    busy = beta("show", hidden, **as_games)
    assert (busy["hidden"], busy["start"], shards(busy)) == (True, booked["start"], shards(booked))
    assert code_of(beta, "show", "cure", **as_games) == code_of(beta, "show", asked, **as_games) == "not_found"
    assert beta("list", "--users", "nobody", **as_games) == [] and "new switch" in beta.run("banner", **as_games).stdout
    assert {wire.refusal(beta, request, "games")[0] for request in (
        'list { creator: "nobody" }', 'list { name: "cure" }', 'memberships { user: "nobody" }')} == {"not_allowed"}
    assert beta("show", "cure", **as_nobody) == beta("show", "cure") == booked
    beta("alter", "cure", "--add-users", "@games", **as_nobody)
    assert beta("show", "cure", **as_games)["reason"] == "moonshot"

    site.alpha.stop()
    beta.stop()
    beta.start()
    assert beta("show", hidden, **{**as_games, "user": "daemon"})["hidden"]


def test_doctor_notices_policies_that_differ(make_site):
    site = make_site(self_service={"max_nodes": 4}).start()

    def examine_with(**settings):
        site.gamma.configure(**settings)
        site.gamma.reload()
        return examine(site.alpha)
    assert examine_with(self_service={"max_nodes": 4, "max_share": 0.5}) == {}
    assert "self_service.max_nodes is 8 on gamma and 4 on alpha" in examine_with(self_service={"max_nodes": 8})["policy_differs"]
    assert set(examine_with(own_policy=True)) == {"own_policy"}
    assert "gamma is private, and beta is not" in examine_with(private=True)["policy_differs"]


def test_private_hides_what_slurm_hides(production):
    site, alpha, slurm = production, production.alpha, production.slurm
    reconfigure(site, "$aPrivateData=jobs,reservations,usage,users")
    assert "PrivateData=jobs,reservations,usage" in until(lambda: examine(alpha).get("not_private"), "doctor to notice")
    for peer in site:
        peer.configure(private=True, self_service={})
        peer.reload()
    assert examine(alpha) == {}
    for name, access in ("course", ["--users", "@students"]), ("climate", ["--accounts", "climate"]):
        alpha("create", "--nodes", "alpha:1", "--duration", "1h", "--name", name, "--managers", "prof", *access)
    slurm.run("alpha", "scontrol", "create", "reservation", "ReservationName=quarks", "Users=bob", "Nodes=a05", "StartTime=now", "Duration=60")
    jobs = {user: slurm.sbatch("alpha", *flags, "-t", 5, "--wrap", "sleep 300", user=user)
            for user, flags in {"s1": ["--reservation=course"], "s2": ["--reservation=course"], "bob": ["-w", "a06"]}.items()}
    for job in jobs.values():
        slurm.await_job("alpha", job, "RUNNING")

    for user in "ana", "s1", "bob":
        in_slurm = {word[16:] for word in slurm.run("alpha", "scontrol", "show", "reservation", user=user).split() if word.startswith("ReservationName=")}
        in_resv = {each["name"] for each in site.beta("list", "--foreign", user=user)}
        assert in_resv & {"course", "climate", "quarks"} == {"ana": {"climate"}, "s1": {"course"}, "bob": {"quarks"}}[user] >= in_slurm
    assert [job["id"] for job in alpha("jobs", "course", user="s1")] == slurm.run("alpha", "squeue", "-h", "-o", "%i", user="s1").split() == [jobs["s1"]]
    refusal = json.dumps(alpha.fails(1, "delete", "course", user="prof"))
    assert "2 of other users" in refusal and "s1" not in refusal
    message = alpha.fails(1, "create", "--hosts", "a[05-06]", "--duration", "2m", user="ana")["message"]
    assert "another reservation has a05" in message and "a job has 1 CPU of a06" in message
    assert "bob" not in alpha.fails(1, "create", "--job", f"{jobs['bob']}@alpha", user="ana")["message"]


def test_a_teacher_adds_a_student_and_lists_count_groups_and_accounts(production):
    alpha, slurm = production.alpha, production.slurm
    job = ["--reservation=course", "-t", 1, "--wrap", "true"]
    alpha("create", "--nodes", "alpha:2", "--duration", "1h", "--name", "course", "--for", "prof", "--users", "@students")
    alpha("create", "--nodes", "beta:1", "--duration", "1h", "--name", "climate", "--accounts", "climate")
    assert {user: [each["name"] for each in alpha("list", "--users", user, user="bob")] for user in ("s1", "s3", "ana", "prof")} == {
        "s1": ["course"], "s3": [], "ana": ["climate"], "prof": ["course"]}
    assert "denied" in slurm.refuses("alpha", *job, user="s3")
    production.beta("alter", "course", "--add-users", "s3", user="prof")
    for user in "s3", "s1":
        slurm.await_job("alpha", slurm.sbatch("alpha", *job, user=user), "COMPLETED")
    alpha("alter", "course", "--end", "now", user="prof")
    until(lambda: not slurm.reservations("alpha"), "the nodes to be given back")

    asked = alpha("create", "--request", "--nodes", "alpha:1", "--start", "+1d", "--duration", "1h", "--accounts", "physics", user="ana")["id"]
    assert "ana is not a member of the account physics" in alpha.fails(1, "approve", asked)["message"]
    assert alpha("approve", asked, "--accounts", "climate")["state"] == "confirmed"
