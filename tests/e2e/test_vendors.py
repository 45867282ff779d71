"""The ec2 provider against moto, as a second opinion beside ec2_standin.py. All is on loopback, with dummy keys."""

import base64
import collections
import http.client
import json
import os
import random
import re
import subprocess
import time
from pathlib import Path
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest

from clouds import Server
from ec2_standin import NO_CAPACITY, THROTTLED, Judged, Refusal, assert_secret_is_kept, count_ready, make_peer, nodes_of, pool_on, secret_of, tags_for
from rig import ROOT, until

MOTO = Path(os.environ.get("RESV_TEST_MOTO", ROOT / "build-moto")) / "bin" / "moto_server"
NOW = ["--duration", "1h"]
PAGE = 10


def parse_xml(text):
    return ElementTree.fromstring(re.sub(r' xmlns="[^"]*"', "", text))


class Moto:
    def __init__(self, port):
        self.port = port

    def post(self, form):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request("POST", "/", urlencode(form), {
            "Content-Type": "application/x-www-form-urlencoded",
            "Authorization": "AWS4-HMAC-SHA256 Credential=dummy/20270101/us-east-1/ec2/aws4_request, SignedHeaders=host, Signature=0"})
        response = connection.getresponse()
        return response.status, response.read().decode(), {}

    def call(self, action, **fields):
        status, text, _ = self.post({"Action": action, "Version": "2016-11-15", **fields})
        assert status == 200, text
        return parse_xml(text)

    def running(self):
        """{id: tags}"""
        found = self.call("DescribeInstances", **{"Filter.1.Name": "instance-state-name", "Filter.1.Value.1": "running", "MaxResults": 1000})
        return {item.findtext("instanceId"): {tag.findtext("key"): tag.findtext("value") for tag in item.findall("tagSet/item")}
                for item in found.findall("reservationSet/item/instancesSet/item")}


class Ec2Proxy(Judged):
    """It makes moto behave like EC2 on a bad day: it throttles, pages, lags, drops answers and honours ClientToken."""

    def __init__(self, moto, is_troubled=False, lag=0.0):
        self.moto, self.is_troubled, self.lag = moto, is_troubled, lag
        self.tokens, self.born, self.alive, self.pages = {}, {}, {}, {}
        self.launches, self.counts, self.full = [], collections.Counter(), set()
        super().__init__()

    def run_instances(self, request):
        form = request.form
        if form["ClientToken"] in self.tokens:
            self.counts["repeated"] += 1
            earlier, answer = self.tokens[form["ClientToken"]]
            if earlier != form:
                raise Refusal(400, "IdempotentParameterMismatch")
            return answer
        self.launches.append(form)
        if (form["InstanceType"], form.get("InstanceMarketOptions.MarketType")) in self.full:
            raise NO_CAPACITY
        answer = self.moto.post({**form, "MinCount": form["MaxCount"]})  # EC2 starts the most that it can, and moto the least.
        assert answer[0] == 200, answer
        self.tokens[form["ClientToken"]] = form, answer
        for item in parse_xml(answer[1]).findall("instancesSet/item"):
            instance, node = item.findtext("instanceId"), nodes_of(tags_for(request.parameters, "instance"))[int(item.findtext("amiLaunchIndex"))]
            assert node not in self.alive.values(), f"{node} has two instances"
            self.born[instance], self.alive[instance] = time.monotonic(), node
        return answer

    def describe_instances(self, request):
        if "NextToken" in request.form:
            self.counts["paged"] += 1
            items = self.pages.pop(request.form["NextToken"])
        else:
            # A listing that found the launch whose answer was dropped would spare resv the repeat.
            lag = float("inf") if self.is_troubled and not self.counts["repeated"] else self.lag
            items = [item for item in parse_xml(self.moto.post(request.form)[1]).findall("reservationSet/item/instancesSet/item")
                     if self.born.get(item.findtext("instanceId"), 0) < time.monotonic() - lag]
        token = f"page/{len(self.requests)}+=" if items[PAGE:] else ""
        self.pages[token] = items[PAGE:]
        page = "".join(f"<item><instancesSet>{ElementTree.tostring(item, 'unicode')}</instancesSet></item>" for item in items[:PAGE])
        return 200, f"<DescribeInstancesResponse><reservationSet>{page}</reservationSet><nextToken>{token}</nextToken></DescribeInstancesResponse>", {}

    def serve(self, request):
        self.counts[request.action] += 1
        turn = self.counts[request.action] % 30 if self.is_troubled else 0
        if turn == 1:
            self.counts["throttled"] += 1
            raise THROTTLED
        handler = {"RunInstances": self.run_instances, "DescribeInstances": self.describe_instances}.get(request.action)
        answer = handler(request) if handler else self.moto.post(request.form)
        for instance in request.parameters["InstanceIds"] if request.action == "TerminateInstances" and answer[0] == 200 else ():
            self.alive.pop(instance, None)
        self.counts["dropped"] += turn == 2
        return None if turn == 2 else answer


