"""The ec2 provider against a stand-in that botocore judges. All is on loopback, with dummy keys."""

import base64
import functools
import gzip
import json
import random
import re
import socket
import threading
import time
from types import SimpleNamespace

import pytest

from ec2_standin import (AUTH_FAILURE, GROUP, GROUP_ARN, IMAGE, SUBNET, THROTTLED, UNAUTHORIZED, Ec2, assert_secret_is_kept, count_ready, expand,
                         make_certificate, make_peer, pool_on)
from rig import BIN, PATIENCE, PORTS, epoch, fetch, run, shards, until

NOW = ["--duration", "1h"]
RESERVING = {"subnet": SUBNET, "capacity_reservation": True}


@pytest.fixture
def ec2():
    with Ec2() as made:
        yield made


@pytest.fixture
def start(ec2, make_site, folder):
    def start_peer(server=ec2, **pool):
        peer = make_peer(make_site, folder, pool_on(server, **pool), http=f"127.0.0.1:{PORTS.take()}")
        return peer.site.start().alpha
    return start_peer


def change_provider(peer, **keys):
    pool = peer.settings()["pools"][0]
    peer.configure(pools=[{**pool, "provider": {**pool["provider"], **keys}}])
    peer.reload()


def metric(peer, name):
    return float(re.search(rf"^resv_{name}{{.*}} (\S+)$", fetch(f"http://{peer.settings()['http']}/metrics")[2], re.M)[1])


def await_words(peer, words, *command):
    return until(lambda: words in (text := peer.run(*command).stdout) and text, f"'resv {command[0]}' to say '{words}'")


def await_more(ec2, action, count):
    goal = len(ec2.asked(action)) + count
    until(lambda: len(ec2.asked(action)) >= goal, f"{count} more of {action}")


def await_nothing_left(peer, ec2):
    until(lambda: not ec2.alive() and not ec2.active_capacities() and not (pool := peer("cloud")[0])["nodes"] and "capacity_reservation" not in pool,
          "nothing to be left")


def assert_is_reported(peer, words):
    await_words(peer, words, "cloud")
    assert words in peer.run("doctor").stdout and metric(peer, "pool_failing") == 1
    assert any(words in line for line in peer.log().splitlines())


def test_a_batch_is_started_named_and_destroyed(ec2, start, folder):
    (folder / "boot").write_text("#!/bin/sh\nnodes='{batch-nodes}' # {pool} of {partition}\n")
    ec2.page, ec2.boot = 7, float("inf")
    peer = start(nodes="vm[1-20]", provider={"user_data": str(folder / "boot"), "tags": {"team": "a&b <ü>+", "empty": ""}})
    booked = peer("create", "--hosts", "vm[1-9,12-20]", *NOW)
    until(lambda: len(ec2.alive()) == 18, "the instances")
    peer.shows(booked["id"], state="degraded")
    assert "nodes of pool sky are not up yet" in peer.run("show", booked["id"]).stdout and metric(peer, "late_nodes") == 18
    ec2.boot = 0
    peer.shows(booked["id"], state="running")
    until(lambda: all("resv-node" in instance.tags for instance in ec2.alive()), "their names")
    assert {node["node"]: (node["instance"], node["address"], node["ready"]) for node in peer("cloud")[0]["nodes"]} == {
        instance.tags["Name"]: (instance.id, instance.address, True) for instance in ec2.alive()}
    [launch] = ec2.asked("RunInstances")
    assert base64.b64decode(launch["UserData"]).decode() == f"#!/bin/sh\nnodes='{' '.join(expand('vm[1-9,12-20]'))}' # sky of alpha\n"
    assert launch["BlockDeviceMappings"] == [{"DeviceName": "/dev/sda1", "Ebs": {"DeleteOnTermination": True, "VolumeSize": 10}}]
    assert ec2.alive()[0].tags["team"] == "a&b <ü>+" and metric(peer, "late_nodes") == metric(peer, "pool_failing") == 0
    assert not failed_checks(peer) and ec2.asked("TerminateInstances")[0]["InstanceIds"][0] in ec2.instances and len(ec2.alive()) == 18
    peer("delete", booked["id"])
    await_nothing_left(peer, ec2)
    assert_secret_is_kept(peer)


