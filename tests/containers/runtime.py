"""A real containerd, with the images of build-images.sh."""

import json
import os
import subprocess
import time
import uuid
from pathlib import Path

from harness import ROOT

IMAGE = "docker.io/library/xgbrun:1"
CTR = ["ctr", "--namespace=k8s.io"]  # the namespace in which a kubelet looks for images
# This machine's address on the pods' bridge.
NODE_IP = "10.79.0.1"
PATIENCE = 400  # Kubernetes itself waits for a minute or more at times.


class Daemons:
    """Servers that log into one folder."""

    def __init__(self, folder):
        self.dir, self.processes = folder, {}

    def start(self, program, *args):
        name = Path(program).name
        with open(self.dir / f"{name}.log", "w") as log:
            self.processes[name] = subprocess.Popen([program, *args], stdout=log, stderr=log, cwd=self.dir)

    def wait_for(self, condition, what):
        """Wait, but fail with its log as soon as a server has ended."""
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            for name, process in self.processes.items():
                assert process.poll() is None, (self.dir / f"{name}.log").read_text()[-3000:]
            assert time.monotonic() < deadline, f"gave up waiting for {what}"
            time.sleep(0.5)
        return result

    def close(self):
        for process in reversed(self.processes.values()):
            process.kill()
            process.wait()


def succeeds(*words):
    return subprocess.run(words, capture_output=True).returncode == 0


class Runtime:
    def __init__(self, folder):
        if os.environ.get("XGBRUN_TEST_ISOLATED") != "1":
            raise RuntimeError("these tests need namespaces and cgroups of their own; run make test-containers")
        subprocess.run(["ip", "link", "add", "pods", "address", "02:00:00:00:00:01", "type", "bridge"], check=True)
        subprocess.run(["ip", "address", "add", f"{NODE_IP}/24", "dev", "pods"], check=True)
        subprocess.run(["ip", "link", "set", "pods", "up"], check=True)

        addresses = {"type": "host-local", "subnet": f"{NODE_IP.removesuffix('1')}0/24", "gateway": NODE_IP}
        network = {"cniVersion": "1.0.0", "name": "pods", "type": "bridge", "bridge": "pods", "ipam": addresses}
        (folder / "cni").mkdir()
        (folder / "cni" / "pods.conf").write_text(json.dumps(network))
        (folder / "containerd.toml").write_text(f"""
            version = 2
            # These would create a folder in /opt, and load a kernel module.
            disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "docker.io/library/pause:1"
            disable_apparmor = true
            # When memory runs out, no pod is spared at the cost of this machine's own processes.
            restrict_oom_score_adj = true
            cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni" }}
        """)
        self.daemons = Daemons(folder)
        self.daemons.start("containerd", "--config=containerd.toml")
        self.daemons.wait_for(lambda: succeeds(*CTR, "version"), "containerd")
        for name in ("xgbrun", "pause"):
            subprocess.run([*CTR, "images", "import", ROOT / "bin" / f"{name}-image.tar"], check=True)

    def command(self, *program, mounts=None, env=None):
        """Return the words that run a program in the image, as its user, with the tests' network and process ids."""
        words = [*CTR, "run", "--rm", "--net-host", "--with-ns=pid:/proc/1/ns/pid"]
        for inside, outside in (mounts or {}).items():
            words.append(f"--mount=type=bind,src={outside},dst={inside},options=rbind")
        words += [f"--env={name}={value}" for name, value in (env or {}).items()]
        return [*words, IMAGE, f"test-{uuid.uuid4().hex[:8]}", *program]

    def close(self):
        self.daemons.close()
