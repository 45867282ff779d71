"""The oci provider, against a stand-in on loopback, with dummy keys. Oracle's SDK judges each request of each test: see oci_standin.py."""

import base64
import datetime
import gzip
import json
import os
import shutil

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from clouds import QUICK
from oci_standin import CLUSTER, COMPARTMENT, IMAGE, NOT_AUTHENTICATED, SDK, SHAPES, SUBNET, THROTTLED, ZONE, Oracle, Proxy, Sdk, pem
from rig import BIN, PORTS, run, until

SECRET = "dummy-secret-that-must-stay-hidden"
NOW = ["--duration", "1h"]
E5, INTEL, METAL = SHAPES
CONFIG = "[DEFAULT]\ntenancy=t\nuser=u\nfingerprint=f\nregion=eu-frankfurt-1\nkey_file=~/.oci/key.pem\n"


@pytest.fixture(scope="session")
def sdk():
    if not (SDK / "oci-core").exists() or not shutil.which("node"):
        pytest.skip("Oracle's SDK is missing; scripts/test installs it if npm is there")
    made = Sdk()
    yield made
    made.close()


@pytest.fixture(scope="session")
def keys():
    return [rsa.generate_private_key(65537, 2048) for _ in range(2)]


@pytest.fixture
def oracle(sdk, keys, folder):
    (folder / ".oci").mkdir()
    (folder / ".oci/key.pem").write_text(pem(keys[0]))
    (folder / ".oci/config").write_text(CONFIG)
    with Oracle(sdk, {"t/u/f": keys[0]}) as made:
        yield made


@pytest.fixture
def make_peer(oracle, make_site, folder):
    def make(*pools, **env):
        peer = make_site(["alpha"], nodes=1, pools=list(pools)).alpha
        dead_proxy = f"http://127.0.0.1:{PORTS.take()}"  # Loopback must bypass it, and nothing else can.
        peer.env = {name: "" for name in os.environ if name.startswith("OCI_")} | {
            "HOME": str(folder), "http_proxy": dead_proxy, "https_proxy": dead_proxy, "no_proxy": "example.invalid", **env}
        return peer
    return make


@pytest.fixture
def start(make_peer):
    return lambda *pools, **env: make_peer(*pools, **env).site.start().alpha


def pool(oracle, name="ora", poll=QUICK["poll"], **more):
    provider = {"type": "oci", "endpoint": oracle.url, "compartment": COMPARTMENT, "availability_domain": ZONE, "subnet": SUBNET, "image": IMAGE,
                "shape": METAL, "launch_rate": 100, **more}
    return {"name": name, "nodes": f"{name}[1-5]", **QUICK, "poll": poll, "provider": {key: value for key, value in provider.items() if value is not None}}


def await_ready(peer, count):
    return until(lambda: len(nodes := [node for node in peer("cloud")[0]["nodes"] if node["ready"] and node["address"]]) == count and nodes, f"{count} nodes")


def await_complaint(peer, words):
    until(lambda: words in " ".join(peer("cloud")[0]["warnings"]), f"resv cloud to say '{words}'")
    peer.await_log(words)


def check(peer):
    """{pool: {what: problem}} of all that fails."""
    result = peer.run("--json", "cloud", "--check")
    found = {each["pool"]: {item["check"]: item["problem"] for item in each["checks"] if not item["ok"]} for each in json.loads(result.stdout)}
    assert (result.returncode != 0) == any(found.values())
    return found


def assert_secret_is_kept(peer, secret):
    stored = b"".join(path.read_bytes() for path in peer.data().iterdir())
    assert secret not in peer.log() + peer.run("cloud").stdout + peer.run("cloud", "--check").stdout and secret.encode() not in stored


def test_the_judge_refuses_what_the_sdk_does_not_have(sdk):
    good = {"availabilityDomain": ZONE, "compartmentId": COMPARTMENT}
    sdk.check(good, "model.LaunchInstanceDetails", "launch", is_whole=True)
    for bad in ({"compartmentId": COMPARTMENT}, {**good, "shapeconfig": {}}, {**good, "shapeConfig": {"ocpus": "2"}}, {**good, "metadata": {"a": 1}},
                {**good, "sourceDetails": {"sourceType": "Image"}}, {**good, "launchOptions": {"networkType": "vfio"}},
                {**good, "preemptibleInstanceConfig": {"preemptionAction": {"type": "STOP"}}}):
        with pytest.raises(AssertionError):
            sdk.check(bad, "model.LaunchInstanceDetails", "launch", is_whole=True)