@pytest.mark.parametrize("is_answer_lost", [False, True])
def test_the_rest_of_a_batch_falls_back_on_the_next_type(ec2, start, is_answer_lost):
    """The listing lags, so a lost answer is made up for by repeating the launch."""
    ec2.stock["c5.large"], ec2.lag = 5, float("inf")
    ec2.after = lambda request: is_answer_lost and request.action == "RunInstances" and len(ec2.asked("RunInstances")) == 1
    peer = start(nodes="vm[01-16]", poll="1s", provider={"instance_type": ["c5.large", "m5.large"], "batch": 200})
    booked = peer("create", "--hosts", "vm[01-16]", *NOW)
    until(lambda: len(ec2.instances) == 16, "the instances")
    ec2.lag = 0
    peer.shows(booked["id"], state="running")
    assert ec2.repeated["RunInstances"] == is_answer_lost
    assert [instance.launch["InstanceType"] for instance in ec2.instances.values()] == ["c5.large"] * 5 + ["m5.large"] * 11


def test_a_refused_listing_degrades_and_is_repaired(ec2, start):
    is_booked = threading.Event()  # A pool that is known to fail is not booked, so the first answer waits.
    ec2.refusals["DescribeInstances"], ec2.before = AUTH_FAILURE, lambda _: not is_booked.wait(PATIENCE)
    peer = start()
    own, booked = peer("create", "--hosts", "alpha001", *NOW), peer("create", "--nodes", 1, *NOW)
    is_booked.set()
    assert shards(booked) == {"alpha": "vm1"}
    cause = "DescribeInstances: AuthFailure: AWS was not able to validate the provided access credentials"
    assert "is degraded" in await_words(peer, cause, "show", booked["id"])
    assert_is_reported(peer, cause)
    assert metric(peer, "late_nodes") == 1
    peer("delete", own["id"])
    assert shards(peer.shows(booked["id"], state="running")) == {"alpha": "alpha001"} and "repair" in peer.actions(booked["id"])
    ec2.refusals.clear()
    until(lambda: not peer("cloud")[0]["warnings"], "the listing to work again")
    assert "can be listed again" in peer.log() and not ec2.instances


@pytest.mark.parametrize("fault, words", [("certificate", "SSL certificate problem"), ("connection", "Failed to connect")])
def test_a_cloud_out_of_reach_is_logged_once(start, folder, fault, words):
    with Ec2(certificate=make_certificate(folder / "server.pem")) as untrusted, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        peer = start(untrusted if fault == "certificate" else SimpleNamespace(url=f"http://127.0.0.1:{deaf.getsockname()[1]}"))
        assert_is_reported(peer, words)
        until(lambda: words in peer.run("create", "--hosts", "vm1", "--dry-run", *NOW).stderr, "it to have failed for so long that bookings are refused")
        assert peer.log().count(words) == 1 and not untrusted.requests
        assert words in failed_checks(peer)["connection"]


