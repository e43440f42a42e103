"""Fetches the applications, from PyPI and Debian 12, when each is first needed.

An application that runs outside the virtual environment, as under `compare.py --installed`, fetches
nothing and uses what the machine has.
"""

import os
import subprocess
import sys
from pathlib import Path

HOME = Path(__file__).resolve().parents[2] / "target/applications"
VENV = HOME / "venv"
BASE = ["numpy==2.2.6", "scipy==1.15.3", "pyopencl==2026.1.5", "pytools==2026.1.1", "mako==1.4.3"]
IS_IN_VENV = Path(sys.prefix).resolve() == VENV.resolve()


def python() -> Path:
    """Return the interpreter of the virtual environment in which the applications run."""
    apt_get("ocl-icd-opencl-dev")  # Some open `libOpenCL.so`, and pyvkfft is built against it.
    if not VENV.exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    return VENV / "bin/python"


def pip(*wheels: str, **env: str) -> None:
    """Put `BASE` and `wheels` in the virtual environment."""
    if not IS_IN_VENV:
        return
    stamp = VENV / "wheels.txt"
    have = stamp.read_text().split() if stamp.exists() else []
    if missing := [wheel for wheel in [*BASE, *wheels] if wheel not in have]:
        command = [sys.executable, "-m", "pip", "install", "-q", "--prefer-binary", *BASE, *wheels]
        subprocess.run(command, env=os.environ | env, stdout=sys.stderr, check=True)
        stamp.write_text("\n".join(have + missing))


def apt(*packages: str) -> None:
    """Install the Debian packages that an application needs."""
    if IS_IN_VENV:
        apt_get(*packages)


def apt_get(*packages: str) -> None:
    query = ["dpkg-query", "-Wf${db:Status-Status} ", *packages]
    states = subprocess.run(query, capture_output=True, check=False).stdout.split()
    if states != [b"installed"] * len(packages):
        sudo = ["sudo"] if os.geteuid() else []
        get = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        for step in (["update"], ["install", "--no-install-recommends", *packages]):
            subprocess.run([*get, *step], stdout=sys.stderr, check=True)


def unpack(name: str, *packages: str) -> Path:
    """Unpack Debian packages that, if installed, would register a driver for the whole machine."""
    if not IS_IN_VENV:
        return Path("/")
    root = HOME / name
    if not (root / "usr").exists():
        root.mkdir(exist_ok=True)
        subprocess.run(["apt-get", "-qq", "download", *packages], cwd=root, check=True)
        for deb in root.glob("*.deb"):
            subprocess.run(["dpkg", "-x", deb, root], check=True)
    return root
