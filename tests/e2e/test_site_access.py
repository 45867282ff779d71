"""Who may use a reservation, where Slurm enforces associations and where it does not. Jobs are ordinary users'."""

import json
import re
import time

import pytest

from rig import iso, shards, until
from site_rig import together

USERS = ("ana", "bob", "prof", "s1", "s2", "s3")


def book(peer, *flags):
    return peer("create", "--duration", "1h", *flags)


def native(booked):
    return booked["shards"][0]["native"]


def access(site, name, cluster="alpha"):
    row = site.slurm.reservations(cluster)[name]
    return {key: row[key] for key in ("Users", "Groups", "Accounts") if row[key] != "(null)"}


def accepted(site, user, *arguments):
    """Whether Slurm takes such a job. It is held, and cancelled again."""
    line = f"job=$(sbatch --parsable --hold -o /dev/null -t 5 {' '.join(arguments)} --wrap true) && scancel $job"
    return site.run("head1", user, line).returncode == 0


def admitted(site, name, *arguments):
    verdicts = together(lambda user: accepted(site, user, f"--reservation={name}", *arguments), USERS)
    return {user for user, verdict in zip(USERS, verdicts) if verdict}


def start_job(site, name, user, *arguments):
    job = site.slurm.sbatch("alpha", "--reservation", name, "-t", 20, *arguments, "--wrap", "exec sleep 1000", user=user)
    site.slurm.await_job("alpha", job, "RUNNING")
    return job


def join(site, group, user):
    site.sh("head1", "root", f"sed -i 's/^{group}:.*/&,{user}/' /etc/group")


def reconfigure(site, edit):
    site.sh("head1", "root", f"sed -i '{edit}' /etc/slurm/slurm.conf")
    site.slurm.restart("alpha")
    site.slurm.clear_cluster("alpha")
    site.settle()


def accounting(site, change, undoing):
    site.afterwards("db", "root", "; ".join(f"sacctmgr -i {line}" for line in undoing))
    site.sh("db", "root", "set -e; " + "; ".join(f"sacctmgr -i {line}" for line in change))


def release(site):
    return tuple(map(int, site.slurm.run("alpha", "scontrol", "--version").split()[1].split(".")[:2]))


def test_a_daemon_with_no_association_books_and_bad_access_is_refused_with_nothing_left(production):
    site, alpha = production, production.alpha
    for flags, words in [
        (("--nodes", 1, "--accounts", "nosuch"), "no account nosuch"),
        (("--nodes", 1, "--users", "ana,bob", "--accounts", "climate"), "bob is not in the account climate"),
        (("--nodes", "gamma:1", "--users", "bob"), "bob has no association on the cluster gamma"),
        (("--nodes", 22, "--users", "bob"), "bob has no association on the cluster gamma"),
        (("--nodes", 1, "--users", "@nosuch"), "no group nosuch"),
        (("--nodes", 1, "--users", "@games"), "the group games has no member who can run jobs"),
        (("--hosts", "priv01", "--users", "ana"), "admits only the account physics"),
    ]:
        assert words in alpha.fails(1, "create", "--duration", "1h", *flags)["message"]
    entry = {"name": "x", "nodes": 1, "start": iso(time.time() + 3600), "duration": "1h", "accounts": "nosuch"}
    (site.home("ops") / "all.json").write_text(json.dumps({"name": "all", "tz": "UTC", "reservations": [entry]}))
    result = alpha.run("apply", "all.json")
    assert result.returncode == 1 and "no account nosuch" in result.stdout + result.stderr
    assert not site.slurm.everything() and not alpha("list")

    booked = book(alpha, "--nodes", 2, "--users", "ana")
    assert admitted(site, native(booked)) == {"ana"}
    start_job(site, native(booked), "ana", "-N", 2)
    assert set(shards(book(alpha, "--nodes", 18, "--users", "bob"))) == {"alpha", "beta"}
    alpha("maint", "--all", "--start", "+3d", "--duration", "1h")
    assert all(any("MAINT" in row["Flags"] for row in site.slurm.reservations(name).values()) for name in site.slurm.names)