def test_a_pool_whose_instances_never_boot_backs_off_and_stops(ec2, start):
    ec2.boot = float("inf")
    peer = start(boot_timeout="0.3s", poll="0.2s", provider={"launch_rate": 100})
    booked = peer("create", "--hosts", "vm1", *NOW)
    until(lambda: peer("cloud")[0]["halted"] and not ec2.alive(), "the pool to stop")
    born = [instance.born for instance in ec2.instances.values()]
    assert len(born) == 5 and born[4] - born[3] > 0.2 * 2 ** 4
    assert_is_reported(peer, "has stopped starting instances, since they kept failing (it did not boot in time)")
    assert "is degraded" in await_words(peer, "has stopped starting instances", "show", booked["id"]) and metric(peer, "pool_halted") == 1
    refusal = peer.run("create", "--hosts", "vm2", "--start", "+1d", *NOW).stderr
    assert "has stopped starting" in refusal and "--start" not in refusal and "systemctl reload resvd" in peer.run("cloud").stdout
    peer.kill()
    peer.start()
    await_more(ec2, "DescribeInstances", 2)
    assert len(ec2.instances) == 5 and peer("cloud")[0]["halted"]
    ec2.boot = 0
    peer.configure(pools=[pool_on(ec2)])
    peer.reload()
    peer.shows(booked["id"], state="running")
    assert len(ec2.instances) == 6 and metric(peer, "pool_halted") == 0


def test_an_instance_that_ends_at_once_says_why(ec2, start):
    ec2.doom = "Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state"
    peer = start(poll="0.1s")
    booked = peer("create", "--hosts", "vm1", *NOW)
    assert "is degraded" in await_words(peer, ec2.doom, "show", booked["id"])
    until(lambda: peer("cloud")[0]["halted"], "the pool to stop")
    assert_is_reported(peer, ec2.doom)
    assert len(ec2.instances) == 5 and "vanished" not in peer.log()


def test_a_lagging_listing_condemns_nothing(ec2, make_site, folder):
    """With the default `settle`, whose length test_aws.c checks."""
    pool = pool_on(ec2, nodes="vm[1-16]", poll="0.1s", provider={"batch": 200})
    del pool["settle"]
    peer = make_peer(make_site, folder, pool)
    ec2.lag = float("inf")
    peer.site.start()
    booked = peer("create", "--hosts", "vm[1-16]", *NOW)
    until(lambda: len(ec2.alive()) == 16, "the instances")
    await_more(ec2, "DescribeInstances", 3)
    peer.kill()
    peer.start()
    await_more(ec2, "DescribeInstances", 3)
    ec2.lag = 0
    peer.shows(booked["id"], state="running")
    ec2.lag = float("inf")
    await_more(ec2, "DescribeInstances", 3)
    assert count_ready(peer) == len(ec2.instances) == 16 and not ec2.asked("TerminateInstances") and "replacing" not in peer.log()


def test_user_data_that_is_too_long_is_refused_and_gzipped_is_taken(ec2, make_site, folder):
    text = b"#!/bin/sh\n" + b"".join(b"echo %d\n" % number for number in range(2300))
    peer = make_peer(make_site, folder, pool_on(ec2, provider={"user_data": str(folder / "boot")}))
    for data, words in ((text, f"has {len(text)} bytes, and the cloud takes 16384; gzip it"), (b"x" * 16385, "has 16385 bytes"), (b"x" * 16384, ""),
                        (gzip.compress(random.Random(1).randbytes(20000)), "the cloud takes 16384"), (b"\x7fELF\0\xff", "neither text nor gzipped"),
                        (gzip.compress(text), "")):
        (folder / "boot").write_bytes(data)
        result = run("--config", peer.config, "--check", program=BIN / "resvd")
        assert bool(result.returncode) == bool(words) and words in result.stderr
    peer.site.start()
    peer.shows(peer("create", "--hosts", "vm1", *NOW)["id"], state="running")
    assert len(text) > 20000 and gzip.decompress(base64.b64decode(ec2.asked("RunInstances")[0]["UserData"])) == text


def test_an_image_that_may_not_be_seen_is_reported(ec2, start):
    ec2.refusals["DescribeImages"] = UNAUTHORIZED
    peer = start()
    peer.shows(peer("create", "--hosts", "vm1", *NOW)["id"], state="running")
    assert_is_reported(peer, f"cannot see the image {IMAGE}, so its disks may outlive their instances: DescribeImages: UnauthorizedOperation")


