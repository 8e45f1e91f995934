"""How long `ui` takes to list 200 runs, a quarter of them unfinished, and one damaged.

python -m benchmarks.listing RUN
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

from benchmarks.common import link_of, start

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(200):
            left_out = shutil.ignore_patterns("*_checkpoints", "stages", *["summary.json"] * (number % 4 == 0))
            shutil.copytree(sys.argv[1], Path(scratch, str(number)), ignore=left_out)
        Path(scratch, "7", "run.json").write_text("{")
        server = start("ui", scratch)
        link = link_of(server).replace("/?", "/api/runs?")
        for _ in range(3):
            began = time.monotonic()
            with urlopen(link) as reply:
                print(f"{len(json.load(reply)['runs'])} runs in {time.monotonic() - began:.2f} s")
        server.terminate()
        server.wait()
