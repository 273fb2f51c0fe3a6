"""Time per case and peak memory as a run grows: `python -m perf.scaling`.

A real model goes from 20 to 200 generated cases, and a scripted server from 200 to 2,000. Each run has a process of
its own. The longer run starts with the shorter one's cases.
"""

import json
import subprocess
import sys
import tempfile
import time

import psutil

from perf.scripted import start_server


def measure(arguments: str, cases: int) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as results:
        line = f"run {arguments} -t multiverse-math --split generated --limit {cases} --max-steps 4 --json --results"
        command = [sys.executable, "-m", "toolboard", *line.split(), results]
        process, peak = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL), 0
        while process.poll() is None:
            peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.2)
        report = json.loads(process.communicate()[0])
    return report["seconds"] / cases, report["peak_memory"] or peak


def main() -> None:
    entrants = {"-m smollm2-135m --precision fp32": (20, 200), f"-m scripted --endpoint {start_server()}": (200, 2000)}
    for arguments, sizes in entrants.items():
        short, long = (measure(arguments, cases) for cases in sizes)
        print(
            f"{arguments.split()[1]}, {sizes[0]} to {sizes[1]} cases: {short[0]:.3f} to {long[0]:.3f} s a case "
            f"({long[0] / short[0]:.2f} ×), "
            f"{short[1] / 1e6:.0f} to {long[1] / 1e6:.0f} MB ({long[1] / short[1]:.2f} ×)",
            flush=True,
        )


if __name__ == "__main__":
    main()
