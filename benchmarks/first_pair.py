"""The seconds from `rlhp train FILE --ui web` to a first pair's clips, for robots' files.

python -m benchmarks.first_pair OUT FILE ...

The clips are kept in OUT, to be looked at.
"""

import argparse
import time
from pathlib import Path

from benchmarks.common import link_of, start
from examples.teach_from_videos import Client


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    for number, file in enumerate(options.files):
        folder, began = options.out / f"{number}-{file.stem}", time.monotonic()
        run = start("train", file, "--ui", "web", "--log_dir", folder)
        try:
            client = Client(link_of(run))
            clips = [client.send("GET", path)[1] for path in next(client.queries("a script"))["clips"]]
            print(f"{file}: {time.monotonic() - began:.1f} s", flush=True)
        finally:
            run.terminate()
            run.communicate()
        for side, clip in zip(("left", "right"), clips, strict=True):
            folder.with_name(f"{folder.name}-{side}.mp4").write_bytes(clip)


if __name__ == "__main__":
    main()
