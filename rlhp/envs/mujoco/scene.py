"""The signals of a MuJoCo scene: its joints, and its bodies' places, speeds, uprightness and contacts."""

import keyword
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlhp.core.errors import UsageError
from rlhp.core.signals import SCENE, signal_name
from rlhp.envs.mujoco.bodies import BALL, HINGE, SLIDE, at_rest, body_name, start_of, tip_of, travellers
from rlhp.envs.mujoco.physics import Physics

_OF_A_TRAVELLER = (
    *("forward_speed", "leftward_speed", "turn_speed", "roll_speed", "pitch_speed"),
    *("pitch", "roll", "heading_cos", "heading_sin", "origin_ahead", "origin_leftward"),
)
_MOST_TIPS = 12
_RESERVED = "ended", "info", "obs", "action"
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(9, 3)


class Reading(NamedTuple):
    """Of several copies of a scene. qpos, qvel: [n, entry]. The rest are [n, body, ...], in the world's frame.

    turns: rotation matrices. touching: 1 or 0.
    """

    qpos: np.ndarray
    qvel: np.ndarray
    places: np.ndarray
    turns: np.ndarray
    speeds: np.ndarray
    spins: np.ndarray
    touching: np.ndarray


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Several times as quick as NumPy's own, on arrays this small."""
    return np.asarray((a[..., None] * b[..., None, :]).reshape(*a.shape[:-1], 9) @ _CROSS)


