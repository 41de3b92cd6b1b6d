"""SeaweedFS, a real S3 server."""

import json
import sys
from pathlib import Path

import pyarrow.fs
from stores import Store

KEY, SECRET_KEY = "test-key", "test-secret"


class S3(Store):
    scheme, port, cloud = "s3", 8333, "AWS"
    part_mark = "partNumber"

    def __init__(self, folder):
        identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET_KEY}], "actions": ["Admin"]}
        anyone = {"name": "anonymous", "actions": ["Read:public", "List:public", "Admin:locked", "Admin:careless"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity, anyone]}))
        words = [Path(sys.prefix, "bin", "weed"), "server", "-s3", "-ip=127.0.0.1", f"-dir={folder}"]
        words += [f"-s3.port={self.port}", f"-s3.config={folder / 's3.json'}"]
        words += ["-master.volumeSizeLimitMB=256", "-volume.max=40", "-master.telemetry=false"]
        super().__init__(folder, words)

        self.env = {
            **{"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY, "AWS_EC2_METADATA_DISABLED": "true"},
            "AWS_ENDPOINT_URL": self.address,
        }
        self.wrong_secret = "wrong-secret"
        self.wrong_env = {**self.env, "AWS_SECRET_ACCESS_KEY": self.wrong_secret}
        self.anonymous_env = {**self.env, "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "HOME": folder}
        endpoint = {"endpoint_override": f"http://127.0.0.1:{self.port}", "region": "us-east-1"}
        self.files = pyarrow.fs.S3FileSystem(
            access_key=KEY, secret_key=SECRET_KEY, allow_bucket_creation=True, **endpoint
        )
        self.files.create_dir("data")

    def make_public_bucket(self):
        self.files.create_dir("public")

    def refusal(self, status, code):
        return status, {}, f"<Error><Code>{code}</Code></Error>"

    def make_locked_bucket(self):
        """Make the bucket "locked", which keeps every version of every object for a day."""
        self.unsigned("PUT", "locked", headers={"x-amz-bucket-object-lock-enabled": "true"})
        rule = "<Rule><DefaultRetention><Mode>COMPLIANCE</Mode><Days>1</Days></DefaultRetention></Rule>"
        lock = (
            f"<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled>{rule}</ObjectLockConfiguration>"
        )
        self.unsigned("PUT", "locked?object-lock", lock.encode(), {"Content-Type": "application/xml"})
