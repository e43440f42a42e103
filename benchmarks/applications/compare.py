#!/usr/bin/env python3
"""Times applications that others wrote on Sluice, beside other OpenCL drivers.

On the CPU the peers are those of `--peer`, and on a GPU the peer is NVIDIA's own driver. It installs
the applications under `target/applications`, and with `apt-get`, unless told `--installed`.
"""

import argparse
import os
import re
import site
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

import install
from one import APPLICATIONS

HERE = Path(__file__).resolve().parent
LIMIT_SECONDS = 600
NVIDIA_LIBRARY = "libnvidia-opencl.so.1"
# Seconds, by the name of the case.
Times = dict[str, float]


def peer_command(prefix: Path) -> list[str]:
    """Return what to put before a command, to run it on the driver in this conda environment."""
    # The driver needs a newer C++ library than the one that applications load from Debian.
    library, vendors = prefix / "lib/libstdc++.so.6", prefix / "etc/OpenCL/vendors"
    return ["env", "-u", "OCL_ICD_FILENAMES", f"OCL_ICD_VENDORS={vendors}", f"LD_PRELOAD={library}"]


def nvidia_command() -> list[str]:
    """Return what to put before a command, to show it NVIDIA's driver and no other."""
    vendors = install.HOME / "nvidia"
    vendors.mkdir(parents=True, exist_ok=True)
    (vendors / "nvidia.icd").write_text(f"{NVIDIA_LIBRARY}\n")
    # Applications bring loaders of their own, and some read only one of these.
    return ["env", f"OCL_ICD_FILENAMES={NVIDIA_LIBRARY}", f"OCL_ICD_VENDORS={vendors}"]


def choose_drivers(arguments: argparse.Namespace) -> dict[str, list[str]]:
    """Return, for each driver, a command that runs Python with the wanted device as its first."""
    sluice = [str(arguments.sluice.resolve()), "run"]
    if arguments.device == "gpu":
        drivers = {"sluice": [*sluice, "--device", "gpu", "--"], "nvidia": nvidia_command()}
    else:
        # With `--device cpu` the CPU would pass for a GPU, and get other kernels than on the peers.
        drivers = {"sluice": ["env", "CUDA_VISIBLE_DEVICES=", *sluice, "--"]}
        drivers |= {peer.name: peer_command(peer.resolve()) for peer in arguments.peer}
    python = sys.executable if arguments.installed else str(install.python())
    return {name: [*command, python, "-B"] for name, command in drivers.items()}


def check_device(name: str, driver: list[str], wanted: str) -> None:
    """Say which device the driver gives to applications, and stop if it is of the wrong kind."""
    command = [*driver, str(HERE / "first_device.py")]
    said = subprocess.run(command, text=True, stdout=subprocess.PIPE, check=False).stdout
    kind, _, device = said.strip().partition(" ")
    if kind != wanted:
        sys.exit(f"`{name}` has no {wanted.upper()} as its first device")
    print(f"{name}: {device}")


def time_once(application: str, driver: list[str], device: str) -> Times:
    """Run the application in a process of its own, with a new home and so with empty caches."""
    command = [*driver, str(HERE / "one.py"), application, device]
    env = {name: value for name, value in os.environ.items() if not name.endswith("_CACHE_DIR")}
    env |= {"OPENBLAS_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}
    env["MPLCONFIGDIR"] = str(install.HOME / "matplotlib")
    env["PYTHONUSERBASE"] = site.getuserbase()  # Packages in the real home must still be found.
    with tempfile.TemporaryDirectory() as home:
        env |= dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"], home)
        env["CUDA_CACHE_PATH"] = home
        command = ["timeout", str(LIMIT_SECONDS), *command]
        done = subprocess.run(
            command, cwd=home, env=env, text=True, stdout=subprocess.PIPE, check=False
        )
    lines = re.findall(rf"^({application}\.\S+) (\S+)$", done.stdout, re.MULTILINE)
    return {case: float(seconds) for case, seconds in lines}


def time_rounds(
    application: str, drivers: dict[str, list[str]], device: str, rounds: int
) -> dict[str, Times]:
    """Return each driver's median times, for the cases that it got right in every round."""
    runs: dict[str, list[Times]] = {name: [] for name in drivers}
    for _ in range(rounds):
        for name, driver in drivers.items():
            # PoCL is too slow at building hashcat's kernels to be timed.
            is_skipped = (name, application) == ("pocl", "hashcat")
            runs[name].append({} if is_skipped else time_once(application, driver, device))
    return {
        name: {
            case: median(times[case] for times in its_runs)
            for case in its_runs[0]
            if all(case in times for times in its_runs)
        }
        for name, its_runs in runs.items()
    }


def print_rows(times: dict[str, Times]) -> dict[str, float]:
    """Print a row for each of Sluice's cases, and return their speed-ups over the best peer."""
    speed_ups = {}
    for case, ours in times["sluice"].items():
        cells = [f"{1e3 * it[case]:.3f}" if case in it else "-" for it in times.values()]
        if peers := [it[case] for name, it in times.items() if name != "sluice" and case in it]:
            speed_ups[case] = min(peers) / ours
            cells.append(f"{speed_ups[case]:.2f}×")
        print(f"  {case:26}", *(f"{cell:>10}" for cell in cells), flush=True)
    return speed_ups


def print_means(speed_ups: dict[str, float]) -> None:
    cold = {case: ratio for case, ratio in speed_ups.items() if case.endswith(".cold")}
    warm = {case: ratio for case, ratio in speed_ups.items() if case not in cold}
    for kind, ratios in [("warm", warm), ("cold", cold)]:
        if ratios:
            mean, worst = geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
            print(
                f"  {kind}: {mean:.2f}× the best peer (geometric mean of {len(ratios)});",
                f"worst {ratios[worst]:.2f}×, in `{worst}`",
            )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=sorted(APPLICATIONS), help="by default, all")
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        type=Path,
        help="a conda environment that holds a driver",
    )
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument(
        "--installed",
        action="store_true",
        help="install nothing, and use the packages that this Python and this machine have",
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sluice", type=Path, default=install.HOME.with_name("release") / "sluice")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("`--rounds` must be at least 1")
    if arguments.peer and arguments.device == "gpu":
        parser.error("`--peer` is only for the CPU; on a GPU the peer is NVIDIA's driver")
    for path in [arguments.sluice, *(peer / "etc/OpenCL/vendors" for peer in arguments.peer)]:
        if not path.exists():
            parser.error(f"there is no `{path}`")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    drivers = choose_drivers(arguments)
    for name, driver in drivers.items():
        check_device(name, driver, arguments.device)
    print(f"{'Milliseconds':28}", *(f"{name:>10}" for name in [*drivers, "speed-up"]))
    speed_ups: dict[str, float] = {}
    failed = []
    for application in arguments.only or sorted(APPLICATIONS):
        times = time_rounds(application, drivers, arguments.device, arguments.rounds)
        speed_ups |= print_rows(times)
        # The cold time comes last, and only if every case was right.
        if f"{application}.cold" not in times["sluice"]:
            failed.append(application)
    print_means(speed_ups)
    if failed:
        print("failed on Sluice:", ", ".join(failed), file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
