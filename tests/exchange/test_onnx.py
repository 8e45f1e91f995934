"""Networks with random weights give the same in onnxruntime as in rlhp, for every kind of space and network."""

import itertools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces

from rlhp.config.kinds import ENCODERS
from rlhp.config.learners import LEARNERS
from rlhp.config.reward import REWARD_NETWORKS
from rlhp.config.settings import Settings
from rlhp.core.errors import UsageError
from rlhp.core.spaces import at, nested
from rlhp.core.spec import Traits
from rlhp.envs.masks import in_observations
from rlhp.exchange import onnx_model, saved_model
from rlhp.networks.backends import NUMPY
from rlhp.networks.backends.tensorflow import tf
from rlhp.networks.moments import Moments
from rlhp.policy.learners.interface import make_learner
from rlhp.policy.memory.recall import Recall
from rlhp.policy.memory.remembering import Remembering, as_learned
from rlhp.reward.model.ensemble import forward
from rlhp.reward.model.fit import Fit, Term
from rlhp.runs.stored.reward_function import Payer, new_ensemble
from rlhp.terms.formula import ENDED, MEMORY_SIZES, call, total
from rlhp.terms.parsing import parse_stored
from rlhp.terms.slots import Slots
from tests.support import onnx_runner
from tests.support.formulas import ARITIES, term_reward
from tests.support.layouts import ACTS, ROWS, sample, spec_of

pytestmark = pytest.mark.slow

SAMPLES, GAMMA, NEAR_0 = 10_000, 0.9, Moments(())
SAMPLERS = [("discrete", "a2c"), ("mixed", "ppo"), ("box", "sac")]


# The names of the parts' inputs after `observation`, and the parts' paths, where they are not just joined.
NAMES = {"dict": {"_Arm/x": ("Arm/x",), "_a_b": ("a", "b"), "_a_b_": ("a_b",)}}

# What each sees and does, its learner and its encoder.
POLICIES = [
    ("vector", "box", "a2c", "mlp"),
    ("vector", "mixed", "ppo", "mlp"),
    ("matrix", "matrix", "sac", "mlp"),
    ("integers", "integers", "sac", "mlp"),
    ("unbounded", "unbounded", "ppo", "mlp"),
    ("scalar", "integers", "ppo", "mlp"),
    ("discrete", "multi_discrete", "a2c", "mlp"),
    ("multi_discrete", "multi_binary", "ppo", "mlp"),
    ("multi_binary", "discrete", "ppo", "mlp"),
    ("dict", "box", "sac", "mlp"),
    ("tuple", "discrete", "a2c", "mlp"),
    ("mask", "discrete", "ppo", "mlp"),
    ("mask", "multi_discrete", "ppo", "mlp"),
    ("grey", "unbounded", "ppo", "mlp"),
    ("channels_last", "unbounded", "ppo", "small_cnn"),
    ("channels_first", "unbounded", "a2c", "keypoints"),
    ("colour_frames", "unbounded", "ppo", "pyramid"),
    ("packed", "unbounded", "a2c", "paper_cnn"),
    ("two_pictures", "unbounded", "ppo", "keypoints"),
    ("stack", "unbounded", "a2c", "nature_cnn"),
    ("stack", "discrete", "ppo", "pyramid"),
    ("stack", "unbounded", "ppo", "contrast_cnn"),
]
# What each sees and does, its network and form, and other settings.
REWARDS = [
    ("vector", "box", "sparse", "step", {}),
    ("matrix", "matrix", "sparse", "step", {"reward_std": 0.5}),
    ("dict", "mixed", "sparse", "step", {}),
    ("vector", "mixed", "mlp", "transition", {"n_preds": 3}),
    ("integers", "integers", "mlp", "transition", {"batchnorm": True, "dropout": 0.3}),
    ("unbounded", "unbounded", "mlp", "step", {"reward_bounded": True}),
    ("scalar", "box", "mlp", "progress", {}),
    ("discrete", "multi_discrete", "sparse", "step", {}),
    ("multi_discrete", "multi_binary", "mlp", "transition", {}),
    ("multi_binary", "discrete", "sparse", "step", {}),
    ("tuple", "discrete", "mlp", "step", {}),
    ("grey", "mixed", "mlp", "step", {}),
    ("channels_last", "box", "nature_cnn", "transition", {}),
    ("channels_first", "discrete", "distances", "transition", {}),
    ("colour_frames", "multi_binary", "keypoints", "step", {}),
    ("packed", "box", "small_cnn", "transition", {"batchnorm": True}),
    ("two_pictures", "discrete", "pyramid", "progress", {}),
    ("stack", "discrete", "paper_cnn", "step", {"batchnorm": True, "dropout": 0.5}),
    ("stack", "discrete", "pyramid", "transition", {"reward_frames": 2}),
    ("packed", "discrete", "contrast_cnn", "transition", {"n_preds": 1}),
    ("stack", "discrete", "scene", "step", {"reward_frames": 2}),
    ("stack", "discrete", "distances", "progress", {"reward_frames": 1, "n_preds": 2}),
]


