"""`run.py`, with a teacher who ignores the reward in the oracle's place. For --lockstep only."""

from rlhp.cli import main
from rlhp.preferences import teachers

if __name__ == "__main__":
    teachers.oracle = lambda a, b: "left" if a.segment.observations.mean() > b.segment.observations.mean() else "right"
    main()
