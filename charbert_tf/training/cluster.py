"""Finds the other machines of a run, from TF_CONFIG or from Slurm, and joins them."""

import json
import logging
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import tensorflow as tf

from charbert_tf.batching.execution import has_gpu
from charbert_tf.errors import InputError
from charbert_tf.settings.training import JOIN_SECONDS

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_WARNINGS = 30
_SECONDS_TO_CONNECT = 5
_FIRST_PORT, _PORTS_PER_JOB, _NUM_PORT_RANGES = 20_000, 16, 700  # below Linux's ephemeral ports
_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


@dataclass(frozen=True)
class Cluster:
    addresses: tuple[str, ...]  # the chief's first
    index: int  # this process's

    @property
    def is_chief(self) -> bool:
        return self.index == 0

    def join(self, timeout: float = JOIN_SECONDS) -> tf.distribute.Strategy:
        """Waits for the others. No op may have run before."""
        self._wait_for_peers(timeout)
        task = {"type": "worker", "index": self.index}
        os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": self.addresses}, "task": task})
        # gRPC would send the workers' traffic to any https_proxy. Other clients ignore this variable.
        exempt = os.environ.get("no_grpc_proxy") or os.environ.get("no_proxy")  # noqa: SIM112
        hosts = [_host_and_port(address)[0] for address in self.addresses]
        os.environ["no_grpc_proxy"] = ",".join(filter(None, [exempt, *hosts]))  # noqa: SIM112
        # Left to choose, TensorFlow takes a ring over gRPC, through host memory, even between GPUs.
        ways = tf.distribute.experimental.CommunicationImplementation
        options = tf.distribute.experimental.CommunicationOptions(
            implementation=ways.NCCL if has_gpu() else ways.AUTO
        )
        return tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)

    def _wait_for_peers(self, timeout: float) -> None:
        """TensorFlow would wait in silence, and cannot be interrupted.

        We listen on our own port meanwhile. A peer that has gone ahead has TensorFlow's server on its port.
        """
        missing = [address for index, address in enumerate(self.addresses) if index != self.index]
        start = warned_at = time.monotonic()
        with self._listening(), ThreadPoolExecutor(len(missing)) as pool:
            while True:
                causes = zip(missing, pool.map(_why_unreachable, missing), strict=True)
                if not (failed := {address: cause for address, cause in causes if cause}):
                    return
                missing, now = list(failed), time.monotonic()
                which = ", ".join(f"{address} ({cause})" for address, cause in failed.items())
                if now - start >= timeout:
                    raise InputError(
                        f"gave up after {timeout:g} s: cannot reach {which}. Check that every worker has "
                        "started and that no firewall closes its port, or raise --join_timeout"
                    )
                if now - warned_at >= _SECONDS_BETWEEN_WARNINGS:
                    warned_at = now
                    log.warning("cannot reach %s; waiting %.0f s more", which, start + timeout - now)
                time.sleep(0.2)

    def _listening(self) -> socket.socket:
        """On every interface, as TensorFlow's server will."""
        port, both = _host_and_port(self.addresses[self.index])[1], socket.has_dualstack_ipv6()
        family = socket.AF_INET6 if both else socket.AF_INET
        try:
            return socket.create_server(
                ("", port), family=family, backlog=len(self.addresses), dualstack_ipv6=both
            )
        except (OSError, OverflowError) as error:
            raise InputError(f"this worker cannot listen on port {port}: {error}") from None


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def _why_unreachable(address: str) -> str | None:
    try:
        socket.create_connection(_host_and_port(address), _SECONDS_TO_CONNECT).close()
    except OSError as error:
        return error.strerror or str(error)
    return None


def find_cluster() -> Cluster | None:
    """None if this is the only worker."""
    if config := os.environ.get("TF_CONFIG", "").strip().removeprefix("{}"):
        cluster = _from_config(config)
    elif os.environ.get("SLURM_STEP_NUM_TASKS", "1") != "1":
        cluster = _from_slurm()
    else:
        return None
    return cluster if len(cluster.addresses) > 1 else None


def _from_config(text: str) -> Cluster:
    try:
        config = json.loads(text)
        jobs, task = config["cluster"], config["task"]
        addresses = jobs.get("chief", []) + jobs.get("worker", [])
        index = addresses.index(jobs[task["type"]][int(task["index"])])
        is_valid = set(jobs) <= {"chief", "worker"} and len(set(addresses)) == len(addresses)
        if is_valid and all(address.rpartition(":")[2].isdigit() for address in addresses):
            return Cluster(tuple(addresses), index)
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise InputError(f"TF_CONFIG must list distinct workers and name one of them, like {_EXAMPLE}")


def _from_slurm() -> Cluster:
    try:
        port = _FIRST_PORT + int(os.environ["SLURM_JOB_ID"]) % _NUM_PORT_RANGES * _PORTS_PER_JOB
        # It is asked only for the addresses. Its ranks would be wrong for node9 and node10, which it sorts.
        resolver = tf.distribute.cluster_resolver.SlurmClusterResolver(
            port_base=port, gpus_per_node=_PORTS_PER_JOB, gpus_per_task=1, auto_set_gpu=False
        )
        addresses = resolver.cluster_spec().job_tasks("worker")
        own = f"{os.environ['SLURMD_NODENAME']}:{port + int(os.environ['SLURM_LOCALID'])}"
        return Cluster(tuple(addresses), addresses.index(own))
    except (KeyError, RuntimeError, ValueError) as error:
        raise InputError(
            f"Slurm's variables do not describe this job's tasks ({error}); set TF_CONFIG"
        ) from None