def test_a_booking_that_cannot_be_launched_in_time_says_so(ec2, start):
    peer = start(nodes="vm[0001-1000]", poll="1s")
    await_more(ec2, "DescribeInstances", 1)
    wish, seconds_needed = ["create", "--hosts", "vm[0001-1000]", *NOW], (1000 - 5) / 2
    assert "cannot be up by the start" in peer.run(*wish, "--start", "+5m", "--dry-run").stdout
    assert "cannot be up" not in peer.run(*wish, "--start", "+15m", "--dry-run").stdout
    assert int(re.search(r"ResumeTimeout=(\d+)", peer.run("slurm-conf").stdout)[1]) > 600 + seconds_needed and not ec2.instances
    began = time.time()
    booked = peer(*wish, "--start", "+5m")
    assert seconds_needed < epoch(booked["shards"][0]["ready_at"]) - began < 1.5 * seconds_needed
    until(lambda: len(ec2.instances) >= 7, "launches, long before the pool's lead and past the burst")
    assert "cannot be up by the start" in peer.run("show", booked["id"]).stdout and {launch["MaxCount"] for launch in ec2.asked("RunInstances")} == {1}


def failed_checks(peer):
    result = peer.run("--json", "cloud", "--check")
    failed = {item["check"]: item["problem"] for item in json.loads(result.stdout)[0]["checks"] if not item["ok"]}
    assert result.returncode == bool(failed)
    return failed


def test_the_check_finds_what_is_wrong_and_starts_nothing(ec2, start, folder):
    def assert_fails(checks, words):
        ec2.buckets.clear()
        failed = failed_checks(peer)
        assert set(failed) == set(checks) and all(words in problem for problem in failed.values()), failed
    (folder / "boot").write_text("#!/bin/sh\n")
    peer, launch = start(provider={**RESERVING, "batch": 200, "user_data": str(folder / "boot")}), "launch of c5.large"
    assert_fails([], "")
    assert re.search(r"ok +credentials +the keys of the environment", peer.run("cloud", "--check").stdout)
    for action, checks in {"DescribeInstances": ["listing"], "DescribeImages": ["image"], "RunInstances": [launch], "CreateTags": ["tagging"],
                           "TerminateInstances": ["destroying"], "DescribeSubnets": ["subnet", "reserving capacity"],
                           "DescribeCapacityReservations": ["capacity reservation"], "CreateCapacityReservation": ["reserving capacity"]}.items():
        ec2.refusals = {action: UNAUTHORIZED}
        assert_fails(checks, f"{action}: UnauthorizedOperation")
    ec2.refusals = {"dummy": AUTH_FAILURE}
    assert_fails(["credentials"], "EC2 refuses the keys of the environment: DescribeInstances: AuthFailure")
    ec2.refusals = {}
    (folder / "boot").write_text("x" * 20000)
    assert_fails(["user data"], "has 20000 bytes")
    (folder / "boot").write_text("#!/bin/sh\n")
    change_provider(peer, image="ami-00000000")
    assert_fails(["image", launch], "InvalidAMIID.NotFound")
    change_provider(peer, image=IMAGE, subnet="subnet-00000000")
    assert_fails(["subnet", launch, "reserving capacity"], "InvalidSubnetID.NotFound")
    change_provider(peer, subnet=SUBNET, root_disk="5G")
    assert_fails(["image"], "at least the image's 10G")
    change_provider(peer, root_disk="10G", capacity_reservation="cr-00000000")
    assert_fails(["capacity reservation"], "InvalidCapacityReservationId.NotFound")
    assert not ec2.capacities
    change_provider(peer, capacity_reservation=ec2.add_capacity(1, AvailabilityZone="far-1z")["CapacityReservationId"])
    assert_fails(["capacity reservation"], "is in far-1z, and the subnet in")
    assert all(request.action.startswith("Describe") or request.parameters["DryRun"] for request in ec2.requests)
    assert not ec2.instances


