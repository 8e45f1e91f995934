import codecs
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhp.config.settings import Settings
from rlhp.core.errors import UsageError
from rlhp.runs.setup.settings import validate
from rlhp.storage import settings_file

CLEAN = 'n_prefs = 1000000\ninstructions = "Très bien"\nload_prefs_dir = "/my runs/été"\nbatchnorm = true\n'


def load(folder, data):
    path = Path(folder, "mes réglages.toml")
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return validate(settings_file.read(path))


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("_", "-"),
        CLEAN.replace("= ", "=\xa0"),
        CLEAN.replace("1000000", "1e6"),
        CLEAN.replace("1000000", '"1e6"'),
        CLEAN.replace("\n", "  # why\n\n\t").rstrip(),
    ],
)
def test_files_read_the_same_however_they_were_saved(tmp_path, saved):
    expected = Settings().with_flat(
        n_prefs=10**6, instructions="Très bien", load_prefs_dir="/my runs/été", batchnorm=True
    )
    assert load(tmp_path, saved) == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("algo = ppo", "straight quotes"),
        ('instructions = "open', "straight quotes"),
        ('log_dir = "C:\\Users\\me"', "single quotes"),
        ("n_pref = 3", "Did you mean n_prefs"),
        ("n_prefs = 2.5", "integer"),
        ("n_prefs = true", "switches only"),
        ("gamma = 1.5", "less than 1"),
        ("lr = nan", "finite"),
        ("n-envs = 2", "set twice"),
        ("[policy]", "not in a table"),
    ],
)
def test_a_broken_file_is_reported_with_its_line(tmp_path, line, cause):
    with pytest.raises(UsageError, match=rf"mes réglages.toml, line 3: .*{cause}"):
        load(tmp_path, f"# settings\r\nn_envs = 4\r\n{line}\r\n")


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**62), 2**62)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@given(
    st.builds(
        Settings().with_flat,
        env=st.text(min_size=1),
        env_kwargs=st.dictionaries(st.text(), json_values, max_size=3),
        instructions=st.text(max_size=200),
        seed=st.integers(0, 2**31 - 1),
        lr=st.floats(0, 1, exclude_min=True),
        million_timesteps=st.floats(1e-6, 1e6),
        n_initial_prefs=st.none() | st.integers(0, 10**7),
        teacher=st.sampled_from([None, "oracle", "mistake"]),
        lockstep=st.booleans(),
        load_prefs_dir=st.none() | st.text().map(lambda name: f"/{name}"),
    )
)
def test_settings_survive_the_round_trip(settings):
    with tempfile.TemporaryDirectory() as folder:
        settings_file.write(Path(folder, "config.toml"), settings)
        assert validate(settings_file.read(Path(folder, "config.toml"))) == settings