class Case(NamedTuple):
    model: bytes
    feed: dict[str, np.ndarray]
    expected: Any


def observations(spec, rng):
    """A picture has a patch of noise on a plain background, which may be black. The last is all black."""
    batch = sample(spec.observations.space, rng)
    if isinstance(batch, np.ndarray) and batch.dtype == np.float64:
        batch[...] = batch.astype(np.float32)  # so that a float32 input gets the very numbers that rlhp does
    for picture in spec.observations.pictures:
        rows = at(batch, picture.path)
        for row, values in enumerate(rows):
            starts = [rng.integers(side - 7) if side > 4 else None for side in values.shape]
            patch = tuple(slice(None) if start is None else slice(start, start + 8) for start in starts)
            noise = values[patch].copy()
            values[...], values[patch] = values.flat[0] if row % 2 else picture.low, noise
        rows[-1] = picture.low
    return batch


def fed(name, space, batch, names=None):
    """The documented inputs for a batch of `space`."""
    parts = {}
    nested(space, lambda path, part: parts.update({path: np.float32 if isinstance(part, spaces.Box) else np.int64}))
    names = names or {"".join(f"_{key}" for key in path): path for path in parts}
    return {name + ending: at(batch, path).astype(parts[path]) for ending, path in names.items()}


def shaken(arrays, rng):
    """Weights that are all in use, and so large that outputs vary."""

    def shake(name, array):
        if name.endswith("/inputs"):
            return rng.permutation(len(array) + 2)[: len(array)]
        if name.startswith(("inputs/", "normaliser/")):
            return array
        if ".change" in name:  # the statistics of whole pictures' changes, in shades
            return rng.uniform(1e6, 2e6, array.shape).astype(array.dtype)
        if name.endswith("moving_variance"):
            return rng.uniform(0.5, 2, array.shape).astype(array.dtype)
        size = (array.size / array.shape[-1]) ** -0.5 if name.endswith("kernel") else 0.1
        return np.asarray(array + rng.normal(0, size, array.shape), array.dtype)

    return {name: shake(name, array) for name, array in arrays.items()}


def fit_moments(moments, spec, batch):
    """With a limit that some numbers reach."""
    moments.observe(spec.observations.encode_batch(batch))
    moments.limit.flat[0] = 0.5


def policy_of(spec, algo, encoder, batch, rng):
    policy = make_learner(spec, Settings().with_flat(algo=algo, policy_network=encoder).learner, rng, 0).policy
    fit_moments(policy.moments, spec, batch)
    policy.load(shaken(policy.arrays(), rng))
    return policy


def side_by_side(space, batch):
    parts = []
    nested(space, lambda path, _: parts.append(np.asarray(at(batch, path))))
    return parts[0] if len(parts) == 1 else np.column_stack(parts)


def acted(policy, batch, masks, rng=None):
    actions = policy.spec.actions
    masks = None if masks is None else np.array([actions.mask(mask) for mask in masks])
    decision = policy.act(policy.spec.observations.encode_batch(batch), rng, masks)
    return side_by_side(actions.space, actions.decode_batch(decision.actions))


def policy_case(sees, acts, algo, encoder):
    spec, rng = spec_of(sees, acts), np.random.default_rng(0)
    batch = observations(spec, rng)
    policy = policy_of(spec, algo, encoder, batch, rng)
    feed = fed("observation", spec.observations.space, batch, NAMES.get(sees))
    return Case(onnx_model.of_policy(policy).data, feed, acted(policy, batch, in_observations(batch, spec.actions)))


