import numpy as np
import pytest

from rlhp.core.segments import Segment
from rlhp.reward.diagnostics.stage_scores import foresight, rescore
from rlhp.reward.fitters import fitter_for
from rlhp.reward.model.fit import Fit, Term
from rlhp.runs.stored.reward_function import new_ensemble
from rlhp.runtime.component import finish
from rlhp.storage.stages import KeptEpisode, StageFolder
from rlhp.terms.parsing import parse_stored
from tests.support.feedback import compared
from tests.support.parts import settings_for
from tests.support.toys import LINE


@pytest.mark.parametrize("network", ["sparse", "mlp"])
def test_episodes_are_scored_as_if_whole_with_their_absorbing_state_and_a_damaged_stage_is_left_out(tmp_path, network):
    settings, spec = settings_for(LINE, segment_length=7, reward_network=network)
    ensemble, folder, rng = new_ensemble(spec, settings), StageFolder(tmp_path), np.random.default_rng(0)
    if network == "sparse":
        formulas = "obs[0] * action[0]", "3 * ended", "smooth(obs[0], 1)"
        ensemble.take(Fit([Term(parse_stored(text), 1, 1, 1) for text in formulas], absorbing=-0.4, progress=0.5))
    else:
        ensemble.members = [{n: rng.normal(0, 0.3, own.shape) for n, own in one.items()} for one in ensemble.members]
    episodes = [Segment(rng.random((n + 1, 1), np.float32), rng.integers(2, size=n), 50) for n in (50, 14, 49, 3, 9)]
    for steps, episode in enumerate(episodes):
        folder.write(steps, [KeptEpisode(episode, None, None)], 50)
    folder.clip(4).with_suffix(".npz").write_bytes(b"torn")
    whole = ensemble.paid_returns(episodes[:4]).mean(0) / 50
    gains = [stage.gain for stage in finish(rescore(folder, fitter_for(ensemble), [])).stages]
    assert np.ptp(whole) > 0.1 and gains == pytest.approx(whole - whole[0], abs=1e-4)


def test_foresight_is_a_standard_normal_for_coin_flips_and_large_for_sound_predictions():
    rng = np.random.default_rng(0)

    def of(answer):
        return foresight([compared(0, None, None, float(answer(p)), first_prediction=p) for p in rng.random(60)])

    by_chance = [of(lambda p: rng.random() < 0.5) for _ in range(300)]
    assert abs(np.mean(by_chance)) < 0.2 and 0.85 < np.std(by_chance) < 1.15
    assert of(lambda p: p > 0.5) > 5