def test_instances_come_and_go_with_an_api_key(oracle, start, keys, folder):
    (folder / ".oci/locked.pem").write_text(pem(keys[1], SECRET))
    (folder / ".oci/config").write_text(f"{CONFIG}[hpc]\nuser=hpc\nkey_file=~/.oci/locked.pem\npass_phrase={SECRET}\n")
    oracle.keys["t/hpc/f"], oracle.lost_answers = keys[1], {"launchInstance": 2, "terminateInstance": 1}
    peer = start(pool(oracle, profile="hpc", tags={"team": "Zürich/a&b"}))
    booked = peer("create", "--hosts", "ora[1-5]", *NOW)
    nodes = await_ready(peer, 5)
    assert {node["address"] for node in nodes} == {f"10.2.0.{number}" for number in range(1, 6)} and len(oracle.instances) == 6
    assert {item["freeformTags"]["team"] for item in oracle.running()} == {"Zürich/a&b"}
    peer.shows(booked["id"], state="running")
    peer("delete", booked["id"])
    until(lambda: not oracle.running() and not peer("cloud")[0]["nodes"], "none to be left")
    assert oracle.key_ids() == {"t/hpc/f"}
    assert_secret_is_kept(peer, SECRET)


def give_identity(oracle, key, unit):
    """Returns the id of the instance's key."""
    def certify(*units):
        name = x509.Name([x509.NameAttribute(x509.NameOID.ORGANIZATIONAL_UNIT_NAME, each) for each in units])
        now = datetime.datetime.now()
        return x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(1)).sign(key, hashes.SHA256())
    leaf = certify("opc-certtype:instance", f"{unit}:ocid1.tenancy.oc1..a", "opc-instance:i")
    files = {"cert": leaf.public_bytes(serialization.Encoding.PEM).decode(), "key": pem(key),
             "intermediate": certify("opc-device:d").public_bytes(serialization.Encoding.PEM).decode()}
    oracle.files = {f"/opc/v2/identity/{name}.pem": text for name, text in files.items()}
    return f"ocid1.tenancy.oc1..a/fed-x509-sha256/{leaf.fingerprint(hashes.SHA256()).hex(':')}"


@pytest.mark.parametrize("unit", ["opc-tenant", "opc-identity"])
def test_instance_credentials(oracle, start, keys, unit):
    key_id = give_identity(oracle, keys[1], unit)
    peer = start(pool(oracle, region="eu-frankfurt-1", instance_credentials=oracle.url, auth_endpoint=oracle.url))
    await_complaint(peer, "NotAuthenticated")
    oracle.keys[key_id] = keys[1]
    until(lambda: not peer("cloud")[0]["warnings"], "the certificate to be taken")
    peer("create", "--hosts", "ora1", *NOW)
    await_ready(peer, 1)
    assert oracle.key_ids() == {key_id, "ST$dummy-token-0"}
    assert_secret_is_kept(peer, "dummy-token")


OTHER = "[other]\nuser=other\nkey_file=~/.oci/other.pem\n"
OTHER_AS_DEFAULT = CONFIG.replace("user=u", "user=other").replace("key.pem", "other.pem")


@pytest.fixture
def sign_in(oracle, start, keys, folder):
    """Returns the key ids that a pool signs with, given those files and variables, and what its check finds wrong."""
    def attempt(files, env, **provider):
        oracle.keys.update({"t/other/f": keys[1], "t2/other/f2": keys[1]})
        for name, text in {".oci/other.pem": pem(keys[1]), ".oci/locked.pem": pem(keys[1], SECRET), **files}.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text) if text else (folder / name).unlink()
        problems = check(start(pool(oracle, poll="1h", **provider), **env))["ora"]
        return oracle.key_ids(), " ".join(problems.values())
    return attempt


@pytest.mark.parametrize("files, env, profile", [
    ({".oci/config": OTHER + CONFIG}, {}, None),
    ({".oci/config": f"# Ours\n{OTHER}\n{CONFIG}".replace("=", " = ").replace("\n", "\r\n")}, {}, "other"),
    ({"elsewhere": OTHER_AS_DEFAULT}, {"OCI_CONFIG_FILE": "~/elsewhere"}, None),
    ({"elsewhere": OTHER_AS_DEFAULT, ".oci/config": None}, {"OCI_CONFIG_FILE": "~/elsewhere"}, None),
    ({".oraclebmc/config": OTHER_AS_DEFAULT, ".oci/config": None}, {}, None),
    ({".oci/config": CONFIG.replace("region=eu-frankfurt-1\n", "")}, {"OCI_REGION": "eu-frankfurt-1"}, None),
], ids=["default", "inherited", "home-before-variable", "variable", "old-home", "region"])
def test_it_signs_as_the_sdk_would(sdk, sign_in, folder, files, env, profile):
    assert sign_in(files, env, profile=profile) == ({sdk.ask("identity", {"HOME": str(folder), **env}, profile=profile)}, "")


