"""The image of examples/kubernetes/Dockerfile, run by containerd."""

import http.server
import os
import signal
import ssl
import subprocess
import threading

import pytest
from harness import FLIGHTS, SHORT_JOB
from stores import Proxy

pytestmark = pytest.mark.containers

NOBODY = 65534


@pytest.fixture
def in_image(runtime, bench):
    """Return a function that starts xgbrun train in the image, with the sample data and the test's folder."""

    def start(mounts=None, env=None, **job):
        prefix = runtime.command(mounts={FLIGHTS: FLIGHTS, bench.dir: bench.dir, **(mounts or {})}, env=env)
        return bench.start("train", prefix=prefix, binary="xgbrun", **job)

    # The image's user must be able to write into the folders of the runs.
    bench.dir.chmod(0o755)
    previous = os.umask(0)
    yield start
    os.umask(previous)


@pytest.fixture
def https_store(s3, tmp_path):
    """Serve the S3 store over https. Yield its settings, and the file of the new authority that vouches for it."""
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    authority = ["-subj", "/CN=authority", "-keyout", "authority.key", "-out", "authority.crt"]
    leaf = ["-subj", "/CN=store", "-keyout", "store.key", "-out", "store.crt", "-addext", "subjectAltName=IP:127.0.0.1"]
    signed = ["-CA", "authority.crt", "-CAkey", "authority.key"]
    for words in (authority, leaf + signed):
        subprocess.run(request + words, cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "store.crt", tmp_path / "store.key")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.store, server.log, server.spoil = s3, [], lambda _: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {**s3.env, "AWS_ENDPOINT_URL": f"https://127.0.0.1:{server.server_port}"}, tmp_path / "authority.crt"
        server.shutdown()


def test_the_image_gives_the_local_model_without_privileges(in_image, undisturbed):
    run = in_image(**SHORT_JOB, workers=2).finish()
    run.same_as(undisturbed)
    assert run.model.stat().st_uid == NOBODY


def test_the_image_recovers_from_a_killed_rank(in_image, bench):
    long = {**SHORT_JOB, "rounds": 300, "early_stopping": 0}
    run = in_image(**long, workers=3)
    with run.paused(round=5):
        os.kill(run.pid(1), signal.SIGKILL)
    run.finish().same_as(bench.train(**long))
    assert run.summary["restarts"] == 1


def test_the_image_trusts_the_authorities_of_the_three_clouds(runtime):
    bundle = subprocess.check_output(runtime.command("cat", "/etc/ssl/certs/ca-certificates.crt"), text=True)
    subjects = [root["subject"] for root in ssl.create_default_context(cadata=bundle).get_ca_certs()]
    names = {value for subject in subjects for part in subject for key, value in part if key == "commonName"}
    assert {"Amazon Root CA 1", "GTS Root R1", "DigiCert Global Root G2"} <= names


def test_the_image_uses_a_private_store_once_its_authority_is_mounted(in_image, s3, https_store, undisturbed):
    env, authority = https_store
    bucket = s3.upload(FLIGHTS / "train", "data/flights")
    job = SHORT_JOB | {name: f"{bucket}/{SHORT_JOB[name].name}" for name in ("data", "valid")}
    job |= {"model": "s3://data/model.ubj", "workers": 2}

    assert "certificate signed by unknown authority" in in_image(env=env, **job).error(code=1)
    in_image(env=env, mounts={"/etc/ssl/certs/own.crt": authority}, **job).finish()
    assert s3.get("data/model.ubj") == undisturbed.model.read_bytes()
