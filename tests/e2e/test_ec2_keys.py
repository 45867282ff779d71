"""resv signs as whom botocore signs as, given the same files and variables, or it refuses by name. All is on loopback, with dummy keys."""

import json
import os
from unittest import mock

import botocore.session
import pytest

from ec2_standin import REGION, SECRET, SUBNET, Ec2, Refusal, assert_secret_is_kept, make_certificate, make_peer, pool_on, secret_of, variables_for
from rig import script, until

ROLE, OTHER_ROLE = (f"arn:aws:iam::123456789012:role/{name}" for name in ("resv", "other"))
PROCESS = "credential_process = {home}/print-keys 'PROCESS KEY'\n"
WEB_VARIABLES = {"AWS_WEB_IDENTITY_TOKEN_FILE": "{home}/token", "AWS_ROLE_ARN": ROLE}


def keys(key):
    return f"aws_access_key_id = {key}\naws_secret_access_key = {secret_of(key)}\n"


def role(source, arn=ROLE):
    return f"role_arn = {arn}\nsource_profile = {source}\n"


# name: (who signs, the credentials file, the config file, the variables, the pool's profile)
TAKEN = {
    "variables first": ("ENV", "[default]\n" + keys("FILE"), "", {**variables_for("ENV"), "AWS_PROFILE": "default"}, None),
    "the pool's profile first": ("HPC", "[hpc]\n" + keys("HPC"), "", variables_for("ENV"), "hpc"),
    "upper case": ("FILE", f"[default]\nAWS_ACCESS_KEY_ID=FILE\nAWS_Secret_Access_Key: {secret_of('FILE')}\n", "", {}, None),
    "keys in the config": ("CONFIG", "[default]\n" + keys("FILE"), "[hpc]\n" + keys("WRONG") + "[profile hpc]\n" + keys("CONFIG"),
                           {"AWS_PROFILE": "hpc"}, None),
    "nested settings": ("CONFIG", "", "[default]\n" + keys("CONFIG") + "s3 =\n  aws_access_key_id = WRONG\n  role_arn = wrong\n", {}, None),
    "indented keys": ("FILE", "[default]\n  " + keys("FILE").replace("\n", "\n  "), "", {}, None),
    "role beside keys": ((ROLE, None, "FILE"), "[default]\n" + keys("FILE"), "[default]\n" + role("default"), {}, None),
    "chain of roles": ((ROLE, "secret-word", (OTHER_ROLE, None, "BASE")), "[base]\n" + keys("BASE"),
                       f"[profile hpc]\n{role('middle')}external_id = secret-word\nduration_seconds = 1800\n[profile middle]\n{role('base', OTHER_ROLE)}",
                       {}, "hpc"),
    "role from variables": ((ROLE, None, "ENV"), "", f"[profile hpc]\nrole_arn = {ROLE}\ncredential_source = Environment\n", variables_for("ENV"), "hpc"),
    "process": ("PROCESS", "", "[default]\n" + PROCESS + keys("CONFIG"), {}, None),
    "keys before process": ("FILE", "[default]\n" + keys("FILE"), "[default]\n" + PROCESS, {}, None),
    "role from process": ((ROLE, None, "PROCESS"), "", f"[default]\n{role('base')}[profile base]\n{PROCESS}", {}, None),
    "web identity": ((ROLE, None, SECRET), "[default]\n" + keys("FILE"), "", WEB_VARIABLES, None),
    "web identity in a profile": ((OTHER_ROLE, None, SECRET), "", f"[profile hpc]\nrole_arn = {OTHER_ROLE}\nweb_identity_token_file = {{home}}/token\n",
                                  WEB_VARIABLES, "hpc"),
}
# The words of the refusal: the config file's profile, which also has keys in the credentials file.
REFUSED = {
    "has sso_start_url": "sso_start_url = http://127.0.0.1:1\nsso_region = us-east-1\nsso_role_name = a\nsso_account_id = 1\n",
    "has sso_session": "sso_session = site\n",
    "has mfa_serial": role("default") + "mfa_serial = arn:aws:iam::123456789012:mfa/ana\n",
    "needs either source_profile or credential_source": f"role_arn = {ROLE}\n",
    "there is no AWS profile 'missing'": role("missing"),
    "AssumeRole: AccessDenied: So it goes.": role("default"),
}