def test_only_operators_check(ec2, start, as_nobody):
    peer = start()
    assert peer("cloud", **as_nobody)[0]["pool"] == "sky"
    result = peer.run("cloud", "--check", **as_nobody)
    assert result.returncode and "only operators check the pools" in result.stderr and not ec2.asked("RunInstances")


def test_what_hpc_nodes_need_reaches_the_request(ec2, start):
    parameters = {"Monitoring.Enabled": True, "CpuOptions": {"CoreCount": 1, "ThreadsPerCore": 1}, "InstanceInitiatedShutdownBehavior": "stop",
                  "BlockDeviceMapping": [{"DeviceName": "/dev/sdf", "Ebs": {"VolumeSize": 500, "VolumeType": "gp3"}}],
                  "NetworkInterface.1.Description": "a=b&c"}
    peer = start(provider={**RESERVING, "security_groups": GROUP, "efa": 2, "root_disk": "200G", "parameters": parameters, "placement_group": "close",
                           "key_name": "ops", "instance_profile": "node"})
    peer.shows(peer("create", "--hosts", "vm1", *NOW)["id"], state="running")
    adapter = {"InterfaceType": "efa", "SubnetId": SUBNET, "Groups": [GROUP], "DeleteOnTermination": True}
    expected = {
        "NetworkInterfaces": [{**adapter, "DeviceIndex": 0, "NetworkCardIndex": 0, "Description": "a=b&c"},
                              {**adapter, "DeviceIndex": 1, "NetworkCardIndex": 1}],
        "BlockDeviceMappings": [*parameters["BlockDeviceMapping"], {"DeviceName": "/dev/sda1", "Ebs": {"DeleteOnTermination": True, "VolumeSize": 200}}],
        "Monitoring": {"Enabled": True}, "CpuOptions": parameters["CpuOptions"], "InstanceInitiatedShutdownBehavior": "stop",
        "Placement": {"GroupName": "close"}, "KeyName": "ops", "IamInstanceProfile": {"Name": "node"}}
    [launch] = ec2.asked("RunInstances")
    assert {key: launch.get(key) for key in expected} == expected and ec2.asked("CreateCapacityReservation")[0]["PlacementGroupArn"] == GROUP_ARN


def await_capacity(peer, booked, word):
    return until(lambda: (shard := peer("show", booked["id"])["shards"][0])["capacity"] == word and shard, f"its capacity to be {word}")


def test_capacity_is_reserved_launched_into_and_given_back(ec2, start):
    peer = start(nodes="vm[1-4]", price=2, provider=RESERVING)
    wish = ["create", "--hosts", "vm[1-2]", "--start", "+10h", *NOW]
    assert peer(*wish, "--dry-run")["capacity_cost"] == pytest.approx(2 * 2 * 10, abs=0.1)
    text = peer.run(*wish, "--dry-run").stdout
    assert "to keep the capacity until it runs" in text and "resv would reserve it at once" in text and not ec2.capacities
    later = peer(*wish)
    await_capacity(peer, later, "assured")
    [capacity] = ec2.capacities.values()
    assert "assured by the cloud" in peer.run("show", later["id"]).stdout and not ec2.instances
    assert capacity["TotalInstanceCount"] == metric(peer, "reserved_capacity") == 2 and capacity["EndDate"].timestamp() >= epoch(later["end"])
    soon = peer("create", "--hosts", "vm[2-4]", *NOW)
    peer.shows(soon["id"], state="running")
    assert [instance.capacity for instance in ec2.alive()] == [capacity["CapacityReservationId"]] * 3 and capacity["TotalInstanceCount"] == 4
    peer("delete", soon["id"])
    until(lambda: not ec2.alive() and capacity["TotalInstanceCount"] == 2, "it to shrink")
    peer("delete", later["id"])
    await_nothing_left(peer, ec2)
    assert len(ec2.capacities) == 1 and not peer("cloud")[0]["warnings"]