def masked_cases():
    spec, rng = replace(spec_of("vector", "multi_discrete"), traits=Traits(masked=True)), np.random.default_rng(0)
    batch, masks = observations(spec, rng), rng.integers(2, size=(ROWS, 5)).astype(np.float32)
    policy = policy_of(spec, "ppo", "mlp", batch, rng)
    model = onnx_model.of_policy(policy).data
    return {
        "mask_given": Case(model, {"observation": batch, "mask": masks}, acted(policy, batch, masks)),
        "mask_left_out": Case(model, {"observation": batch}, acted(policy, batch, None)),
    }


def sampling(acts, algo):
    """A policy; one observation, many times over; noise; and the policy's own samples."""
    spec, rng = spec_of("vector", acts), np.random.default_rng(0)
    batch = observations(spec, rng)
    policy, batch = policy_of(spec, algo, "mlp", batch, rng), batch[:1].repeat(SAMPLES, 0)
    return policy, batch, rng.standard_normal((SAMPLES, spec.action_size), np.float32), acted(policy, batch, None, rng)


def sampling_case(acts, algo):
    policy, batch, noise, expected = sampling(acts, algo)
    return Case(onnx_model.of_policy(policy).data, {"observation": batch, "noise": noise}, expected)


def assert_same_distribution(ours, theirs):
    """By the Kolmogorov-Smirnov distance of each entry, which chance keeps under 0.03."""
    for a, b in zip(ours.reshape(SAMPLES, -1).T, theirs.reshape(SAMPLES, -1).T, strict=True):
        assert b.std() > 0
        points = np.quantile(b, np.linspace(0, 1, 50)) + 1e-4
        assert np.abs((a[:, None] <= points).mean(0) - (b[:, None] <= points).mean(0)).max() < 0.03


def weighed(model, rng):
    """Terms with every operation that needs no memory, on all the signals in turn. Two are not always finite."""
    signals = itertools.cycle([*model.signals.acted, *model.signals.observed[::-1], ENDED])
    formulas = [
        call(op, *(next(signals) - 0.3 for _ in range(arity or 3)))
        for op, arity in ARITIES.items()
        if op not in MEMORY_SIZES
    ]
    formulas += [call("prev", model.signals.observed[0] ** 2), call("max", 1, 2), next(signals) / 0]
    formulas.append(total([call("tanh", next(signals)) * (i - 4.5) for i in range(12)]))  # as a hidden layer is stored
    model.take(Fit([Term(formula, rng.normal(), 0, 0, -3, 4) for formula in formulas], absorbing=-0.7))


def paid(sees, acts, network, form, others):
    """A reward, a batch of steps, and what a stored run with its weights pays for them, with and without ends."""
    spec, rng = spec_of(sees, acts), np.random.default_rng(0)
    settings = Settings().with_flat(reward_network=network, reward_form=form, **{"n_preds": 1, **others})
    before, actions, after = observations(spec, rng), sample(spec.actions.space, rng), observations(spec, rng)
    if not spec.n_actions:
        actions[::5] += 3  # out of bounds
    model = new_ensemble(spec, settings)
    if network == "sparse":
        weighed(model, rng)
        raw = Payer(spec, model, GAMMA)(before, actions, after)[None]
    else:
        fit_moments(model.inputs.moments, spec, before)
        model.load(shaken(model.arrays(), rng))
        states = [model.inputs.moments.prepare(spec.observations.encode_batch(batch)) for batch in (before, after)]
        features = spec.actions.features(spec.actions.encode(actions))
        inputs = model.inputs.of_steps(NUMPY, np.stack(model.inputs.seen(*states), 1), features, None)
        raw = forward(model.network, NUMPY, model.members, inputs)[..., 0]
    model.normaliser = model.normaliser.fitted(raw, np.zeros(model.size), 0.0, ending_gain=3.0)
    steps = before, actions, after, np.arange(ROWS) % 3 == 0
    return model, steps, [Payer(spec, model, GAMMA)(*given) for given in (steps, steps[:3])]


def reward_cases(row):
    sees, (reward, (before, actions, after, ends), expected) = row[0], paid(*row)
    seen, names = reward.spec.observations.space, NAMES.get(sees)
    feed = fed("observation", seen, before, names) | fed("action", reward.spec.actions.space, actions)
    feed, model = feed | fed("next_observation", seen, after, names), onnx_model.of_reward(reward, GAMMA, NEAR_0).data
    ending = Case(model, feed | {"terminated": ends}, expected[0])
    return {f"{name_of(row)}-ending": ending, name_of(row): Case(model, feed, expected[1])}


