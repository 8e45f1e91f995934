import shutil
import signal

from examples.teach_from_videos import Client
from tests.support.runs import TRAIN, assert_no_doubled_step, here, labels, metrics, summary
from tests.support.toys import LEAN, LINE, SHORT


def test_a_finished_run_moved_and_given_more_labels_gets_better(tmp_path):
    """Its only label is a wrong one, so the first result is poor. It is short, so the policy still explores."""
    first, moved = tmp_path / "first", tmp_path / "else where" / "é"
    wrongly = ["--teacher", "inverted", "--n_prefs", 1, "--n_rounds", 4, "--million_timesteps", 0.0024]
    here(TRAIN, LINE, *SHORT, *LEAN, *wrongly, "--log_dir", first)
    before = summary(first)
    assert "is finished" in here("resume", first)
    assert "1 labels already" in here("resume", first, "--n_prefs", 0, status=2)

    shutil.move(first, moved)
    config = moved / "config.toml"
    config.write_text(config.read_text().replace('"inverted"', '"oracle"'))
    here("resume", moved, "--n_prefs", 20)
    assert (summary(moved)["labels"], summary(moved)["steps"]) == (20, 2 * before["steps"])
    here("resume", moved, "--n_prefs", 40, "--million_timesteps", 0.024)
    after = summary(moved)
    assert (after["labels"], after["steps"]) == (40, 24_000)
    assert after["true_return"] > 20 > 0 > before["true_return"]
    assert after["seconds"] > before["seconds"]
    assert_no_doubled_step(moved)
    assert dict(metrics(moved)["policy/learning_rate"])[before["steps"] + 800] > 1e-4


def test_an_answer_sent_again_after_a_crash_is_stored_once_on_its_pair(start, tmp_path):
    run = start(TRAIN, LINE, "--test_mode", "--log_dir", tmp_path)
    client = Client(run.link)
    answered = next(client.queries("a"))
    label_id = client.answer(answered["id"], "left", "a")
    shown = next(client.queries("a"))
    run.kill()

    resumed = start("resume", tmp_path)
    assert resumed.link == run.link
    assert client.answer(answered["id"], "left", "a") == label_id
    assert client.answer(shown["id"], "right", "a") == client.answer(shown["id"], "right", "a")
    for label, query in zip(labels(tmp_path), (answered, shown), strict=True):
        assert (query["left"], query["right"]) == (f"/clips/{label.left}.mp4", f"/clips/{label.right}.mp4")
    for query in client.queries("a"):
        last = client.answer(query["id"], "equal", "a")
    resumed.kill()

    resumed = start("resume", tmp_path)  # it wants no more labels, and still answers
    assert client.answer(query["id"], "equal", "a") == last
    resumed.until(lambda: b'"finished"' in client.send("GET", "/api/status")[1], "the result")
    assert client.send("DELETE", f"/api/labels/{last}")[0] == 200  # too late for training, which must not wait for it
    resumed.ends()
    assert summary(tmp_path)["labels"] == 11


def test_gathering_and_pretraining_resume_too(start, tmp_path):
    gathered, pretrained = tmp_path / "gathered", tmp_path / "pretrained"
    here("gather_initial_prefs", LINE, "--synthetic_prefs", "--n_initial_prefs", 5, "--lockstep", "--log_dir", gathered)
    here("resume", gathered, "--n_prefs", 16)
    assert summary(gathered)["labels"] == 16

    options = [
        "--load_prefs_dir",
        gathered,
        "--reward_network",
        "mlp",
        "--n_initial_epochs",
        1000,
        "--log_dir",
        pretrained,
    ]
    run = start("pretrain_reward_predictor", LINE, *options)
    run.until(lambda: metrics(pretrained), "some training")
    run.process.send_signal(signal.SIGINT)
    run.ends(130)
    shutil.rmtree(gathered)
    here("resume", pretrained)
    assert metrics(pretrained)["reward/loss"][-1][0] == 1000
    assert_no_doubled_step(pretrained)
