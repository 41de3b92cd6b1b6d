"""A real Kubernetes of one node: etcd, the control plane, a kubelet and CoreDNS."""

import json
import secrets
import subprocess

from harness import ROOT
from runtime import NODE_IP, Daemons, succeeds

PROGRAMS = ROOT / ".tools" / "kubernetes" / "bin"
NODE = "node-a"

# As in many clusters, answers are cached for 30 s: also a replaced pod's address, and that a name does not exist yet.
COREFILE = f"""
.:53 {{
    bind {NODE_IP}
    errors
    kubernetes cluster.local {{
        kubeconfig kubeconfig test
        ttl 30
    }}
    cache 30
}}
"""


class Cluster:
    def __init__(self, folder):
        self.dir, self.daemons = folder, Daemons(folder)
        self._kubectl = [PROGRAMS / "kubectl", f"--kubeconfig={folder}/kubeconfig", f"--cache-dir={folder}/cache"]
        self.start_api_server()
        common = ["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"]
        self.daemons.start(PROGRAMS / "kube-scheduler", *common)
        # Like the kubelet, it would create its folder of plugins in /usr.
        self.daemons.start(PROGRAMS / "kube-controller-manager", *common, "--flex-volume-plugin-dir=volume-plugins")
        self.start_kubelet()
        (folder / "Corefile").write_text(COREFILE)
        self.daemons.start(PROGRAMS / "coredns")
        self.wait_for(lambda: [node for node in self.list("nodes") if not node["spec"].get("taints")], "the node")
        self.wait_for(lambda: self.list("serviceaccounts"), "the pods' account")

    def start_api_server(self):
        token = secrets.token_hex()
        (self.dir / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", self.dir / "accounts.key"], check=True)
        server = {"server": f"https://{NODE_IP}:6443", "certificate-authority": f"{self.dir}/certs/apiserver.crt"}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        (self.dir / "kubeconfig").write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
        self.daemons.start(PROGRAMS / "etcd", "--data-dir=/var/lib/etcd")
        self.daemons.start(
            PROGRAMS / "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={NODE_IP}",
            "--service-cluster-ip-range=10.80.0.0/24",
            "--cert-dir=certs",
            "--token-auth-file=tokens",
            "--service-account-issuer=test",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--kubelet-preferred-address-types=InternalIP",
        )
        self.wait_for(lambda: succeeds(*self._kubectl, "get", "--raw=/readyz"), "the API server")

    def start_kubelet(self):
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "clusterDNS": [NODE_IP],
            "clusterDomain": "cluster.local",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            # It takes the machine as it is, and asks for no more than the tests themselves have.
            "failSwapOn": False,
            "makeIPTablesUtilChains": False,
            "oomScoreAdj": 0,
            "maxOpenFiles": 4096,
            "evictionHard": {"memory.available": "100Mi"},
            "volumePluginDir": f"{self.dir}/volume-plugins",
        }
        (self.dir / "kubelet.json").write_text(json.dumps(config))
        self.daemons.start(
            PROGRAMS / "kubelet",
            "--config=kubelet.json",
            "--kubeconfig=kubeconfig",
            f"--hostname-override={NODE}",
            f"--node-ip={NODE_IP}",
        )

    def kubectl(self, *args, stdin=None):
        done = subprocess.run([*self._kubectl, *args], input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def list(self, kind):
        return json.loads(self.kubectl("get", kind, "--output=json"))["items"]

    def create(self, *objects):
        self.kubectl("create", "--filename=-", stdin="\n".join(map(json.dumps, objects)))

    def read(self, manifest):
        """Return the objects of a manifest, once the API server has accepted them as they are written."""
        self.kubectl("create", "--dry-run=server", "--validate=strict", f"--filename={manifest}")
        lines = self.kubectl("create", "--dry-run=client", f"--filename={manifest}", '--output=jsonpath={@}{"\\n"}')
        return [json.loads(line) for line in lines.splitlines()]

    def wait_for(self, condition, what):
        return self.daemons.wait_for(condition, what)

    def close(self):
        self.daemons.close()