def name_of(row):
    return "-".join(row[:4])


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """By name, each case and what onnxruntime made of it."""
    folder = tmp_path_factory.mktemp("models")
    cases = {name_of(row): policy_case(*row) for row in POLICIES} | masked_cases()
    cases |= {name: case for row in REWARDS for name, case in reward_cases(row).items()}
    cases |= {name_of(row): sampling_case(*row) for row in SAMPLERS}
    for name, case in cases.items():
        onnx_runner.add(folder, name, case.model, case.feed)
    return {name: (cases[name], results) for name, results in onnx_runner.run_all(folder).items()}


def assert_agrees(case, results, dtype):
    assert "error" not in results, results["error"]
    assert results["inputs"].tolist() == [name for name in case.feed if name not in ("mask", "terminated")]
    assert (results["whole"].dtype, results["whole"].shape) == (dtype, case.expected.shape)
    assert case.expected.std(0).max() > 0.03
    np.testing.assert_allclose(results["whole"], case.expected, rtol=0, atol=1e-4)
    np.testing.assert_allclose(results["first"], case.expected[:1], rtol=0, atol=1e-4)
    assert results["none"].shape == case.expected[:0].shape


@pytest.mark.parametrize("row", POLICIES, ids=name_of)
def test_a_policy_acts_the_same(ran, row):
    dtype = {spaces.Box: np.float32, spaces.Dict: np.float64}.get(type(ACTS[row[1]]), np.int64)
    assert_agrees(*ran[name_of(row)], dtype)


def test_each_part_of_an_action_has_an_output(ran):
    outputs = ran["vector-mixed-ppo-mlp"][1]["outputs"].tolist()
    assert outputs == ["actions_arm_0", "actions_arm_1", "actions_lamps", "actions_turns"]


@pytest.mark.parametrize("row", SAMPLERS, ids=name_of)
def test_a_policy_samples_as_it_does_in_rlhp(ran, row):
    case, results = ran[name_of(row)]
    assert "error" not in results, results["error"]
    assert_same_distribution(results["whole"], case.expected)


@pytest.mark.parametrize("row", SAMPLERS[1:], ids=name_of)
def test_a_saved_model_samples_as_the_policy_does_and_else_takes_the_likeliest(tmp_path, row):
    policy, batch, noise, expected = sampling(*row)
    saved_model.export(policy, tmp_path)
    model, space = tf.saved_model.load(tmp_path), policy.spec.actions.space
    sampled = side_by_side(space, model(batch, noise=noise))
    assert_same_distribution(sampled, expected)
    served = model.signatures["sampled"](observation=batch, noise=noise)
    np.testing.assert_array_equal(np.column_stack([served[name] for name in sorted(served)]), sampled)
    np.testing.assert_allclose(side_by_side(space, model(batch[:2])), acted(policy, batch[:2], None), atol=1e-4)


@pytest.mark.parametrize("row", REWARDS, ids=name_of)
def test_a_reward_pays_the_same(ran, row):
    assert_agrees(*ran[name_of(row)], np.float32)


@pytest.mark.parametrize("row", REWARDS, ids=name_of)
def test_a_reward_pays_the_same_for_endings(ran, row):
    case, results = ran[f"{name_of(row)}-ending"]
    assert_agrees(case, results, np.float32)
    hides_ends = row[0] == "stack"
    assert np.allclose(case.expected, ran[name_of(row)][0].expected) == hides_ends


def test_a_mask_may_be_given_or_left_out(ran):
    assert_agrees(*ran["mask_given"], np.int64)
    assert_agrees(*ran["mask_left_out"], np.int64)
    assert (ran["mask_given"][0].expected != ran["mask_left_out"][0].expected).any()


def test_every_kind_is_tried():
    assert {row[2] for row in POLICIES} == LEARNERS.keys()
    assert {row[3] for row in POLICIES} == ENCODERS.keys()
    assert {row[2] for row in REWARDS} == REWARD_NETWORKS.keys()