@pytest.mark.parametrize("files, env, key_id", [
    ({".oci/config": CONFIG + OTHER}, {"OCI_CLI_PROFILE": "other"}, "t/other/f"),
    ({".oci/config": CONFIG + OTHER, ".oci/oci_cli_rc": "[OCI_CLI_SETTINGS]\ndefault_profile=other\n"}, {}, "t/other/f"),
    ({"elsewhere": OTHER_AS_DEFAULT}, {"OCI_CLI_CONFIG_FILE": "~/elsewhere"}, "t/other/f"),
    ({}, {"OCI_CLI_USER": "other", "OCI_CLI_TENANCY": "t2", "OCI_CLI_FINGERPRINT": "f2", "OCI_CLI_KEY_FILE": "~/.oci/locked.pem",
          "OCI_CLI_PASSPHRASE": SECRET}, "t2/other/f2"),
], ids=["profile", "default-profile", "file", "variables"])
def test_it_signs_as_the_oci_command_would(sign_in, files, env, key_id):
    assert sign_in(files, env) == ({key_id}, "")


@pytest.mark.parametrize("profile, env, words", [
    ("", {}, "no Oracle profile 'other'"),
    ("[other]\nsecurity_token_file=~/token\n", {}, "security_token_file"),
    ("[other]\nauthentication_type=resource_principal\n", {}, "authentication_type"),
    ("[other]\nuser=\n", {}, "needs user"),
    ("[other]\nregion=eu-frankfurt-1\n[third\nuser=other\nkey_file=~/.oci/other.pem\n", {}, "line 9"),
    (f"[other]\nkey_file=~/.oci/locked.pem\npass_phrase=not-{SECRET}\n", {}, "pass_phrase"),
    ("[other]\nregion=eu-frankfurt-1/x\n", {}, "region"),
    (OTHER, {"OCI_CLI_AUTH": "security_token"}, "OCI_CLI_AUTH"),
], ids=["no-profile", "session", "other-way", "empty-user", "broken-file", "pass-phrase", "region", "auth"])
def test_other_credentials_are_refused_by_name(sign_in, profile, env, words):
    key_ids, problem = sign_in({".oci/config": CONFIG + profile}, env, profile="other")
    assert not key_ids and words in problem and SECRET not in problem


def test_each_region_has_the_host_that_the_sdk_gives_it(sdk, oracle, start, keys, folder):
    """Only the proxy on loopback hears of the hosts."""
    def described(region, domain):
        return {"realmKey": domain[:4], "realmDomainComponent": domain, "regionKey": region[3:6], "regionIdentifier": region}
    (folder / ".oci/regions-config.json").write_text(json.dumps([described("xx-filed-1", "filed.invalid")]))
    env = {"HOME": str(folder), "OCI_DEFAULT_REALM": "default.invalid", "OCI_REGION_METADATA": json.dumps(described("xx-set-1", "set.invalid"))}
    regions = [*sdk.ask("regions", env), "xx-new-1"]  # The SDK reads the file and the variable only at the first such question.
    give_identity(oracle, keys[1], "opc-tenant")
    providers = [{"region": region} for region in regions] + [
        {"region": "xx-own-1", "realm": "own.invalid"}, {"region": "eu-madrid-2", "instance_credentials": oracle.url}]
    expected = [*sdk.ask("endpoints", env, template=sdk.template, regions=regions),
                "https://iaas.xx-own-1.own.invalid", "https://auth.eu-madrid-2.oraclecloud.eu"]
    with Proxy() as proxy:
        peer = start(*(pool(oracle, f"p{rank}n", "1h", endpoint=None, **each) for rank, each in enumerate(providers)), https_proxy=proxy.url, **env)
        until(lambda: all("403" in " ".join(each["warnings"]) for each in peer("cloud")), "each pool to say that the proxy refuses")
    assert proxy.hosts == {url.removeprefix("https://") + ":443" for url in expected} and {"xx-filed-1", "xx-set-1", "us-langley-1"} < set(regions)


def test_an_endpoint_in_a_variable_is_refused_by_name(oracle, start):
    assert "OCI_CLI_ENDPOINT" in str(check(start(pool(oracle, endpoint=None), OCI_CLI_ENDPOINT=oracle.url)))


