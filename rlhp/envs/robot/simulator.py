"""Steps copies of a robot in MuJoCo's own threads, and reads their signals."""

import functools
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np
from mujoco import rollout

from rlhp.core.errors import UsageError
from rlhp.envs.mujoco import bodies
from rlhp.envs.mujoco.physics import silence_warnings
from rlhp.envs.mujoco.scene import Reading, Scene
from rlhp.envs.robot.files import opened

STATE = mujoco.mjtState.mjSTATE_FULLPHYSICS  # it begins with the time, `qpos` and `qvel`
_CONTROL_SECONDS = 0.05
_START_NOISE, _MOST_NOISE = 0.03, 0.1  # as a share of a joint's range, and in its own units
_SENSORS = {"FRAMEPOS": 3, "FRAMEQUAT": 4, "FRAMELINVEL": 3, "FRAMEANGVEL": 3}
_TRIED_COPIES, _TRIED_STEPS, _MOST_TRIED_SUBSTEPS, _HELD_STEPS = 2, 60, 3000, 5
_MOST_SUBSTEPS = 1000
_WILD_SPEED = 1e4


@functools.lru_cache(maxsize=2)
def compiled(archive: bytes, timestep: float | None) -> tuple[Any, Scene]:
    """With sensors for each body's `Reading`, after any of its own."""
    silence_warnings()
    spec = opened(archive)
    spec.option.timestep = timestep or spec.option.timestep
    spec.option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
    scene, by_id = Scene(model := spec.compile()), {body.id: body for body in spec.bodies}
    for body in map(by_id.__getitem__, scene.bodies):
        body.name = body.name or bodies.body_name(model, body.id) + " " * body.id  # which no signal's name keeps
        for kind in _SENSORS:
            sensor = getattr(mujoco.mjtSensor, f"mjSENS_{kind}")
            spec.add_sensor(type=sensor, objtype=mujoco.mjtObj.mjOBJ_XBODY, objname=body.name)
        touch = {"objtype": mujoco.mjtObj.mjOBJ_BODY, "objname": body.name, "intprm": [1, 0, 1]}  # whether there is any
        spec.add_sensor(type=mujoco.mjtSensor.mjSENS_CONTACT, **touch)
    return spec.compile(), scene


@functools.cache
def _to_matrices() -> np.ndarray:
    """[16, 9]: a rotation matrix is linear in the products of its quaternion's numbers."""
    quaternions, matrices = np.random.default_rng(0).normal(size=(32, 4)), np.zeros((32, 9))
    for quaternion, matrix in zip(quaternions, matrices, strict=True):
        mujoco.mju_quat2Mat(matrix, quaternion)
    return np.asarray(
        np.linalg.lstsq((quaternions[:, :, None] * quaternions[:, None]).reshape(32, 16), matrices)[0].round()
    )


def _control_ranges(model: Any) -> np.ndarray:
    """[3, control]: the least, the one at the start, and the most."""
    ranges, start = np.tile([-1.0, 1.0], (model.nu, 1)), bodies.start_of(model)
    data, middles = bodies.at_rest(model, start), np.zeros(model.nu)
    mujoco.mj_fwdPosition(model, data)
    if len(model.actuator_trntype) != model.nu:
        raise UsageError("An actuator of this model takes several controls. Use motors or servos that take one each.")
    for i, (gain, bias) in enumerate(zip(model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1], strict=True)):
        on_joint = model.actuator_trntype[i] == mujoco.mjtTrn.mjTRN_JOINT
        is_servo = model.actuator_biastype[i] == mujoco.mjtBias.mjBIAS_AFFINE and bias and gain
        if is_servo and model.actuator_dyntype[i] != mujoco.mjtDyn.mjDYN_INTEGRATOR:
            middles[i] = -bias / gain * data.actuator_length[i]
            if on_joint:
                ranges[i] = np.sort(
                    -bias / gain * model.actuator_gear[i, 0] * bodies.limits(model)[model.actuator_trnid[i, 0]]
                )
        elif model.actuator_forcelimited[i] and gain:
            ranges[i] = np.sort(model.actuator_forcerange[i] / gain)
        elif (
            on_joint
            and model.jnt_actfrclimited[joint := model.actuator_trnid[i, 0]]
            and gain * model.actuator_gear[i, 0]
        ):
            ranges[i] = np.sort(model.jnt_actfrcrange[joint] / (gain * model.actuator_gear[i, 0]))
    ranges = np.where(model.actuator_ctrllimited[:, None], model.actuator_ctrlrange, ranges)
    if (key := bodies.start_key(model)) is not None and model.key_ctrl[key].any():
        middles = model.key_ctrl[key]
    margins = 0.1 * np.ptp(ranges, axis=1)  # or half of the actions would do one thing
    return np.stack([ranges[:, 0], middles.clip(ranges[:, 0] + margins, ranges[:, 1] - margins), ranges[:, 1]])


