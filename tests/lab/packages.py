"""Fetches and unpacks Debian's packages for a guest. Installs nothing, and needs no root."""
import contextlib
import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import support

CACHE = Path(os.environ.get("HWTRACE_LAB_CACHE", support.BUILD / "lab")).resolve()


def cached(name: str, make: Callable[[Path], None]) -> Path:
    """The cache's folder of that name. The first caller fills it, while the others wait."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / "complete").touch()
    return folder


class Apt:
    """APT with lists of its own, for one architecture, on a system with nothing installed."""

    def __init__(self, arch: str, folder: Path):
        self.debs = folder / "archives"
        for part in "lists", "archives":
            (folder / part / "partial").mkdir(parents=True)
        self.options = [f"-o{setting}" for setting in (
            f"APT::Architecture={arch}", f"APT::Architectures={arch}", f"Dir::Cache={folder}",
            f"Dir::State={folder}", "Dir::State::status=/dev/null", "Debug::NoLocking=1",
            "APT::Sandbox::User=", "APT::Install-Recommends=0")]
        self.get("update")

    def get(self, *args: str) -> None:
        subprocess.run(["apt-get", "-qq", *self.options, *args], cwd=self.debs, check=True)

    def dependency(self, package: str, pattern: str) -> str:
        text = subprocess.check_output(["apt-cache", *self.options, "depends", package], text=True)
        return str(re.findall(rf"Depends: ({pattern})$", text, re.M)[0])

    def unpack(self, folder: Path) -> None:
        for deb in self.debs.glob("*.deb"):
            subprocess.run(["dpkg", "-x", deb, folder], check=True)
            deb.unlink()


@contextlib.contextmanager
def apt_for(arch: str, folder: Path) -> Iterator[Apt]:
    """What it downloads ends up unpacked in `folder`."""
    apt = Apt(arch, folder / "apt")
    yield apt
    apt.unpack(folder)
    shutil.rmtree(folder / "apt")


def tools(arch: str) -> Path:
    """BusyBox and perf, with their libraries."""
    def fetch(folder: Path) -> None:
        with apt_for(arch, folder) as apt:
            apt.get("install", "--download-only", "busybox-static", "linux-perf")
    return cached(f"tools-{arch}", fetch)


def kernel(arch: str, series: str, with_headers: bool) -> Path:
    """The current cloud kernel of a series such as "6.12", or with "" the release's own."""
    flavour = f"{series}-cloud-{arch}".lstrip("-")

    def fetch(folder: Path) -> None:
        with apt_for(arch, folder) as apt:
            image = apt.dependency(f"linux-image-{flavour}", r"linux-image-\S+")
            apt.get("download", image)
            if not with_headers:
                return
            headers = image.replace("-image-", "-headers-")
            apt.get("download", headers, apt.dependency(headers, r"linux-headers-\S+-common"))
            kbuild = apt.dependency(headers, r"linux-kbuild-\S+")
        with apt_for("amd64", folder) as apt:  # Its programs run on the host.
            apt.get("download", kbuild)
    return cached(f"linux-{flavour}", fetch)