def test_each_fallback_has_its_own_size_and_all_have_the_rest(oracle, start, folder):
    user_data, ssh_keys = gzip.compress(b"#!/bin/sh\n" + b"true\n" * 9000), ["ssh-ed25519 AAAA ana", "ssh-rsa BBBB ben"]
    (folder / "boot.gz").write_bytes(user_data)
    oracle.full = {E5, INTEL}
    peer = start(pool(oracle, poll="1h", shape=[E5, {"name": INTEL, "ocpus": 4}, METAL], ocpus=8, memory_gb=64, ssh_keys=ssh_keys, compute_cluster=CLUSTER,
                      root_disk="200G", user_data=str(folder / "boot.gz"), parameters={
                          "launchOptions": {"networkType": "VFIO"}, "createVnicDetails": {"assignPublicIp": False}, "metadata": {"role": "mpi"}}))
    peer("create", "--hosts", "ora1", *NOW)
    until(oracle.running, "the instance")
    launches = oracle.bodies("launchInstance")
    assert [(body["shape"], body.get("shapeConfig")) for body in launches] == [(E5, {"ocpus": 8, "memoryInGBs": 64}), (INTEL, {"ocpus": 4}), (METAL, None)]
    for body in launches:
        assert body["metadata"] == {"user_data": base64.b64encode(user_data).decode(), "ssh_authorized_keys": "\n".join(ssh_keys), "role": "mpi"}
        assert body["sourceDetails"] == {"sourceType": "image", "imageId": IMAGE, "bootVolumeSizeInGBs": 200}
        assert body["createVnicDetails"] == {"subnetId": SUBNET, "assignPublicIp": False}
        assert (body["computeClusterId"], body["launchOptions"]) == (CLUSTER, {"networkType": "VFIO"})


def test_a_preemptible_instance_with_text_for_user_data(oracle, start, folder):
    (folder / "boot").write_text("#!/bin/sh\nslurmd -N {node}\n")
    start(pool(oracle, shape=E5, memory_gb=32, spot=True, user_data=str(folder / "boot")))("create", "--hosts", "ora2", *NOW)
    body = until(lambda: oracle.bodies("launchInstance"), "the launch")[0]
    assert body["preemptibleInstanceConfig"] == {"preemptionAction": {"type": "TERMINATE", "preserveBootVolume": False}}
    assert base64.b64decode(body["metadata"]["user_data"]) == b"#!/bin/sh\nslurmd -N ora2\n" and body["shapeConfig"] == {"memoryInGBs": 32}


def test_what_oracle_would_refuse_is_refused_in_the_configuration(oracle, make_peer, folder):
    (folder / "boot").write_text("#" * 24000)
    for more, words in (({"root_disk": "49G"}, "from 50G to 32T"), ({"user_data": str(folder / "boot")}, "gzip it")):
        result = run("--check", "--config", make_peer(pool(oracle, **more)).config, program=BIN / "resvd")
        assert result.returncode and words in result.stderr


@pytest.mark.parametrize("trouble, words", [
    ({"refusals": {"listInstances": NOT_AUTHENTICATED}}, "NotAuthenticated"),
    ({"refusals": {"launchInstance": THROTTLED}}, "TooManyRequests"),
    ({"full": {METAL}}, "Out of host capacity"),
    ({"doomed": True}, "it was terminated"),
], ids=["listing", "throttled", "full", "terminated"])
def test_a_failure_is_told_in_oracles_words_and_passes(oracle, start, trouble, words):
    peer, calm = start(pool(oracle)), {name: getattr(oracle, name) for name in trouble}
    with oracle.lock:  # A pool that is known to fail is not booked.
        booked = peer("create", "--hosts", "ora1", *NOW)
        vars(oracle).update(trouble)
    await_complaint(peer, words)
    until(lambda: words in json.dumps(peer.shows(booked["id"], state="degraded")), "the booking to say why")
    vars(oracle).update(calm)
    peer.shows(booked["id"], state="running")
    assert len(oracle.running()) == 1