class Scene:
    """names: of the signals, the most telling first. bodies: the ids of those that can move.

    observed: the places of those that a policy needs. It lacks the limbs' places on the ground of a body that travels.
    joints: by name, the id of each that has one number.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self.bodies = np.flatnonzero((model.body_weldid > 0) | (model.body_mocapid >= 0))
        rest, ids = at_rest(model), self.bodies.tolist()
        tips = {i: tip for i, body in enumerate(ids) if (tip := tip_of(model, body)) is not None}
        self._tipped, self._tips = np.array([*tips], int), np.reshape([*tips.values()], (-1, 3, 1))
        self._travelling = np.flatnonzero(np.isin(self.bodies, travellers(model)))
        self._undone = rest.xmat[self.bodies].reshape(-1, 3, 3).transpose(0, 2, 1).copy()
        listed = [*self._listed()]
        order = sorted(range(len(listed)), key=lambda i: listed[i][1])
        names: dict[str, int] = {}
        for i in order:
            name = signal_name(listed[i][0])
            name = name if name.isidentifier() and not keyword.iskeyword(name) and name not in _RESERVED else f"_{name}"
            name = f"part{name}" if name.startswith("_") else name
            names[f"{name}_{len(names)}" if name in names else name] = i
        self.names, self._columns = [*names], np.array([listed[i][3] for i in order], int)
        self.observed = np.flatnonzero([listed[i][2] for i in order])
        single = {model.jnt_qposadr[j]: j for j in np.flatnonzero(np.isin(model.jnt_type, (SLIDE, HINGE))).tolist()}
        self.joints = {name: single[at] for name, at in zip(self.names, self._columns, strict=True) if at in single}

    def _listed(self) -> Iterator[tuple[str, int, bool, int]]:
        """Each signal's name, its rank, whether it is observed, and its column among all that `values` computes."""
        model, ids = self._model, self.bodies.tolist()
        for joint in map(model.joint, range(model.njnt)):
            name, place, speed = joint.name or f"joint {joint.id}", joint.qposadr[0], model.nq + joint.dofadr[0]
            if joint.type[0] in (SLIDE, HINGE):
                yield from [(name, 0, True, place), (f"{name} speed", 1, True, speed)]
            elif joint.type[0] == BALL:
                yield from ((f"{name} rotation {i}", 0, True, place + i) for i in range(4))
                yield from ((f"{name} spin {axis}", 1, True, speed + i) for i, axis in enumerate("xyz"))
        names, leads = [body_name(model, body) for body in ids], np.isin(range(len(ids)), self._travelling)
        is_carried = np.isin(model.body_rootid[ids], model.body_rootid[self.bodies[self._travelling]]) & ~leads
        counts = (model.body_jntnum[ids] > 0) | (model.body_mocapid[ids] >= 0)  # the others are parts of those
        solid = np.isin(ids, model.geom_bodyid[(model.geom_contype | model.geom_conaffinity) != 0])
        points = [
            *((i, names[i], False) for i in range(len(ids))),
            *((i, f"{names[i]} tip", True) for i in self._tipped),
        ]
        found: list[tuple[str, int, Any]] = []
        for i, name, is_tip in points:
            for axis in "xyz":
                is_seen = (is_tip or counts[i]) and (axis == "z" or not is_carried[i])
                found.append((f"{name} {axis}", 2 if leads[i] else 4 - is_tip if is_seen else 7 - is_tip, is_seen))
        for i, name, is_tip in points:
            is_seen = leads[i] or (is_tip and not is_carried[i])
            found += [(f"{name} {axis} speed", 2 if leads[i] else 6 if is_tip else 9, is_seen) for axis in "xyz"]
        found += [(f"{name} upright", 2 if leads[i] else 8, leads[i]) for i, name in enumerate(names)]
        found += [(f"{name} contact", 5 if solid[i] else 10, solid[i]) for i, name in enumerate(names)]
        found += [(f"{names[i]} {part}", 2, True) for part in _OF_A_TRAVELLER for i in self._travelling]
        yield from ((*signal, column) for column, signal in enumerate(found, model.nq + model.nv))

    def values(self, reading: Reading) -> np.ndarray:
        """[n, signal]. A body is upright, and faces along x, as the model puts it."""
        qpos, qvel, places, turns, speeds, spins, touching = reading
        n, tipped, lead = len(qpos), self._tipped, self._travelling
        arms, turned = (turns[:, tipped] @ self._tips)[..., 0], turns @ self._undone
        tips = places[:, tipped] + arms, speeds[:, tipped] + _cross(spins[:, tipped], arms)
        parts = [qpos, qvel, places, tips[0], speeds, tips[1], turned[..., 2, 2], touching]
        if len(lead):
            (x, y, pitch), roll = turned[..., 0][:, lead].transpose(2, 0, 1), turned[:, lead, 2, 1]
            heading = np.exp(1j * np.arctan2(y, x))
            speed, spin, place = ((v[:, lead, 0] + 1j * v[:, lead, 1]) / heading for v in (speeds, spins, places))
            parts += [speed.real, speed.imag, spins[:, lead, 2], spin.real, -spin.imag]
            parts += [pitch, roll, heading.real, heading.imag, -place.real, -place.imag]
        return np.concatenate([part.reshape(n, -1) for part in parts], 1)[:, self._columns]

    def tips_at_start(self) -> str:
        """In words, for a reader who cannot see which limb is which."""
        data = at_rest(self._model, start_of(self._model))
        found = []
        for body, tip in zip(self.bodies[self._tipped][:_MOST_TIPS], self._tips, strict=False):
            x, y, z = (data.xpos[body] + (data.xmat[body].reshape(3, 3) @ tip)[:, 0]).round(2) + 0.0
            found.append(f"{signal_name(body_name(self._model, body))}_tip ({x:g}, {y:g}, {z:g})")
        return ", ".join(found)

    def read(self, physics: Physics) -> np.ndarray:
        """[signal], as MuJoCo last computed them."""
        (model, data), ids = physics, self.bodies
        touching = np.zeros(model.nbody)
        if data.ncon:
            geoms = data.contact.geom
            touching[model.geom_bodyid[geoms[geoms >= 0]]] = 1
        places, motions = data.xpos[ids], data.cvel[ids]
        speeds = motions[:, 3:] + _cross(motions[:, :3], places - data.subtree_com[model.body_rootid[ids]])
        parts = data.qpos, data.qvel, places, data.xmat[ids].reshape(-1, 3, 3), speeds, motions[:, :3], touching[ids]
        return np.asarray(self.values(Reading(*(part[None] for part in parts)))[0])


class SceneSignals(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Adds a MuJoCo scene's signals to each step's `info`, by name, under "mujoco_scene"."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        if Physics.of(env) is None:
            raise UsageError(f"SceneSignals needs a MuJoCo scene, and {type(env.unwrapped).__name__} has none.")
        self._known: tuple[Physics, Scene] | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        first = self.env.reset(seed=seed, options=options)
        if self._known and (physics := Physics.of(self.env)) and physics.model is not self._known[0].model:
            self._known = None
        return first

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if SCENE not in info:
            if self._known is None:
                physics = Physics.of(self.env)
                assert physics is not None
                self._known = physics, Scene(physics.model)
            physics, scene = self._known
            info = info | {SCENE: dict(zip(scene.names, scene.read(physics).tolist(), strict=True))}
        return observation, reward, terminated, truncated, info