@pytest.mark.parametrize("enforced", [True, False])
def test_access_holds_through_every_change_with_a_job_inside(production, enforced):
    site, alpha, students = production, production.alpha, {"s1", "s2"}
    if not enforced:
        reconfigure(site, "/^AccountingStorageEnforce/d")
        for flags in ("--accounts", "nosuch"), ("--users", "bob", "--accounts", "climate"):
            assert flags[1] in alpha.fails(1, "create", "--duration", "1h", "--nodes", "alpha:1", *flags)["message"]
    booked = book(alpha, "--nodes", 1, "--users", "@students")
    name = native(booked)
    assert access(site, name) == {"Groups": "students"} and admitted(site, name) == students
    job = start_job(site, name, "s1")
    for users, accounts, in_slurm, let_in in [
        ("s1,ana", "", {"Users": "ana,s1"}, {"ana", "s1"}),
        ("@students", "", {"Groups": "students"}, students),
        ("", "Course", {"Accounts": "course"}, students | {"s3", "prof"}),
        ("@students", "course", {"Groups": "students", "Accounts": "course"}, students),
        ("s1", "course", {"Users": "s1", "Accounts": "course"}, {"s1"}),
        ("@hpc,@students", "", {"Groups": "hpc,students"}, students),
        ("prof,@students", "", {"Users": "prof,s1,s2"}, students | {"prof"}),
        ("@students", "", {"Groups": "students"}, students),
    ]:
        alpha("alter", booked["id"], "--users", users, "--accounts", accounts)
        assert (access(site, name), admitted(site, name)) == (in_slurm, let_in), (users, accounts)
    assert site.slurm.jobs("alpha")[job]["Reservation"] == name
    assert "refused" not in alpha.log()


def test_no_update_opens_a_reservation_to_others_and_a_crash_between_two_is_put_right(production):
    site, alpha = production, production.alpha
    folder, log = site.home("slurm") / "bin", site.home("root") / "watch"
    site.sh("head1", "root", f"install -d {folder}; install -d -o slurm {log}; ln -s $(which squeue scancel sacctmgr) {folder}")
    real = site.sh("head1", "root", "which scontrol").strip()
    (folder / "scontrol").write_text(f"""#!/bin/sh
{real} "$@" || exit
if [ "$1" = update ] && [ -e {log}/pause ]; then
    echo "$*" >{log}/paused; while [ -e {log}/paused ]; do sleep 0.05; done
fi
""")
    (folder / "scontrol").chmod(0o755)
    alpha.configure(scheduler={**alpha.settings()["scheduler"], "bin": str(folder), "timeout": "60s"})
    alpha.stop()
    alpha.start()
    booked = book(alpha, "--nodes", 1, "--users", "ana", "--accounts", "climate")
    name = native(booked)
    (log / "pause").touch()
    site.sh("head1", "ops", f"resv alter {booked['id']} --users @students --accounts '' &>/dev/null &")
    for last in (False, True):
        until((log / "paused").exists, "an update")
        assert not admitted(site, name)
        if last:
            alpha.kill()
            (log / "pause").unlink()
        (log / "paused").unlink()
    assert access(site, name) == {"Accounts": "-root"}
    alpha.start()
    until(lambda: access(site, name) == {"Groups": "students"}, "the group")
    assert admitted(site, name) == {"s1", "s2"}


def test_members_who_join_later_get_in_and_those_with_no_association_do_not_stand_in_the_way(production):
    site, alpha = production, production.alpha
    site.afterwards("head1", "root", "scontrol reconfigure")
    join(site, "students", "games")
    group, mixed, paired = (native(book(alpha, "--nodes", "alpha:1", *flags)) for flags in (
        ("--users", "@students"), ("--users", "slurm,prof,@students"), ("--users", "@students", "--accounts", "course")))
    assert [access(site, name) for name in (group, mixed, paired)] == [
        {"Groups": "students"}, {"Users": "prof,s1,s2"}, {"Users": "s1,s2", "Accounts": "course"}]

    def count(request):
        return int(re.search(rf"REQUEST_{request} .*count:(\d+)", site.slurm.run("alpha", "sdiag"))[1])
    updates, questions = count("UPDATE_RESERVATION"), count("ASSOC_MGR_INFO")
    alpha.stop()
    alpha.start()
    until(lambda: count("ASSOC_MGR_INFO") >= questions + 2, "both lists to be spelled after the start")
    assert count("UPDATE_RESERVATION") == updates and "refused" not in alpha.log()

    join(site, "students", "s3")

    def is_named():
        alpha("jobs", mixed)  # That makes it poll.
        return "s3" in access(site, mixed)["Users"] and "s3" in access(site, paired)["Users"]
    until(is_named, "s3 to be named")
    site.slurm.run("alpha", "scontrol", "reconfigure")  # Or Slurm reads the group again after GroupUpdateTime.
    until(lambda: admitted(site, group) == {"s1", "s2", "s3"}, "Slurm to read the group")
    assert [booked["state"] for booked in alpha("list")] == ["running"] * 3
    assert "undo" not in alpha.actions(mixed) + alpha.actions(paired)