class Simulator:
    """States are [copy, entry] of `STATE`. A copy's steps do not depend on the others, or on the threads."""

    def __init__(self, model: Any, scene: Scene, options: Mapping[str, Any], threads: int = 1) -> None:
        self.model, self.scene = model, scene
        self.substeps = max(1, round(options.get("control_seconds", _CONTROL_SECONDS) / model.opt.timestep))
        if self.substeps > _MOST_SUBSTEPS:
            raise UsageError(
                f"An action would last {self.substeps:,} timesteps, and may last {_MOST_SUBSTEPS:,}. "
                "With --env_kwargs, raise timestep or lower control_seconds."
            )
        self.seconds = self.substeps * model.opt.timestep
        self.datas = [mujoco.MjData(model) for _ in range(threads)]
        self._pool = rollout.Rollout(nthread=threads if threads > 1 else 0)
        self._ranges, self._limits, self._start = _control_ranges(model), bodies.limits(model), bodies.start_of(model)
        self._key = bodies.start_key(model)

    def controls(self, actions: np.ndarray) -> np.ndarray:
        """−1 and 1 are the ends of each control's range, and 0 is where it starts."""
        (low, middle, high), actions = self._ranges, np.clip(actions, -1.0, 1.0, dtype=float)
        return np.asarray(middle + actions * np.where(actions < 0, middle - low, high - middle))

    def first(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """One copy's state, with each joint a little off its start, and its signals."""
        model, data, (low, high) = self.model, self.datas[0], self._limits.T
        if self._key is None:
            mujoco.mj_resetData(model, data)
        else:
            mujoco.mj_resetDataKeyframe(model, data, self._key)
        data.qpos, data.time, at = self._start, 0, model.jnt_qposadr[high > low]
        noise = np.minimum(_START_NOISE * (high - low), _MOST_NOISE) * rng.uniform(-1, 1, model.njnt)
        data.qpos[at] = (self._start[model.jnt_qposadr] + noise).clip(low, high)[high > low]
        mujoco.mj_forward(model, data)
        state = self.state()
        return state, self._signals(state[None], data.sensordata[None])[0]

    def state(self) -> np.ndarray:
        """The one in the first of `datas`."""
        mujoco.mj_getState(self.model, self.datas[0], state := np.empty(mujoco.mj_stateSize(self.model, STATE)), STATE)
        return state

    def step(self, states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The next states, their signals, and whether each is sound. One that is not has blown up."""
        n, model, substeps = len(states), self.model, self.substeps
        after, sensed = np.empty((n, substeps, states.shape[1])), np.empty((n, substeps, model.nsensordata))
        controls = self.controls(actions)[:, None].repeat(substeps, 1)
        outputs = {"state": after, "sensordata": sensed, "nstep": substeps, "chunk_size": 1}
        self._pool.rollout([model] * n, self.datas, states, controls, skip_checks=True, **outputs)
        after = after[:, -1].copy()
        is_on_time = (
            np.abs(after[:, 0] - states[:, 0] - self.seconds) < model.opt.timestep / 2
        )  # MuJoCo stops at a fault
        is_sound = is_on_time & (np.abs(after[:, 1 + model.nq : 1 + model.nq + model.nv]) < _WILD_SPEED).all(1)
        with np.errstate(all="ignore"):
            return after, self._signals(after, sensed[:, -1]), is_sound

    def _signals(self, states: np.ndarray, sensed: np.ndarray) -> np.ndarray:
        model, count, size = self.model, len(self.scene.bodies), sum(_SENSORS.values()) + 1
        own = sensed[:, -count * size :].reshape(len(states), count, size)
        turns = ((own[..., 3:7, None] * own[..., None, 3:7]).reshape(-1, 16) @ _to_matrices()).reshape(-1, count, 3, 3)
        qpos, qvel = states[:, 1 : 1 + model.nq], states[:, 1 + model.nq : 1 + model.nq + model.nv]
        return self.scene.values(
            Reading(qpos, qvel, own[..., :3], turns, own[..., 7:10], own[..., 10:13], own[..., 13] > 0)
        )

    def close(self) -> None:
        self._pool.close()


def _blows_up(archive: bytes, options: Mapping[str, Any]) -> tuple[float, str] | None:
    """In random play: after how many seconds, and the joint that was then the fastest."""
    simulator, rng = Simulator(*compiled(archive, options.get("timestep")), options), np.random.default_rng(0)
    model, states = simulator.model, np.stack([simulator.first(rng)[0] for _ in range(_TRIED_COPIES)])
    for step in range(min(_TRIED_STEPS, _MOST_TRIED_SUBSTEPS // simulator.substeps)):
        if step % _HELD_STEPS == 0:
            actions = rng.uniform(-1, 1, (_TRIED_COPIES, model.nu))
        after, _, is_sound = simulator.step(states, actions)
        if not is_sound.all():
            data, copy = simulator.datas[0], is_sound.argmin()
            mujoco.mj_setState(model, data, states[copy], STATE)
            data.ctrl, fastest = simulator.controls(actions)[copy], 0
            for _ in range(simulator.substeps):
                mujoco.mj_forward(model, data)
                fastest = int(np.nan_to_num(np.abs(data.qacc)).argmax())
                if not np.abs(data.qacc).max() < _WILD_SPEED / model.opt.timestep:
                    break
                mujoco.mj_step(model, data)
            joint = model.joint(model.dof_jntid[fastest])
            return (step + 1) * simulator.seconds, joint.name or f"number {joint.id}"
        states = after
    return None


def check_stable(name: str, archive: bytes, options: Mapping[str, Any]) -> None:
    if not (found := _blows_up(archive, options)):
        return
    timestep, mend = compiled(archive, options.get("timestep"))[0].opt.timestep, ""
    for shorter in (float(f"{timestep / factor:.2g}") for factor in (2, 5, 20)):
        is_allowed = options.get("control_seconds", _CONTROL_SECONDS) / shorter < _MOST_SUBSTEPS
        if is_allowed and not _blows_up(archive, {**options, "timestep": shorter}):
            mend = f"""It is stable with --env_kwargs '{{"timestep": {shorter:g}}}'. """
            break
    raise UsageError(
        f"{name} is unstable at its timestep of {timestep:g} s: it blew up after {found[0]:.2g} s of random play, at "
        f"the joint {found[1]}. {mend}{'Or give' if mend else 'Give'} that joint more armature or damping, "
        "or a weaker motor."
    )