@pytest.mark.parametrize(
    "row",
    [("tuple", "mixed", "sparse", "step", {}), ("packed", "matrix", "keypoints", "step", {})],
    ids=name_of,
)
def test_a_reward_pays_the_same_as_a_saved_model(tmp_path, row):
    ensemble, steps, expected = paid(*row)
    saved_model.export_reward(ensemble, GAMMA, tmp_path)
    model = tf.saved_model.load(tmp_path)
    np.testing.assert_allclose([model(*steps), model(*steps[:3])], expected, rtol=0, atol=1e-4)
    assert "terminated" in model.signatures["with_endings"].structured_input_signature[1]
    assert list(model.signatures["serving_default"].structured_outputs) == ["rewards"]


def test_a_network_with_no_onnx_form_is_refused():
    ensemble, _, _ = paid("vector", "box", "mlp", "step", {})
    ensemble.network.f = lambda xp, weights, steps, training: tf.math.lgamma(steps.outcomes[:, 0])
    with pytest.raises(UsageError, match=r"Lgamma.*SavedModel"):
        onnx_model.of_reward(ensemble, GAMMA, NEAR_0)


@pytest.mark.parametrize(("sees", "acts", "algo"), [("dict", "mixed", "ppo"), ("vector", "box", "sac")])
def test_a_policy_carries_its_memory_from_call_to_call(sees, acts, algo):
    spec, rng = spec_of(sees, acts), np.random.default_rng(0)
    formulas = "ever(obs[0] > 0.7)", "since(obs[1] > 0.8)", "swing(obs[1], 0.3)", "smooth(prev(action[1]), 0.1)"
    slots = Slots(9).holding([memory for text in formulas for memory in parse_stored(text).memories])
    network = make_learner(as_learned(spec, 9), Settings().with_flat(algo=algo).learner, rng, 0, NUMPY).policy
    network.load(shaken(network.arrays(), rng))
    policy, recall, latest = Remembering(network, spec, slots), Recall(spec, slots), None
    session = onnxruntime.InferenceSession(onnx_model.of_policy(policy).data)
    memory = np.zeros((ROWS, {port.name: port.shape for port in session.get_inputs()}["memory"][1]))
    for _ in range(6):
        seen = spec.observations.encode_batch(batch := observations(spec, rng))
        recall.add(*latest, seen, np.zeros(ROWS, bool), {}) if latest else recall.begin(seen)
        latest = seen, policy.act(recall.inputs(seen), None).actions
        feed = fed("observation", spec.observations.space, batch, NAMES.get(sees)) | {"memory": memory}
        *parts, memory = session.run(None, feed)
        expected = side_by_side(spec.actions.space, spec.actions.decode_batch(latest[1]))
        np.testing.assert_allclose(np.column_stack(parts), expected, atol=1e-4)


def test_a_reward_carries_its_memory_from_call_to_call(tmp_path):
    spec, rng = spec_of("vector", "box"), np.random.default_rng(0)
    formulas = "ever(obs[0] > 3)", "since(obs[1] > 3)", "swing(obs[1], 0.3)", "smooth(prev(action[0]), 0.1) + ended"
    model, seen = term_reward(spec, map(parse_stored, formulas)), sample(spec.observations.space, rng)
    steps = seen[:-1], sample(spec.actions.space, rng)[1:], seen[1:], np.arange(1, ROWS) % 12 == 0
    first = np.roll(steps[3], 1) | (np.arange(1, ROWS) == 1)
    expected = Payer(spec, model, GAMMA)(*steps, first=first)

    saved_model.export_reward(model, GAMMA, tmp_path)
    session = onnxruntime.InferenceSession(onnx_model.of_reward(model, GAMMA, NEAR_0).data)
    names = "observation", "action", "next_observation", "memory", "terminated"
    for pay in tf.saved_model.load(tmp_path), lambda *given: session.run(None, dict(zip(names, given, strict=True))):
        memory = np.zeros((1, 8))
        for t, (*step, end) in enumerate(zip(*(array[:, None] for array in steps), strict=True)):
            rewards, memory = pay(*step, memory * (not first[t]), end)
            assert np.asarray(rewards) == pytest.approx(expected[t], abs=1e-4)


def test_a_reward_that_reads_info_is_pointed_to_the_python_file():
    model = term_reward(spec_of("vector", "box"), [parse_stored("obs[0] * info.load")])
    with pytest.raises(UsageError, match=r"reads info\.load.*ends in \.py"):
        onnx_model.of_reward(model, GAMMA, NEAR_0)
