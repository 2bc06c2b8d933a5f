"""Run as a script: time a command, and print its status, times and peak memory as JSON.

Linux counts a parent's memory into its child's peak, so the command's parent has to be this small.
"""

import json
import signal
import subprocess
import sys
import time


def _usage() -> dict[str, float]:
    if sys.platform == "win32":
        return {}
    import resource

    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    unit = 1 if sys.platform == "darwin" else 1024
    return {"cpu_s": used.ru_utime + used.ru_stime, "peak_mb": used.ru_maxrss * unit / 1e6}


def main(timeout_s: str, *command: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    started = time.perf_counter()
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    try:
        status = process.wait(float(timeout_s))
    except subprocess.TimeoutExpired:
        status = None
    finally:
        wall_s = time.perf_counter() - started
        process.kill()
        process.wait()
    print(json.dumps({"status": status, "wall_s": wall_s, **_usage()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
