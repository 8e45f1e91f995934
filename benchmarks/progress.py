"""Whether the curve of progress follows the true return, and what the page claims.

python -m benchmarks.progress OUT
"""

import sys
from pathlib import Path

from scipy.stats import spearmanr

from benchmarks.common import finished_runs
from rlhp.storage.run_folder import RunFolder

if __name__ == "__main__":
    for name, folder, result in finished_runs("progress.toml", Path(sys.argv[1]).absolute()):
        stages = RunFolder(folder).stages
        found = stages.scores()
        gains, returns = zip(*((one.gain, stages.true_return(one.steps)) for one in found.stages), strict=True)
        print(f"{name}: returns {result['true_return']:.1f}, ρ {spearmanr(gains, returns)[0]:.2f}, {found.trend}")