class LoopbackSession(botocore.session.Session):
    """Whatever service it makes a client for, that talks to the stand-in. It has no means to ask a metadata service."""

    def __init__(self, url, profile):
        super().__init__(profile=profile)
        self.url = url
        self.register_component("data_loader", LOADER)
        for source in "iam-role", "container-role":
            self.get_component("credential_provider").remove(source)

    def create_client(self, service_name, **options):
        return super().create_client(service_name, **{**options, "region_name": REGION, "endpoint_url": self.url})


LOADER = botocore.session.Session().get_component("data_loader")


def caller_of_botocore(ec2, peer, profile=None):
    with mock.patch.dict(os.environ, {"AWS_EC2_METADATA_DISABLED": "true", "HOME": peer.env["HOME"], "BOTO_CONFIG": peer.env["BOTO_CONFIG"],
                                      **{name: value for name, value in peer.env.items() if value and name.startswith("AWS_")}}, clear=True):
        LoopbackSession(ec2.url, profile).create_client("ec2").describe_subnets(SubnetIds=[SUBNET])
    return ec2.caller(ec2.requests[-1])


def caller_of_resv(ec2, peer):
    peer.start()
    until(lambda: ec2.asked("DescribeInstances") or peer("cloud")[0]["warnings"], "a listing")
    assert not peer("cloud")[0]["warnings"]
    assert_secret_is_kept(peer)
    return ec2.caller(next(request for request in ec2.requests if request.action == "DescribeInstances"))


def write_files(home, credentials, config):
    (home / ".aws").mkdir(exist_ok=True)
    (home / ".aws/credentials").write_text(credentials)
    (home / ".aws/config").write_text(config.format(home=home))
    (home / "token").write_text(SECRET)
    printed = json.dumps({"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": secret_of("PROCESS"), "SessionToken": "token"})
    script(home, "print-keys", f"[ \"$1\" = 'PROCESS KEY' ] && echo '{printed}'")


@pytest.mark.parametrize("case", TAKEN)
def test_it_signs_as_botocore_does(make_site, folder, case):
    expected, credentials, config, variables, profile = TAKEN[case]
    write_files(folder, credentials, config)
    with Ec2() as ec2:
        peer = make_peer(make_site, folder, pool_on(ec2, provider=profile and {"profile": profile}),
                         env={name: value.format(home=folder) for name, value in variables.items()})
        assert caller_of_botocore(ec2, peer, profile) == expected
        token = ec2.requests[-1].token
        assert caller_of_resv(ec2, peer) == expected and bool(ec2.requests[-1].token) == bool(token)


@pytest.mark.parametrize("config, variables", [("", {"AWS_CA_BUNDLE": "{home}/server.pem"}), ("[default]\nca_bundle = {home}/server.pem\n", {})])
def test_it_trusts_what_botocore_does(make_site, folder, config, variables):
    write_files(folder, "[default]\n" + keys("FILE"), config)
    with Ec2(certificate=make_certificate(folder / "server.pem")) as ec2:
        peer = make_peer(make_site, folder, pool_on(ec2), env={name: value.format(home=folder) for name, value in variables.items()})
        assert caller_of_botocore(ec2, peer) == caller_of_resv(ec2, peer) == "FILE"


def test_what_it_cannot_use_is_refused_by_name(make_site, folder):
    write_files(folder, "".join(f"[{name}]\n{keys('FILE')}" for name in ["default", *(f"p{number}" for number in range(len(REFUSED)))]),
                "".join(f"[profile p{number}]\n{text}" for number, text in enumerate(REFUSED.values())))
    with Ec2() as ec2:
        ec2.refusals["AssumeRole"] = Refusal(403, "AccessDenied")
        pools = [pool_on(ec2, f"p{number}", f"vm{number}", {"profile": f"p{number}"}) for number in range(len(REFUSED))]
        peer = make_peer(make_site, folder, *pools).site.start().alpha
        until(lambda: all(pool["warnings"] for pool in peer("cloud")), "the refusals")
        warnings = {pool["pool"]: pool["warnings"][0] for pool in peer("cloud")}
        for number, words in enumerate(REFUSED):
            assert words in warnings[f"p{number}"]
        assert {request.action for request in ec2.requests} == {"AssumeRole"}
