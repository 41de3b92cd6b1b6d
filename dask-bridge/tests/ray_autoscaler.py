"""Ray's real autoscaler, with its provider that starts each node as processes on this machine.

Ray's own AutoscalingCluster does the same, but it ends with `ray stop`, which kills every Ray on the machine.
"""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

import psutil
from engines import isolate
from support import wait_for

ADDRESS = "127.0.0.1:6379"
STORE_BYTES = 100 << 20


@contextlib.contextmanager
def autoscaling_ray(version, node, most):
    """Connect to a head without CPUs, which starts up to `most` nodes with the resources in `node`."""
    import ray
    from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID

    isolate()
    variables = {
        "RAY_FAKE_CLUSTER": "1",
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        "RAY_enable_autoscaler_v2": str(version - 1),
        "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID,
    }
    with tempfile.TemporaryDirectory(prefix="ray-") as folder:  # Its sockets need a short path.
        config = Path(folder, "cluster.json")
        config.write_text(json.dumps(_config(FAKE_HEAD_NODE_ID, node, most)))
        command = ["ray", "start", "--head", "--block", "--num-cpus=0", "--include-dashboard=false"]
        command += [f"--autoscaling-config={config}", f"--temp-dir={folder}", f"--object-store-memory={STORE_BYTES}"]
        head = psutil.Popen(
            [*command, "--node-ip-address=127.0.0.1"], env=os.environ | variables, stdout=subprocess.DEVNULL
        )
        try:
            wait_for(Path(folder, "ray_current_cluster").exists, "Ray's head to start")
            ray.init(ADDRESS, _node_ip_address="127.0.0.1")
            yield
        finally:
            ray.shutdown()
            for process in [head, *head.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            head.wait()


def _config(head_id, node, most):
    worker = {"resources": {**node, "object_store_memory": STORE_BYTES}, "min_workers": 0, "max_workers": most}
    return {
        "cluster_name": "test",
        "max_workers": most,
        "idle_timeout_minutes": 0.2,
        "upscaling_speed": 1.0,
        "provider": {
            "type": "external",  # As "fake_multinode" it needs a file of defaults, which conda-forge leaves out.
            "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
            "gcs_address": ADDRESS,
            "head_node_id": head_id,
            "launch_multiple": True,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": {**worker, "node_config": {}},
        },
        "auth": {},
        "docker": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        "initialization_commands": [],
        "setup_commands": [],
        "head_setup_commands": [],
        "worker_setup_commands": [],
        "head_start_ray_commands": [],
        "worker_start_ray_commands": [],
    }