def test_jobs_that_new_access_shuts_out_refuse_it_or_go_first(production):
    site, alpha = production, production.alpha
    booked = book(alpha, "--nodes", 2, "--users", "ana,bob,s1")
    name = native(booked)
    jobs = {user: start_job(site, name, user) for user in ("ana", "bob", "s1")}
    waiting = site.slurm.sbatch("alpha", "--reservation", name, "--hold", "-a", "1-9:2%2", "--wrap", "true", user="bob")
    is_guarding = release(site) >= (23, 11)
    result = alpha.run("alter", booked["id"], "--users", "", "--accounts", "course", *(() if is_guarding else ("--jobs", "refuse")))
    assert result.returncode == 1 and f"{jobs['ana'] if is_guarding else waiting + '_[1,3,5,7,9]'}@alpha" in result.stderr
    assert access(site, name) == {"Users": "ana,bob,s1"}

    alpha("alter", booked["id"], "--users", "ana,s1", "--jobs", "cancel")
    until(lambda: set(site.slurm.jobs("alpha")) == {jobs["ana"], jobs["s1"]}, f"{jobs['bob']} and {waiting} to be cancelled")
    alpha("alter", booked["id"], "--users", "@students", "--jobs", "detach")
    assert access(site, name) == {"Groups": "students"}
    assert {job: (row["JobState"], row["Reservation"]) for job, row in site.slurm.jobs("alpha").items()} == {
        jobs["ana"]: ("RUNNING", "(null)"), jobs["s1"]: ("RUNNING", name)}


def test_maintenance_by_someone_with_no_association_is_closed(production):
    site = production
    site.afterwards("db", "root", "sacctmgr -i add user ops account=staff cluster=gamma")
    site.sh("db", "root", "sacctmgr -i delete user ops cluster=gamma")
    until(lambda: "UserName=ops(" not in site.slurm.run("gamma", "scontrol", "show", "assoc_mgr", "flags=assoc"), "gamma to learn of it")
    booked = site.alpha("maint", "--all", "--duration", "1h")
    name = native(booked)
    assert (access(site, name), access(site, name, "gamma")) == ({"Users": "ops"}, {"Users": "root"})
    end = site.alpha("alter", booked["id"], "--extend", "1h")["end"]
    assert iso(int(site.slurm.reservations("gamma")[name]["EndTime"])) == end
    assert site.alpha("show", booked["id"])["state"] == "running"


QUEUES = {"batch": "", "parent": "AllowAccounts=science", "denied": "DenyAccounts=climate,course", "members": "AllowGroups=students",
          "urgent": "AllowQos=urgent", "notnormal": "DenyQos=normal", "rootonly": "RootOnly=YES"}
ACCESSES = [("ana", ""), ("s3", ""), ("games", ""), ("ana,prof", ""), ("@students", ""), ("prof", "course"), ("prof", "course,ocean"),
            ("prof", "science"), ("", "ocean"), ("", "course"), ("", "nosuch")]
MEMBERS = {"@students": ["s1", "s2"], "ocean": ["prof"], "course": ["s1"], "nosuch": ["s1"]}
ACCOUNTS = {"ana": ["climate"], "prof": ["course", "ocean"]}


def test_admission_agrees_with_scontrol_and_sbatch(production):
    site = production
    accounting(site, ["add qos urgent", "add account science cluster=alpha", "add account ocean parent=science cluster=alpha",
                      "add user prof account=ocean cluster=alpha", "modify account ocean set qos+=urgent", "modify user ana set qos+=urgent",
                      "add user s3 account=course partition=members cluster=alpha"],
               ["delete user prof account=ocean", "delete account ocean", "delete account science", "modify user ana set qos=''",
                "delete qos urgent", "delete user s3 partition=members"])
    lines = "".join(f"\\nPartitionName={queue} Nodes=a01 {rule}" for queue, rule in QUEUES.items() if rule)
    reconfigure(site, f"$aEnforcePartLimits=ALL{lines}")

    def queues_where(user, command):
        return set(site.sh("head1", user, f"for queue in {' '.join(QUEUES)}; do ({command}) &>/dev/null && echo $queue & done; wait").split())

    def runs_in(user, accounts):
        return queues_where(user, " || ".join(
            f"sbatch --test-only --reservation=trial -p $queue -A {account} --qos={qos} -t 5 --wrap true"
            for account in (accounts.split(",") if accounts else ACCOUNTS.get(user, ["course"])) for qos in ("normal", "urgent")))

    outcomes = set()
    for users, accounts in ACCESSES:
        words = [f"{'Groups' if '@' in users else 'Users'}={users.lstrip('@')}"] * bool(users) + [f"Accounts={accounts}"] * bool(accounts)
        by_slurm = set()
        if not site.run("head1", "root", ["scontrol", "create", "Reservation=trial", "Nodes=a01", "StartTime=now", "Duration=10", *words]).returncode:
            by_slurm = set.intersection(*(runs_in(user, accounts) for user in MEMBERS.get(users or accounts, users.split(","))))
            site.sh("head1", "root", "scontrol delete ReservationName=trial")
        flags = f"--users={users} " * bool(users) + f"--accounts={accounts}" * bool(accounts)
        by_resv = queues_where("ops", f"resv create --dry-run --start +1d --duration 1h --nodes alpha:1 --queue $queue {flags}")
        assert by_resv == by_slurm, (users, accounts)
        outcomes.add(frozenset(by_slurm))
    assert len(outcomes) >= 5