def test_capacity_that_the_cloud_lacks_is_said_and_asked_for_again(ec2, start):
    ec2.room = 0
    foreign = ec2.add_capacity(5, Tags=[{"Key": "resv-pool", "Value": "sky"}, {"Key": "resv-partition", "Value": "alpha"}])
    peer = start(provider=RESERVING)
    booked = peer("create", "--hosts", "vm[1-2]", "--start", "+10h", *NOW)
    assert "InsufficientInstanceCapacity" in await_capacity(peer, booked, "refused")["capacity_problem"]
    assert "not assured: " in peer.run("show", booked["id"]).stdout
    assert_is_reported(peer, "CreateCapacityReservation: InsufficientInstanceCapacity: There is not enough capacity in the zone.")
    ec2.room = 2
    await_capacity(peer, booked, "assured")
    peer("delete", booked["id"])
    until(lambda: ec2.active_capacities() == [foreign], "only the stranger's to be left")
    assert foreign["TotalInstanceCount"] == 5


def test_capacity_for_another_instance_type_is_given_back(ec2, start):
    peer = start(provider=RESERVING)
    booked = peer("create", "--hosts", "vm[1-2]", "--start", "+10h", *NOW)
    await_capacity(peer, booked, "assured")
    change_provider(peer, instance_type="m5.large")
    until(lambda: [capacity["InstanceType"] for capacity in ec2.active_capacities()] == ["m5.large"], "another to replace it")
    await_capacity(peer, booked, "assured")
    assert len(ec2.capacities) == 2


def test_capacity_that_never_comes_holds_no_launch_back_and_is_not_paid_beside_it(ec2, start):
    ec2.add_capacity = functools.partial(ec2.add_capacity, State="pending")
    peer = start(provider={**RESERVING, "timeout": "2s"})
    booked = peer("create", "--hosts", "vm1", *NOW)
    peer.shows(booked["id"], state="running")
    peer.await_log("has accepted the request, but has not made the room")
    until(lambda: "run outside" in peer.run("show", booked["id"]).stdout, "it to say why it is not assured")
    [capacity] = ec2.capacities.values()
    capacity["State"] = "active"
    until(lambda: capacity["State"] == "cancelled", "the empty one to go")


def test_a_pool_that_stops_gives_its_capacity_back(ec2, start):
    ec2.doom = "Client.VolumeLimitExceeded: Volume limit exceeded"
    peer = start(poll="0.1s", provider=RESERVING)
    booked = peer("create", "--hosts", "vm1", *NOW)
    until(lambda: peer("cloud")[0]["halted"] and not ec2.active_capacities(), "the pool to stop, and to hold nothing")
    assert ec2.capacities and "has stopped starting" in await_capacity(peer, booked, "refused")["capacity_problem"]


def test_the_earlier_booking_keeps_its_place_though_it_starts_later(ec2, start):
    name = ec2.add_capacity(1)["CapacityReservationId"]
    peer = start(provider={"capacity_reservation": name})
    first = peer("create", "--hosts", "vm2", "--start", "+30m", *NOW)
    await_capacity(peer, first, "assured")
    second = peer("create", "--hosts", "vm1", "--start", "+40m", *NOW)
    await_capacity(peer, second, "refused")
    assert_is_reported(peer, "has room for 1, and 2 nodes are booked then")
    for booked in second, first:
        peer("alter", booked["id"], "--start", "now")
        peer.shows(booked["id"], state="running")
    assert [instance.capacity for instance in ec2.alive()] == [None, name] and await_capacity(peer, first, "assured")


def test_the_sites_capacity_is_used_at_once_after_resvs_own(ec2, start):
    peer = start(provider=RESERVING)
    await_capacity(peer, booked := peer("create", "--hosts", "vm1", "--start", "+10h", *NOW), "assured")
    peer("delete", booked["id"])
    await_nothing_left(peer, ec2)
    change_provider(peer, capacity_reservation=(name := ec2.add_capacity(1)["CapacityReservationId"]))
    peer.shows(peer("create", "--hosts", "vm1", *NOW)["id"], state="running")
    assert [instance.capacity for instance in ec2.alive()] == [name]
    change_provider(peer, capacity_reservation=False, instance_type="m5.large")
    assert peer("cloud")[0]["nodes"][0]["type"] == "c5.large"


