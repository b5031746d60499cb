"""A real Slurm on loopback: two nodes, each with two mock GPUs. It needs root."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

NODES = "n1", "n2"


def get_skip_reason():
    missing = [
        name for name in ("munged", "slurmctld", "slurmd", "sbatch") if not shutil.which(name)
    ]
    if missing:
        return f"{missing[0]} is not installed; make deps test-all installs it"
    return "Slurm's daemons need root" if os.geteuid() else None


def find_free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def wait_until(condition, description, timeout_seconds=60):
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {timeout_seconds} s waiting for {description}")
        time.sleep(0.05)
    return value


class Cluster:
    def __init__(self, **settings):
        self.directory = Path(tempfile.mkdtemp())
        self.environment = {
            "SLURM_CONF": str(self.directory / "slurm.conf"),
            "CLUSTER": str(self.directory),
        }
        self.daemons = {}
        self.write_configuration(settings)

    def write_configuration(self, settings):
        directory, host = self.directory, socket.gethostname().partition(".")[0]
        controller, *ports = find_free_ports(1 + len(NODES))
        settings = {
            "ClusterName": "test",
            "SlurmUser": "root",
            "SlurmctldHost": f"{host}(127.0.0.1)",
            "SlurmctldPort": controller,
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "AuthInfo": f"socket={directory}/munge",
            "StateSaveLocation": directory,
            "SlurmdSpoolDir": directory / "%n",
            "SlurmctldPidFile": directory / "controller.pid",
            "SlurmdPidFile": directory / "%n.pid",
            "SlurmdLogFile": directory / "%n.log",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "SlurmdParameters": "config_overrides",
            "GresTypes": "gpu",
            **settings,
        }
        lines = [f"{key}={value}" for key, value in settings.items()]
        for node, port in zip(NODES, ports, strict=True):
            lines.append(f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={port}")
            lines[-1] += " CPUs=2 Gres=gpu:2"
        lines.append("PartitionName=all Nodes=ALL Default=YES State=UP")
        (directory / "slurm.conf").write_text("\n".join(lines) + "\n")
        for number in 0, 1:
            os.mknod(directory / f"gpu{number}", 0o20600, os.makedev(1, 3 + 2 * number))
        (directory / "gres.conf").write_text(f"Name=gpu File={directory}/gpu[0-1]\n")
        (directory / "key").touch(0o600)
        (directory / "key").write_bytes(os.urandom(128))

    def start_daemon(self, name, *command):
        self.daemons[name] = subprocess.Popen(
            command,
            env={**os.environ, **self.environment},
            cwd=self.directory,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def run_client(self, *command):
        environment = {**os.environ, **self.environment}
        return subprocess.run(
            command, env=environment, capture_output=True, text=True
        ).stdout.split()

    def __enter__(self):
        files = {"key-file": "key", "socket": "munge", "pid-file": "munge.pid", "seed-file": "seed"}
        options = [f"--{option}={self.directory / name}" for option, name in files.items()]
        with contextlib.ExitStack() as cleanup_on_failure:
            cleanup_on_failure.push(self)
            self.start_daemon("munge", "munged", "--foreground", "--force", *options)
            wait_until((self.directory / "munge").exists, "munge")
            self.start_daemon("controller", "slurmctld", "-D")
            for node in NODES:
                self.start_daemon(node, "slurmd", "-D", "-N", node)
            wait_until(
                lambda: self.run_client("sinfo", "-h", "-t", "idle", "-o", "%D") == ["2"],
                "the nodes",
            )
            cleanup_on_failure.pop_all()
        return self

    def list_jobs(self, *filters):
        return self.run_client("squeue", "-h", "-r", "-t", "pending,running", "-o", "%i", *filters)

    def kill_processes(self, *variables):
        """Kills this cluster's processes whose environment has all `variables` (NAME=VALUE)."""
        expected = {os.fsencode(variable) for variable in (f"CLUSTER={self.directory}", *variables)}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if expected <= set((process / "environ").read_bytes().split(b"\0")):
                    os.kill(int(process.name), 9)

    def kill_listener(self, path):
        """Kills the slurmstepd that listens at `path`. Its environment does not identify it."""
        with socket.socket(socket.AF_UNIX) as client, contextlib.suppress(OSError):
            client.connect(str(path))
            peer = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)
            os.kill(peer, 9)

    def stop_node(self, node):
        """Simulates a crash of `node`, and marks it down to avoid the controller's timeout."""
        self.daemons[node].kill()
        self.run_client("scontrol", "update", f"nodename={node}", "state=down", "reason=stopped")
        self.kill_processes(f"SLURMD_NODENAME={node}")

    def __exit__(self, *_):
        if "controller" in self.daemons:
            self.run_client("scancel", "--partition=all")
        self.kill_processes()
        for socket_path in self.directory.glob("n*/*"):
            self.kill_listener(socket_path)
        for daemon in reversed(self.daemons.values()):
            daemon.kill()
            daemon.wait()
        shutil.rmtree(self.directory, ignore_errors=True)
