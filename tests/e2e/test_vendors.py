"""The ec2 and oci providers, against moto and a stand-in for Oracle. All is on loopback, with dummy keys."""

import base64
import datetime
import json
import os
import random
import subprocess
import time
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from clouds import QUICK, Ec2Proxy, Moto, Oracle, Server
from rig import PORTS, ROOT, until

MOTO = Path(os.environ.get("RESV_TEST_MOTO", ROOT / "build-moto")) / "bin" / "moto_server"
SECRET = "dummy-secret-that-must-stay-hidden"
NOW = ["--duration", "1h"]


def launch_moto(**env):
    if not MOTO.exists():
        pytest.skip("moto is missing; scripts/test installs it if micromamba is there")
    moto = Moto(PORTS.take())
    moto.process = subprocess.Popen([MOTO, "-H", "127.0.0.1", "-p", str(moto.port)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                                    env={"PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true", **env})
    until(lambda: not PORTS.is_free(moto.port), "moto to listen")
    return moto


@pytest.fixture
def moto():
    made = launch_moto()
    yield made
    made.process.kill()
    made.process.wait()


def start_peer(make_site, folder, provider, env, nodes="vm[1-2]", **pool):
    site = make_site(["alpha"], nodes=1, pools=[{"name": "sky", "nodes": nodes, **QUICK, **pool, "provider": provider}])
    dead_proxy = {"http_proxy": f"http://127.0.0.1:{PORTS.take()}", "no_proxy": "example.invalid"}  # Loopback must bypass it.
    site.alpha.env = {name: "" for name in os.environ if name.startswith(("AWS_", "OCI_"))} | {"HOME": str(folder), **dead_proxy, **env}
    return site.start().alpha


def ec2(proxy, **more):
    return {"type": "ec2", "region": "us-east-1", "endpoint": proxy.url, "image": "ami-12345678", "instance_type": "c5.large", **more}


def count_ready(peer):
    return sum(node["ready"] for node in peer("cloud")[0]["nodes"])


def assert_secret_is_kept(peer, secret):
    stored = b"".join(path.read_bytes() for path in (peer.folder / "data").iterdir())
    assert secret not in peer.log() + peer.run("cloud").stdout and secret.encode() not in stored


@pytest.mark.heavy
def test_200_instances_with_kills_and_a_troubled_ec2(moto, make_site, folder):
    tags = {"ResourceType": "instance", "Tag.1.Key": "resv-node", "Tag.1.Value": "vm001", "Tag.2.Key": "resv-partition", "Tag.2.Value": "alpha",
            "Tag.3.Key": "resv-pool", "Tag.3.Value": "sky", "Tag.4.Key": "resv-cluster", "Tag.4.Value": "another-site"}
    moto.call("RunInstances", ImageId="ami-12345678", MinCount=1, MaxCount=1, **{f"TagSpecification.1.{key}": value for key, value in tags.items()})
    foreign, dice = moto.running(), random.Random(2)
    with Ec2Proxy(moto, trouble=0.06, lag=1) as proxy:
        peer = start_peer(make_site, folder, ec2(proxy, timeout="10s"), {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": SECRET},
                          "vm[001-200]", poll="2s", settle="5s")

        def crash():
            time.sleep(dice.random() / 10)
            peer.kill()
            peer.start()
        booked = peer("create", "--hosts", "vm[001-200]", *NOW)
        for goal in sorted(dice.sample(range(1, 200), 8)):
            until(lambda: len(proxy.alive) >= goal, f"{goal} instances", 200)
            crash()
        until(lambda: count_ready(peer) == 200, "all to be ready", 200)
        ours = [tags["resv-node"] for key, tags in moto.running().items() if key not in foreign]
        assert sorted(ours) == [f"vm{number:03}" for number in range(1, 201)]
        peer("delete", booked["id"])
        crash()
        crash()
        until(lambda: not proxy.alive and not peer("cloud")[0]["nodes"], "none to be left", 200)
        assert moto.running() == foreign and not proxy.doubled and len(proxy.launches) == 200
        assert all(proxy.counts[what] for what in ("throttled", "dropped", "repeated", "paged")) and proxy.counts["TerminateInstances"] < 20
    assert_secret_is_kept(peer, SECRET)


class Metadata(Server):
    def answer(self, method, path, headers, body):
        if method == "PUT":
            return 200, "session", {}
        if headers["X-aws-ec2-metadata-token"] != "session":
            return 401, "", {}
        keys = {"AccessKeyId": "ROLEKEY", "SecretAccessKey": SECRET, "Token": "role-token", "Expiration": "2999-01-01T00:00:00Z"}
        return 200, json.dumps(keys) if path.endswith("/head") else "head", {}


@pytest.mark.heavy
def test_ec2_credentials_fallbacks_and_user_data(moto, make_site, folder):
    (folder / "boot").write_text("#!/bin/sh\nslurmd -N {node}\n")
    with Ec2Proxy(moto) as proxy, Metadata() as metadata:
        provider = ec2(proxy, instance_type=["c5.large", "m5.large"], spot=True, user_data=str(folder / "boot"), tags={"team": "a&b"})
        proxy.full = {("c5.large", "spot"), ("m5.large", "spot")}
        peer = start_peer(make_site, folder, provider, {})
        until(lambda: "no AWS credentials" in peer.run("cloud").stdout, "the complaint")
        assert not proxy.counts

        (folder / ".aws").mkdir()
        (folder / ".aws/credentials").write_text(
            f"[other]\naws_access_key_id=WRONG\n[default]\r\naws_access_key_id = FILEKEY\r\naws_secret_access_key = {SECRET}")
        peer("create", "--hosts", "vm1", *NOW)
        until(lambda: count_ready(peer), "the instance")
        assert "Credential=FILEKEY/" in proxy.headers["Authorization"] and "/us-east-1/ec2/aws4_request" in proxy.headers["Authorization"]
        assert [(form["InstanceType"], "InstanceMarketOptions.MarketType" in form) for form in proxy.launches] == [
            ("c5.large", True), ("m5.large", True), ("c5.large", False)]
        assert base64.b64decode(proxy.launches[-1]["UserData"]) == b"#!/bin/sh\nslurmd -N vm1\n"
        assert [tags["team"] for tags in moto.running().values()] == ["a&b"] and peer("cloud")[0]["nodes"][0]["address"]

        (folder / ".aws/credentials").unlink()
        peer.configure(pools=[{**peer.settings()["pools"][0], "provider": {**provider, "instance_credentials": metadata.url}}])
        peer.reload()
        until(lambda: proxy.headers["X-Amz-Security-Token"] == "role-token" and "ROLEKEY" in proxy.headers["Authorization"], "the role's keys")
    assert_secret_is_kept(peer, SECRET)


def pem(key, password=None):
    cipher = serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, cipher).decode()


def oci(oracle, **more):
    return {"type": "oci", "endpoint": oracle.url, "compartment": "ocid1.compartment.oc1..a b", "availability_domain": "AD-1", "subnet": "ocid1.subnet",
            "image": "ocid1.image", "shape": ["VM.Scarce", "VM.Plenty"], **more}


def test_oracle_with_an_api_key(make_site, folder):
    key = rsa.generate_private_key(65537, 2048)
    (folder / ".oci").mkdir()
    (folder / ".oci/key.pem").write_text(pem(key, SECRET))
    (folder / ".oci/config").write_text(
        f"[DEFAULT]\ntenancy=t\nregion=eu-frankfurt-1\nuser=wrong\n[hpc]\nuser=u\nfingerprint=f\nkey_file=~/.oci/key.pem\npass_phrase={SECRET}\n")
    with Oracle({"t/u/f": rsa.generate_private_key(65537, 2048).public_key()}) as oracle:
        oracle.full = {"VM.Scarce"}
        peer = start_peer(make_site, folder, oci(oracle, profile="hpc"), {}, "ora[1-5]")
        until(lambda: "NotAuthenticated" in peer.run("cloud").stdout, "a signature by another key to be refused")
        oracle.keys["t/u/f"] = key.public_key()
        booked = peer("create", "--hosts", "ora[1-5]", *NOW)
        until(lambda: count_ready(peer) == 5 and all(node["address"] for node in peer("cloud")[0]["nodes"]), "the instances and their addresses")
        assert len(oracle.instances) == 6 and {item.get("shape") for item in oracle.instances.values()} == {None, "VM.Plenty"}
        peer("delete", booked["id"])
        until(lambda: list(oracle.running()) == ["foreign"], "only the foreign one to be left")
    assert_secret_is_kept(peer, SECRET)


def test_oracle_with_instance_credentials(make_site, folder):
    key, now = rsa.generate_private_key(65537, 2048), datetime.datetime.now()
    name = x509.Name([x509.NameAttribute(x509.NameOID.ORGANIZATIONAL_UNIT_NAME, "opc-tenant:ocid1.tenancy"), x509.NameAttribute(x509.NameOID.COMMON_NAME, "i")])
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(1)).sign(key, hashes.SHA256())
    text = certificate.public_bytes(serialization.Encoding.PEM).decode()
    with Oracle({f"ocid1.tenancy/fed-x509-sha256/{certificate.fingerprint(hashes.SHA256()).hex(':')}": key.public_key()}) as oracle:
        oracle.files = {f"/opc/v2/identity/{file}.pem": content for file, content in (("cert", text), ("intermediate", text), ("key", pem(key)))}
        peer = start_peer(make_site, folder, oci(oracle, region="eu-frankfurt-1", instance_credentials=oracle.url, auth_endpoint=oracle.url), {})
        peer("create", "--hosts", "vm1", *NOW)
        until(lambda: count_ready(peer), "the instance")
    assert_secret_is_kept(peer, "dummy-token")