def test_an_observer_reserves_nothing_and_says_so(ec2, make_site, folder):
    peer = make_peer(make_site, folder, pool_on(ec2, provider=RESERVING), mode="observe").site.start().alpha
    assert "only observes" in await_capacity(peer, peer("create", "--hosts", "vm1", "--start", "+10h", *NOW), "refused")["capacity_problem"]
    peer.await_log("would reserve capacity for 1 nodes")
    assert not ec2.capacities


def test_settings_that_cannot_work_are_refused_with_their_cure(ec2, make_site, folder):
    (folder / "boot").write_text("slurmd -N {node}\n")
    peer = make_peer(make_site, folder, pool_on(ec2))
    for pool, words in (({"provider": {"batch": 50, "user_data": str(folder / "boot")}}, "use {batch-nodes}"),
                        ({"provider": {"instance_type": "c5.large,m5.large"}}, "as a list"), ({"provider": {"image": ""}}, "id of the image"),
                        ({"provider": {"parameters": {"BlockDeviceMappings": [{"DeviceName": "a"}]}}}, "named BlockDeviceMapping,"),
                        ({"provider": {**RESERVING, "parameters": {"InstanceMarketOptions.MarketType": "spot"}}}, "spot instances cannot"),
                        ({"spot": True}, 'belongs in "provider"'), ({"provider": {"lead": "5m"}}, "belongs in the pool")):
        peer.configure(pools=[pool_on(ec2, **pool)])
        assert words in run("--config", peer.config, "--check", program=BIN / "resvd").stderr


def test_refused_launches_use_up_none_of_the_rate(ec2, start):
    ec2.stock["c5.large"] = 0
    peer = start(nodes="vm[0001-1000]", poll="2s", provider={"instance_type": ["c5.large", "m5.large"], "batch": 1000})
    peer("create", "--hosts", "vm[0001-1000]", *NOW)
    until(lambda: len(ec2.asked("RunInstances")) > 1, "the second type to be asked for")
    assert [launch["MaxCount"] for launch in ec2.asked("RunInstances")[:2]] == [1000, 1000]


def test_the_output_of_a_failing_credential_process_is_not_quoted(ec2, make_site, folder):
    (folder / ".aws").mkdir()
    (folder / "keys").write_text('{"Version": 1, "AccessKeyId": "dummy", "SecretAccessKey": "must-stay-hidden"}')
    (folder / ".aws/config").write_text(f"[default]\ncredential_process = sh -c 'cat {folder}/keys; exit 3'\n")
    peer = make_peer(make_site, folder, pool_on(ec2), env={}).site.start().alpha
    assert "must-stay-hidden" not in await_words(peer, "the credential_process failed: exit status 3", "cloud") + peer.log()


def test_a_capacity_reservation_of_the_site_is_used_and_left_alone(ec2, start):
    name = ec2.add_capacity(2)["CapacityReservationId"]
    peer = start(nodes="vm[1-3]", provider={"capacity_reservation": name})
    fits = peer("create", "--hosts", "vm[1-2]", *NOW)
    peer.shows(fits["id"], state="running")
    await_capacity(peer, fits, "assured")
    more = peer("create", "--hosts", "vm3", *NOW)
    assert "has room for 2, and 3 nodes are booked then" in await_capacity(peer, more, "refused")["capacity_problem"]
    peer.shows(more["id"], state="running")
    assert [instance.capacity for instance in ec2.alive()] == [name, name, None]
    for booked in fits, more:
        peer("delete", booked["id"])
    until(lambda: not ec2.alive() and not peer("cloud")[0]["nodes"], "the instances to go")
    change_provider(peer, capacity_reservation=False)
    await_more(ec2, "DescribeInstances", 2)
    assert {request.action for request in ec2.requests if "Capacity" in request.action} == {"DescribeCapacityReservations"}


