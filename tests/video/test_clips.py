from contextlib import closing

import numpy as np
import pytest

from rlhp.core.errors import RunError
from rlhp.envs.frames import shrink
from rlhp.envs.make import capture_for_clips
from rlhp.video import mp4
from rlhp.video.clips import Clips
from rlhp.video.renderer import Renderer
from tests.support.parts import record, spec_of
from tests.support.toys import LINE


def clips(spec, recordings):
    with closing(Renderer(spec)) as renderer:
        return [mp4.decode(renderer.submit(r.footage, r.segment).result()) for r in recordings]


@pytest.mark.parametrize("env_id", ["MovingDotNoFrameskip-v0", "PongNoFrameskip-v4"])
def test_a_clips_frames_are_its_segments_steps(env_id):
    spec = spec_of(env_id)
    recordings = record(spec, 12, 25, capture=capture_for_clips(spec))[-2:]  # from the middle of their episodes
    for recording, clip in zip(recordings, clips(spec, recordings), strict=True):
        outcomes = recording.segment.observations[4:].astype(int)
        shown = shrink(clip).astype(int)
        assert len(shown) == 25
        if spec.family == "atari":
            outcomes, shown = outcomes[:, 9:], shown[:, 9:]
        error = np.abs(shown - outcomes).max((1, 2))
        off_by_one = np.abs(shown[1:] - outcomes[:-1]).max((1, 2))
        assert error.max() < 30 < np.median(off_by_one)


def test_a_replayed_clip_shows_the_state_in_colour():
    spec = spec_of(LINE)
    recordings = record(spec, 12, 10)[-2:]
    for recording, clip in zip(recordings, clips(spec, recordings), strict=True):
        bar = (clip[:, 7, :101, 0] > 150).sum(1)
        np.testing.assert_allclose(bar, 51 + 50 * recording.segment.observations[1:, 0], atol=1.6)
        assert clip[0, 7, 0, 0] > 200 > 50 > clip[0, 7, 0, 2]


def test_the_absorbing_state_is_the_last_frame_dimmed():
    spec = spec_of("CartPole-v1")
    (recording,) = record(spec, 1, 100)
    frames, steps = list(Clips(spec).stacked(recording.footage, recording.segment)), recording.segment.steps
    assert len(frames) == 100
    assert frames[steps - 1].max() == 255
    assert all(np.array_equal(frame, (frames[steps - 1] * 0.4).astype(np.uint8)) for frame in frames[steps:])


def test_a_replay_that_differs_is_refused_not_shown():
    spec = spec_of(LINE, {"repeatable": False})
    with pytest.raises(RunError, match="did not repeat an episode"):
        clips(spec, record(spec, 1, 10))


def test_a_tiny_picture_keeps_its_colours():
    frame = np.full((2, 9, 3), (0, 200, 0), np.uint8)
    frame[:, 4] = (255, 0, 0)
    (shown,) = mp4.decode(mp4.encode([frame], 20))
    zoom = len(shown) // 2
    np.testing.assert_allclose(shown[zoom // 2 :: zoom, zoom // 2 :: zoom], frame, atol=6)


def test_a_clip_that_ffmpeg_did_not_finish_is_no_clip(tmp_path, monkeypatch):
    whole, failing = mp4.encode([np.zeros((8, 8, 3), np.uint8)] * 5, 20), tmp_path / "ffmpeg"
    with pytest.raises(RunError, match="damaged"):
        mp4.decode(whole[:300])
    failing.write_text('#!/bin/sh\nfor last; do :; done\necho half > "$last"\necho "No space left" >&2\nexit 1')
    failing.chmod(0o755)
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", str(failing))
    with pytest.raises(RunError, match="No space left"):
        mp4.encode([np.zeros((200, 200, 3), np.uint8)] * 5, 20)
