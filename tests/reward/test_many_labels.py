"""Every label counts, however many there are."""

import pytest


@pytest.mark.slow
def test_a_large_import_does_not_push_out_the_runs_own_labels(rig):
    run = rig(segment_length=10)
    run.label(40, labeller="own")
    run.label(3100, labeller="imported")
    run.tell()
    assert run.logged("labels") == [3140] and set(run.component.training.verdict.models) == {"own", "imported"}
    assert run.correlations().min() > 0.99