def test_a_batch_whose_answer_is_lost_is_found_by_the_listing(ec2, start):
    """The launch cannot be repeated for a while, and started only some of its nodes."""
    def lose_answer(request):
        if request.action == "RunInstances" and len(ec2.asked("RunInstances")) == 1:
            ec2.refusals["RunInstances"] = THROTTLED
            return True
    ec2.stock["c5.large"], ec2.after = 5, lose_answer
    peer = start(nodes="vm[01-16]", settle="1h", provider={"batch": 200})
    booked = peer("create", "--hosts", "vm[01-16]", *NOW)
    until(lambda: count_ready(peer) == 5, "those that were started")
    ec2.stock.clear()
    ec2.refusals.clear()
    peer.shows(booked["id"], state="running")
    assert len(ec2.instances) == 16


@pytest.mark.heavy
def test_1000_nodes_are_up_by_their_start_with_kills_and_nothing_is_left(ec2, start):
    """Each kill comes as a request arrives, or when the cloud has acted on it and has not answered."""
    def killer(moment):
        def kill(request):
            if (moment, request.action, len(ec2.asked(request.action))) in kills and (process := peer.process):
                process.kill()
                return True
        return kill

    def revived(*command):
        """The command's JSON, or None if the daemon was killed."""
        if peer.process.poll() is not None:
            statuses.append(peer.process.returncode)
            peer.kill()
            peer.launch()
        result = peer.run("--json", *command)
        return None if result.returncode else json.loads(result.stdout)
    kills = {("after", "CreateCapacityReservation", 1), ("after", "RunInstances", 1), ("before", "RunInstances", 6), ("after", "CreateTags", 20),
             ("after", "TerminateInstances", 1), ("before", "CancelCapacityReservation", 1)}
    peer, statuses = start(nodes="vm[0001-1000]", poll="2s", lead="58s", settle="30s", provider={**RESERVING, "batch": 200}), []
    ec2.boot, ec2.lag, ec2.before, ec2.after = 2, 1, killer("before"), killer("after")
    began = time.time()
    peer.run("create", "--name", "large", "--hosts", "vm[0001-1000]", "--start", "+60s", *NOW)
    booked = until(lambda: revived("show", "large"), "the booking")
    until(lambda: len(ec2.alive()) == 1000 or revived("status") and False, "the launches")
    launched_at = time.time()
    until(lambda: (pools := revived("cloud")) and sum(node["ready"] for node in pools[0]["nodes"]) == 1000 and len(ec2.asked("CreateTags")) > 20,
          "all to be up")
    up_at = time.time()
    assert up_at < epoch(booked["start"]) and len(statuses) >= 3
    peer("alter", "large", "--start", "now")
    assert peer.shows("large", state="running")["shards"][0]["capacity"] == "assured"
    assert [instance.capacity for instance in ec2.instances.values()] == list(ec2.capacities) * 1000
    deleted_at = time.time()
    peer.run("delete", "large")
    until(lambda: (pools := revived("cloud")) and not pools[0]["nodes"] and "capacity_reservation" not in pools[0] and not ec2.active_capacities(), "the end")
    assert not ec2.alive() and len(ec2.instances) == 1000 and len(ec2.capacities) == 1 and set(statuses) == {-9} and len(statuses) >= 5
    print(f"launched in {launched_at - began:.1f} s, up in {up_at - began:.1f} s, gone in {time.time() - deleted_at:.1f} s; {len(statuses)} kills, "
          f"{len(ec2.asked('RunInstances'))} launch requests, repeated {dict(ec2.repeated)}, throttled {dict(ec2.throttled)}")
