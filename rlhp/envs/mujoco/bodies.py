"""What a MuJoCo model's tree says of its bodies."""

import itertools
from typing import Any

import numpy as np

FREE, BALL, SLIDE, HINGE = range(4)  # mjtJoint
_CORNERS = np.array([*itertools.product((-1, 1), repeat=3)])
_GROUND = 0, 1  # mjGEOM_PLANE and mjGEOM_HFIELD
_POSES = 200
_STARTS = "home", "start", "stand"


def at_rest(model: Any, qpos: np.ndarray | None = None) -> Any:
    """Its data, with the bodies and cameras in place."""
    import mujoco

    data = mujoco.MjData(model)
    pose(model, data, model.qpos0 if qpos is None else qpos)
    return data


def pose(model: Any, data: Any, qpos: np.ndarray) -> None:
    import mujoco

    data.qpos[:] = qpos
    for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
        stage(model, data)


def body_name(model: Any, body: int) -> str:
    """One with no name of its own goes by its first joint's or shape's."""
    joints = (f"{name} link" for j in np.flatnonzero(model.jnt_bodyid == body) if (name := model.joint(j).name))
    shapes = (name for g in np.flatnonzero(model.geom_bodyid == body) if (name := model.geom(g).name))
    return str(model.body(body).name or next(itertools.chain(joints, shapes), f"body {body}"))


def travellers(model: Any) -> list[int]:
    """The bodies that nothing ties to a place, each with the limbs that it carries."""
    is_loose = (model.jnt_type == FREE) | (
        (model.jnt_type == SLIDE) & (model.jnt_limited == 0) & (model.jnt_stiffness == 0)
    )
    return sorted({model.body_rootid[body]: body for body in model.jnt_bodyid[is_loose][::-1].tolist()}.values())


def robot_root(model: Any) -> int:
    """Of the tree that is the robot, and not a ball beside it: the one with the most joints."""
    weights = np.where(model.jnt_type == FREE, 0.5, 1) * ~are_flexible(model)[model.jnt_bodyid]
    return int(np.bincount(model.body_rootid[model.jnt_bodyid], weights, minlength=1).argmax())


def are_flexible(model: Any) -> np.ndarray:
    """[body]: whether it is a point of a cloth or a soft body."""
    return np.isin(np.arange(model.nbody), model.flex_vertbodyid)


def walker(model: Any) -> int | None:
    """The robot's body, if it travels."""
    return next((body for body in travellers(model) if model.body_rootid[body] == robot_root(model)), None)


def are_ground(model: Any) -> np.ndarray:
    """[geom]"""
    return np.isin(model.geom_type, _GROUND)


def corners(model: Any, data: Any, geoms: np.ndarray) -> np.ndarray:
    """[geom, 8, 3]: of the boxes around them."""
    boxes = model.geom_aabb[geoms, None, :3] + model.geom_aabb[geoms, None, 3:] * _CORNERS
    return np.asarray(data.geom_xpos[geoms, None] + boxes @ data.geom_xmat[geoms].reshape(-1, 3, 3).transpose(0, 2, 1))


def tip_of(model: Any, body: int) -> np.ndarray | None:
    """Of a limb's last body, in its own frame: the middle of the face of a shape's box that is farthest out."""
    import mujoco

    if body in model.body_parentid or body in travellers(model) or model.body_mocapid[body] >= 0:
        return None
    faces, turn = [], np.zeros(9)
    for geom in np.flatnonzero(model.geom_bodyid == body):
        mujoco.mju_quat2Mat(turn, model.geom_quat[geom])
        middle, halves = model.geom_aabb[geom, :3], np.diag(model.geom_aabb[geom, 3:])
        faces += [*(model.geom_pos[geom] + (middle + np.vstack([halves, -halves])) @ turn.reshape(3, 3).T)]
    return max(faces, key=lambda face: float(face @ face), default=None)


def limits(model: Any) -> np.ndarray:
    """[joint, 2]. A hinge that has none goes half a turn each way, and any other such joint stays where it is."""
    start, swing = model.qpos0[model.jnt_qposadr, None], np.outer(model.jnt_type == HINGE, [-np.pi, np.pi])
    has_own = (model.jnt_limited != 0) & np.isin(model.jnt_type, (SLIDE, HINGE))
    return np.where(has_own[:, None], model.jnt_range, start + swing)


def extreme_poses(model: Any, start: np.ndarray) -> np.ndarray:
    """[pose, qpos]: the start, and then with each joint at a limit, where it was, or anywhere."""
    rng, ranges, poses = np.random.default_rng(0), limits(model), np.tile(start, (_POSES, 1))
    for joint, (kind, at) in enumerate(zip(model.jnt_type, model.jnt_qposadr, strict=True)):
        if kind == BALL:
            poses[1:, at : at + 4] = rng.normal(size=(_POSES - 1, 4))
        elif np.ptp(ranges[joint]):
            drawn = np.interp(rng.uniform(-0.3, 1.3, _POSES - 1), (0, 1), ranges[joint])
            poses[1:, at] = np.where(rng.random(_POSES - 1) < np.linspace(0.95, 0, _POSES - 1), start[at], drawn)
    return poses


def start_of(model: Any) -> np.ndarray:
    """The `qpos` of the keyframe that it starts from, or else as it is written, within the joints' limits."""
    if (key := start_key(model)) is not None:
        return np.array(model.key_qpos[key])
    qpos, at = model.qpos0.copy(), model.jnt_qposadr
    qpos[at] = qpos[at].clip(*limits(model).T)
    return np.asarray(qpos)


def start_key(model: Any) -> int | None:
    names = [model.key(i).name for i in range(model.nkey)]
    return next((names.index(name) for name in (*_STARTS, *names) if name in names), None)