@pytest.fixture
def moto(folder):
    if not MOTO.exists():
        pytest.skip("moto is missing; scripts/test installs it if micromamba is there")
    with open(folder / "moto.log", "w") as log:
        process = subprocess.Popen([MOTO, "-H", "127.0.0.1", "-p", "0"], stdout=log, stderr=log,
                                   env={"PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true", "MOTO_EC2_LOAD_DEFAULT_AMIS": "false"})
    try:
        yield Moto(int(until(lambda: re.search(r"Running on http://127.0.0.1:(\d+)\D", (folder / "moto.log").read_text()), "moto to listen")[1]))
    finally:
        process.kill()
        process.wait()


@pytest.mark.heavy
def test_30_instances_with_kills_and_a_troubled_ec2(moto, make_site, folder):
    tags = {"ResourceType": "instance", "Tag.1.Key": "resv-node", "Tag.1.Value": "vm01", "Tag.2.Key": "resv-partition", "Tag.2.Value": "alpha",
            "Tag.3.Key": "resv-pool", "Tag.3.Value": "sky", "Tag.4.Key": "resv-cluster", "Tag.4.Value": "another-site"}
    moto.call("RunInstances", ImageId="ami-12345678", MinCount=1, MaxCount=1, **{f"TagSpecification.1.{key}": value for key, value in tags.items()})
    foreign, dice = moto.running(), random.Random(2)
    with Ec2Proxy(moto, is_troubled=True, lag=1) as proxy:
        peer = make_peer(make_site, folder, pool_on(proxy, nodes="vm[01-30]", poll="1s", provider={"batch": 4})).site.start().alpha

        def crash():
            time.sleep(dice.random() / 10)
            peer.kill()
            peer.start()
        booked = peer("create", "--hosts", "vm[01-30]", *NOW)
        for goal in 4, 20, 26:
            until(lambda: len(proxy.alive) >= goal, f"{goal} instances")
            crash()
        until(lambda: count_ready(peer) == 30, "all to be ready")
        until(lambda: {key: tags.get("resv-node") for key, tags in moto.running().items() if key not in foreign} == proxy.alive, "all to have their names")
        peer("delete", booked["id"])
        crash()
        crash()
        until(lambda: not proxy.alive and not peer("cloud")[0]["nodes"], "none to be left")
        assert moto.running() == foreign and len(proxy.born) == 30
        assert all(proxy.counts[what] for what in ("throttled", "dropped", "repeated", "paged")) and proxy.counts["TerminateInstances"] < 10
    assert_secret_is_kept(peer)


class Metadata(Server):
    def answer(self, method, path, headers, body):
        if method == "PUT":
            return 200, "session", {}
        if headers["X-aws-ec2-metadata-token"] != "session":
            return 401, "", {}
        keys = {"AccessKeyId": "ROLEKEY", "SecretAccessKey": secret_of("ROLEKEY"), "Token": "role-token", "Expiration": "2999-01-01T00:00:00Z"}
        return 200, json.dumps(keys) if path.endswith("/head") else "head", {}


@pytest.mark.heavy
def test_ec2_credentials_fallbacks_and_user_data(moto, make_site, folder):
    (folder / "boot").write_text("#!/bin/sh\nslurmd -N {node}\n")
    with Ec2Proxy(moto) as proxy, Metadata() as metadata:
        provider = {"instance_type": ["c5.large", "m5.large"], "spot": True, "user_data": str(folder / "boot"), "tags": {"team": "a&b"}}
        proxy.full = {("c5.large", "spot"), ("m5.large", "spot")}
        peer = make_peer(make_site, folder, pool_on(proxy, provider=provider), env={}).site.start().alpha
        until(lambda: "no AWS credentials" in peer.run("cloud").stdout, "the complaint")
        assert not proxy.requests

        (folder / ".aws").mkdir()
        (folder / ".aws/credentials").write_text(
            f"[other]\naws_access_key_id=WRONG\n[default]\r\naws_access_key_id = FILEKEY\r\naws_secret_access_key = {secret_of('FILEKEY')}")
        until(lambda: "can be listed again" in peer.log(), "the file to be read")
        peer("create", "--hosts", "vm1", *NOW)
        until(lambda: count_ready(peer), "the instance")
        assert proxy.requests[-1].key == "FILEKEY"
        assert [(form["InstanceType"], "InstanceMarketOptions.MarketType" in form) for form in proxy.launches] == [
            ("c5.large", True), ("m5.large", True), ("c5.large", False)]
        assert base64.b64decode(proxy.launches[-1]["UserData"]) == b"#!/bin/sh\nslurmd -N vm1\n"
        assert [tags["team"] for tags in moto.running().values()] == ["a&b"] and peer("cloud")[0]["nodes"][0]["address"]

        (folder / ".aws/credentials").unlink()
        peer.configure(pools=[pool_on(proxy, provider={**provider, "instance_credentials": metadata.url})])
        peer.reload()
        until(lambda: (proxy.requests[-1].key, proxy.requests[-1].token) == ("ROLEKEY", "role-token"), "the role's keys")
    assert_secret_is_kept(peer)
