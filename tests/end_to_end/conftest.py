import socket
import tempfile

import pytest


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """A real head on loopback, a function that adds a node, and the client's address. The head has no cores."""
    from ray.cluster_utils import Cluster

    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Ray's switch for staying on loopback
    monkeypatch.setenv("GRPC_ENABLE_FORK_SUPPORT", "0")  # with it, the client server can crash as it starts a child
    monkeypatch.setenv("RAY_TMPDIR", tempfile.gettempdir())  # a socket's path must be short
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # where nodes keep the runs under way
    options = {"node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20, "include_dashboard": False}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "ray_client_server_port": port, **options})
    try:
        yield cluster, lambda: cluster.add_node(num_cpus=1, **options), f"ray://127.0.0.1:{port}"
    finally:
        cluster.shutdown()