def test_check_finds_each_mistake_and_starts_nothing(oracle, start, keys, folder):
    (folder / ".oci/other.pem").write_text(pem(keys[1]))
    (folder / ".oci/config").write_text(CONFIG + "[stale]\nkey_file=~/.oci/other.pem\n")
    mistakes = {"good": {"shape": list(SHAPES), "ocpus": 2, "compute_cluster": CLUSTER, "capacity_reservation": True}, "keys": {"profile": "stale"},
                "image": {"image": "ocid1.image.oc1..b"}, "subnet": {"subnet": "ocid1.subnet.oc1..b"}, "shape": {"shape": [METAL, "BM.None"]},
                "cluster": {"compute_cluster": "ocid1.computecluster.oc1..b"}, "zone": {"availability_domain": "AD-9"},
                "capacity": {"capacity_reservation": "ocid1.capacityreservation.oc1..b"}}
    found = check(start(*(pool(oracle, name, "1h", **more) for name, more in mistakes.items())))
    assert {name: set(problems) for name, problems in found.items()} == {
        "good": set(), "keys": {"listing", "image", "subnet", f"shape {METAL}"}, "image": {"image", f"shape {METAL}"}, "subnet": {"subnet"},
        "shape": {"shape BM.None"}, "cluster": {"compute cluster"}, "zone": {f"shape {METAL}"}, "capacity": {"capacity reservation"}}
    assert "NotAuthenticated" in found["keys"]["listing"] and "NotAuthorizedOrNotFound" in found["image"]["image"] and not oracle.changes()


def await_capacity(peer, booked, state):
    return until(lambda: (shard := peer("show", booked["id"])["shards"][0]).get("capacity") == state and shard, f"the capacity to be {state}")


def places(oracle):
    return [item["instanceReservationConfigs"][0]["reservedCount"] for item in list(oracle.capacities.values()) if item["lifecycleState"] == "ACTIVE"]


def test_its_own_capacity_reservation_follows_the_bookings_across_kills(oracle, start):
    oracle.lost_answers = {"createComputeCapacityReservation": 1}
    peer = start(pool(oracle, shape=E5, ocpus=8, memory_gb=64, capacity_reservation=True))
    later = peer("create", "--hosts", "ora[1-3]", "--start", "+1d", *NOW)
    until(lambda: oracle.capacities, "the capacity reservation")
    peer.kill()
    peer.start()
    await_capacity(peer, later, "assured")
    assert "assured by the cloud" in peer.run("show", later["id"]).stdout and places(oracle) == [3] and not oracle.running()

    oracle.full = {E5}  # but for what is reserved
    current = peer("create", "--hosts", "ora[4-5]", *NOW)
    await_ready(peer, 2)
    until(lambda: places(oracle) == [5], "it to grow")
    assert [item.get("capacityReservationId") for item in oracle.running()] == list(oracle.capacities) * 2
    peer("delete", later["id"])
    until(lambda: places(oracle) == [2], "it to shrink")
    await_capacity(peer, current, "assured")
    assert len(oracle.bodies("updateComputeCapacityReservation")) == 2

    peer("delete", current["id"])
    peer.kill()
    peer.start()
    until(lambda: [item["lifecycleState"] for item in oracle.capacities.values()] == ["DELETED"] and not oracle.running(), "nothing to be left")
    until(lambda: "capacity_reservation" not in peer("cloud")[0], "resv to know it")


def test_capacity_that_oracle_refuses_is_not_assured(oracle, start):
    oracle.full = {METAL}
    peer = start(pool(oracle, capacity_reservation=True))
    booked = peer("create", "--hosts", "ora1", "--start", "+1d", *NOW)
    assert "Out of host capacity" in await_capacity(peer, booked, "refused")["capacity_problem"]
    oracle.full = set()
    await_capacity(peer, booked, "assured")
    assert places(oracle) == [1]


def test_the_sites_capacity_reservation_is_used_and_never_changed(oracle, start):
    key = "ocid1.capacityreservation.oc1..site"
    oracle.capacities[key] = {"lifecycleState": "ACTIVE", "instanceReservationConfigs": [
        {"instanceShape": E5, "reservedCount": 9}, {"instanceShape": METAL, "reservedCount": 2}]}
    peer = start(pool(oracle, capacity_reservation=key))
    booked, large = peer("create", "--hosts", "ora[1-2]", *NOW), peer("create", "--hosts", "ora[1-3]", "--start", "+1d", *NOW)
    await_ready(peer, 2)
    await_capacity(peer, booked, "assured")
    assert "has room for 2" in await_capacity(peer, large, "refused")["capacity_problem"]
    assert [item.get("capacityReservationId") for item in oracle.running()] == [key, key]
    peer("delete", booked["id"])
    peer("delete", large["id"])
    until(lambda: not oracle.running() and not peer("cloud")[0]["nodes"], "none to be left")
    assert set(oracle.changes()) == {"launchInstance", "terminateInstance"}
