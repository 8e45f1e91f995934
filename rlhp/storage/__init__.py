"""Everything in a run folder. `docs/run-folder.md` describes the formats."""
