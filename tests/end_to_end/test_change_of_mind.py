import rlhp
from tests.support.runs import here, labels, summary
from tests.support.toys import GLIDE


def test_opposite_instructions_turn_a_settled_agent_round(tmp_path):
    sizes = {"n_prefs": 60, "n_rounds": 8, "million_timesteps": 0.02, "lockstep": True, "video": False}
    first = rlhp.train(GLIDE, teacher="inverted", algo="ppo", log_dir=tmp_path, **sizes)
    assert first.summary["true_return"] < -25

    said = here("resume", tmp_path, "--teacher", "oracle", "--instructions", "To the right.", "--n_prefs", 100)
    assert summary(tmp_path)["true_return"] > 25
    assert "are set aside" in said and "look random" not in said and "is ignored" not in said
    assert len(labels(tmp_path)) == 100
