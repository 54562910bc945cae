"""Finds the other machines of a run, from TF_CONFIG or from Slurm."""

import json
import os
from dataclasses import dataclass

import tensorflow as tf

from charbert_tf.errors import InputError

_FIRST_PORT, _PORTS_PER_JOB, _NUM_PORT_RANGES = 20_000, 16, 700  # below Linux's ephemeral ports
_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


@dataclass(frozen=True)
class Cluster:
    addresses: tuple[str, ...]  # the chief's first
    index: int  # this process's

    @property
    def is_chief(self) -> bool:
        return self.index == 0

    def join(self) -> tf.distribute.Strategy:
        """Waits for the others. No op may have run before."""
        task = {"type": "worker", "index": self.index}
        os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": self.addresses}, "task": task})
        return tf.distribute.MultiWorkerMirroredStrategy()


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
