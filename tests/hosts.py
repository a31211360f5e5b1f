"""Machines for the tests: network namespaces that reach only each other, and a real SLURM on two of them."""

import contextlib
import os
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil

from support import wait_for


@dataclass
class Host:
    address: str
    pid: int

    @property
    def prefix(self):
        """Put before a command, it runs it there, in the folder that has this one's name."""
        enter = ["nsenter", "--target", str(self.pid), "--net", "--mount"]
        return [*enter, "env", "--chdir", os.getcwd()]

    def run(self, *command, **options):
        return subprocess.check_output([*self.prefix, *map(str, command)], text=True, **options)

    @contextlib.contextmanager
    def daemon(self, folder, *command):
        prefix = [*self.prefix[:-1], folder, f"SLURM_CONF={folder}/slurm.conf"]
        with (
            Path(folder, f"{command[0]}.log").open("w") as log,
            subprocess.Popen([*prefix, *command], stdout=log, stderr=log) as child,
        ):
            try:
                yield child
            finally:
                child.kill()

    def forget(self, folder):
        """From now on this host has an empty folder of its own under that name."""
        self.run("mount", "-t", "tmpfs", "tmpfs", folder)

    def processes(self):
        own, found = os.readlink(f"/proc/{self.pid}/ns/net"), []
        assert own != os.readlink("/proc/self/ns/net")
        for process in psutil.process_iter():
            with contextlib.suppress(OSError):
                found += [process] * (os.readlink(f"/proc/{process.pid}/ns/net") == own)
        return found


@contextlib.contextmanager
def _host(address):
    command = ["unshare", "--net", "--mount", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline(), "no namespace could be made"
        host = Host(address, holder.pid)
        try:
            yield host
        finally:
            for process in host.processes():
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


@contextlib.contextmanager
def pair():
    """A login node and a compute node. On each, the cable between them is called `wire`."""
    with _host("192.0.2.1") as login, _host("192.0.2.2") as node:
        login.run(*f"ip link add wire type veth peer name wire netns {node.pid}".split())
        for host in (login, node):
            host.run("ip", "address", "add", f"{host.address}/24", "dev", "wire")
            for device in ("lo", "wire"):
                host.run("ip", "link", "set", device, "up")
        yield login, node


@contextlib.contextmanager
def slurm(login, node):
    """Gives the folder with its `slurm.conf`, and with `ended`, which lists the jobs that have ended."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as daemons:
        settings = {
            "ClusterName": "tests",
            "SlurmctldHost": f"{socket.gethostname().split('.')[0]}({login.address})",
            "SlurmUser": "root",
            "AuthInfo": f"socket={folder}/munge",
            "StateSaveLocation": folder,
            "SlurmdSpoolDir": f"{folder}/spool",
            "SlurmctldPidFile": f"{folder}/controller.pid",
            "SlurmdPidFile": f"{folder}/node.pid",
            "JobCompType": "jobcomp/filetxt",
            "JobCompLoc": f"{folder}/ended",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "SchedulerParameters": "batch_sched_delay=0",
            "ScronParameters": "enable",
            "SlurmdParameters": "config_overrides",
            "NodeName": f"node NodeAddr={node.address} CPUs=2 RealMemory=16000",
            "PartitionName": "batch Nodes=node Default=YES",
        }
        Path(folder, "slurm.conf").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        login.run("mungekey", "--keyfile", f"{folder}/key")
        files = {"key-file": "key", "socket": "munge", "pid-file": "munge.pid", "seed-file": "seed"}
        paths = [f"--{option}={folder}/{name}" for option, name in files.items()]
        daemons.enter_context(login.daemon(folder, "munged", "--foreground", "--force", *paths))
        wait_for(Path(folder, "munge").exists)
        daemons.enter_context(login.daemon(folder, "slurmctld", "-D"))
        daemons.enter_context(node.daemon(folder, "slurmd", "-D", "-N", "node"))
        wait_for(
            lambda: "idle" in login.run("sh", "-c", f"SLURM_CONF={folder}/slurm.conf sinfo || true"),
            pause=0.5,
        )
        yield Path(folder)
