"""Adds what a model lacks to be taught: a free base, motors, a floor and a light."""

import colorsys
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from rlhp.core.errors import UsageError
from rlhp.envs.mujoco import bodies
from rlhp.envs.mujoco.bodies import BALL, FREE, HINGE, SLIDE

ADDED = "rlhp added"  # the name of the model's text that lists it
_GRAVITY = 9.81
_STRENGTH = 2.0  # times what a joint must hold
_SAG = {HINGE: 0.1, SLIDE: 0.03}  # under that load: in radians, and as a share of a slide's travel
_LEAST_PERIOD = 20  # of a servo's spring, in timesteps. It is then stable with any integrator
_TOP_SPEED = {HINGE: 10.0, BALL: 10.0, SLIDE: 1.0}  # of a joint that has no limits
_LEAST_MASS, _LEAST_INERTIA = 1e-3, 1e-7
_EVERY_KIND = 2**31 - 1  # of shape, for collisions


def complete(spec: Any, path: Path, is_urdf: bool, base: str | None) -> None:
    added: list[str] = []
    if is_urdf:
        compiler = spec.compiler
        compiler.balanceinertia, compiler.boundmass, compiler.boundinertia = True, _LEAST_MASS, _LEAST_INERTIA
    if base == "free" or (base is None and is_urdf and _has_legs(spec)):
        added += _set_free(spec, path, is_asked=base is not None)
    elif base == "fixed":
        _set_fixed(spec)
    model = spec.compile()
    _place_targets(spec, model)
    if not (model.nu or (model.jnt_type != FREE).any()):
        raise UsageError(
            f"{path} has no joint that a motor could move, so there is nothing to teach. Give the robot's file."
        )
    if not (model.body_weldid[model.geom_bodyid] > 0).any():
        raise UsageError(
            f"No moving body of {path} has a shape, so there is nothing to see. In URDF, give each a <collision>."
        )
    if is_urdf:
        _tidy(spec, model)
    if not model.nu:
        added.append(_add_motors(spec, model))
    if not bodies.are_ground(model).any():
        added.append(_add_floor(spec, model))
    if not model.nlight:
        spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, dir=[0.3, 0.4, -1], diffuse=[0.6] * 3)
        added.append("a light")
    if added:
        spec.add_text(name=ADDED, data=", ".join(added))


def _has_legs(spec: Any) -> bool:
    """URDF does not say whether a robot is bolted down. It is not, if two or more limbs reach down to its lowest."""
    if any(joint.type == FREE for joint in spec.joints) or not spec.worldbody.bodies or spec.worldbody.geoms:
        return False
    model = spec.copy().compile()
    if not model.ngeom:
        return False
    heights = bodies.corners(model, bodies.at_rest(model, bodies.start_of(model)), np.arange(model.ngeom))[..., 2]
    lows, is_moving = heights.min(1), model.body_weldid[model.geom_bodyid] > 0
    reaches = is_moving & (lows < min(lows[~is_moving].min(initial=np.inf), lows.min() + 0.2 * np.ptp(heights)))
    return len({_limb_of(model, body) for body in model.geom_bodyid[reaches]}) > 1


def _limb_of(model: Any, body: int) -> int:
    """The first body after the last fork above it."""
    while (parent := model.body_parentid[body]) and (model.body_parentid == parent).sum() == 1:
        body = parent
    return int(body)


def _set_free(spec: Any, path: Path, is_asked: bool) -> list[str]:
    root = max(spec.worldbody.bodies, key=lambda body: len(body.find_all("body")), default=None)
    if root is None or root.joints:
        if root and is_asked and root.joints[0].type != FREE:
            raise UsageError(f"{path} cannot have a free base: its first body has a joint. Put that body in another.")
        return []
    model = (copy := spec.copy()).compile()
    body = copy.worldbody.bodies[spec.worldbody.bodies.index(root)].id
    later = model.jnt_bodyid >= body
    places = model.jnt_qposadr[later].min(initial=model.nq), model.jnt_dofadr[later].min(initial=model.nv)
    for key, qpos, qvel in zip(spec.keys, model.key_qpos, model.key_qvel, strict=False):
        key.qpos = np.insert(qpos, places[0], [*model.body_pos[body], *model.body_quat[body]])
        key.qvel = np.insert(qvel, places[1], np.zeros(6))
    root.add_freejoint()
    return ["a free base"]


def _set_fixed(spec: Any) -> None:
    walker = bodies.walker(spec.compile())  # once it is compiled, MuJoCo takes a deleted joint out of the keyframes
    for joint in [one for one in spec.joints if one.type == FREE and one.parent.id == walker]:
        spec.delete(joint)


def _place_targets(spec: Any, model: Any) -> None:
    """Mocap bodies go where the starting keyframe has them, since the state that is stepped has no place for them."""
    if (key := bodies.start_key(model)) is not None:
        for body in (body for body in spec.bodies if body.mocap):
            body.pos = model.key_mpos[key].reshape(-1, 3)[model.body_mocapid[body.id]]
            body.quat = model.key_mquat[key].reshape(-1, 4)[model.body_mocapid[body.id]]
            body.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT


def _tidy(spec: Any, model: Any) -> None:
    """A URDF's links overlap at their joints, and mostly have no colours."""
    data = bodies.at_rest(model, bodies.start_of(model))
    mujoco.mj_forward(model, data)
    for pair in {tuple(sorted(model.geom_bodyid[geoms])) for geoms in data.contact.geom}:
        spec.add_exclude(bodyname1=model.body(pair[0]).name, bodyname2=model.body(pair[1]).name)
    for geom in spec.geoms:
        geom.rgba = [*colorsys.hsv_to_rgb(0.618 * model.geom_bodyid[geom.id] % 1, 0.45, 0.9), 1]


def _loads(model: Any) -> np.ndarray:
    """[joint]: what each must hold at worst: its limb stretched out, or on a leg, a share of the whole body."""
    data, walker = bodies.at_rest(model, bodies.start_of(model)), bodies.walker(model)
    points, loads = bodies.corners(model, data, np.arange(model.ngeom)), []
    for joint, body in enumerate(model.jnt_bodyid):
        limb = {body}
        for other in range(body, model.nbody):
            limb |= {other} if model.body_parentid[other] in limb else set()
        reach = np.linalg.norm(points[np.isin(model.geom_bodyid, [*limb])] - data.xanchor[joint], axis=2).max(
            initial=0.05
        )
        mass = max(model.body_subtreemass[body], 0 if walker is None else model.body_subtreemass[walker] / 2)
        loads.append(_GRAVITY * mass * (1 if model.jnt_type[joint] == SLIDE else reach / 2))
    return np.array(loads)


def _add_motors(spec: Any, model: Any) -> str:
    """A joint with limits gets a servo, which takes a position between them. Any other gets a force."""
    loads, names = _loads(model), {joint.name for joint in spec.joints}
    are_driven = (model.jnt_type != FREE) & ~bodies.are_flexible(model)[model.jnt_bodyid]
    for joint in [joint for joint in spec.joints if are_driven[joint.id]]:
        i, kind, dof = joint.id, int(joint.type), model.jnt_dofadr[joint.id]
        joint.name = joint.name or next(name for name in (f"joint {i}", f"joint {i} of rlhp") if name not in names)
        force = model.jnt_actfrcrange[i, 1] if model.jnt_actfrclimited[i] else _STRENGTH * loads[i]
        load, inertia, least = min(loads[i], force), model.dof_M0[dof], _LEAST_PERIOD * model.opt.timestep / (2 * np.pi)
        shared = {"target": joint.name, "trntype": mujoco.mjtTrn.mjTRN_JOINT, "ctrllimited": True}
        if model.jnt_limited[i] and kind != BALL:
            stiffness = load / (_SAG[kind] * (np.ptp(model.jnt_range[i]) if kind == SLIDE else 1))
            heavier = max(inertia, stiffness * least**2)
            damping = 2 * np.sqrt(stiffness * heavier)
            servo = spec.add_actuator(**shared, gear=np.eye(6)[0], ctrlrange=model.jnt_range[i])
            servo.set_to_position(stiffness)
            servo.forcelimited, servo.forcerange = True, [-force, force]
        else:
            force = min(force, _STRENGTH * loads[i])
            damping = force / _TOP_SPEED[kind]
            heavier = max(inertia, damping * least / 2)
            for axis in range(3 if kind == BALL else 1):
                name = f"{joint.name} {'xyz'[axis]}" if kind == BALL else ""
                spec.add_actuator(**shared, name=name, gear=force * np.eye(6)[axis], ctrlrange=[-1, 1]).set_to_motor()
        joint.armature += heavier - inertia
        joint.damping = np.maximum(joint.damping, np.eye(np.size(joint.damping))[0] * damping).squeeze()
    return f"{len(spec.actuators)} motor{'s' * (len(spec.actuators) != 1)}"


def _add_floor(spec: Any, model: Any) -> str:
    """Under what it stands on. One that hangs from a fixed point gets it below all that it can reach."""
    start, geoms = bodies.start_of(model), np.arange(model.ngeom)
    data, is_moving = bodies.at_rest(model, start), model.body_weldid[model.geom_bodyid] > 0
    heights = bodies.corners(model, data, geoms)[..., 2]
    level, size = heights.min(), np.linalg.norm(np.ptp(bodies.corners(model, data, geoms).reshape(-1, 3), axis=0))
    if not bodies.travellers(model) and heights[~is_moving].min(initial=np.inf) > level + 0.02 * size:
        for qpos in bodies.extreme_poses(model, start):
            bodies.pose(model, data, qpos)
            level = min(level, bodies.corners(model, data, geoms)[..., 2].min() - 0.05 * size)
    name, kinds = "rlhp floor", {"type": mujoco.mjtTexture.mjTEXTURE_2D, "builtin": mujoco.mjtBuiltin.mjBUILTIN_CHECKER}
    spec.add_texture(name=name, **kinds, rgb1=[0.3, 0.36, 0.44], rgb2=[0.4, 0.46, 0.54], width=64, height=64)
    material = spec.add_material(name=name, texuniform=True, texrepeat=[3 / size] * 2, rgba=[1] * 4, specular=0)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    floor = spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, size], pos=[0, 0, level - 0.003 * size]
    )
    floor.material, floor.contype, floor.conaffinity, floor.condim = name, _EVERY_KIND, _EVERY_KIND, 3
    floor.quat, floor.rgba, floor.group, floor.fromto = [1, 0, 0, 0], [0.5, 0.5, 0.5, 1], 0, [np.nan] * 6
    if not any(texture.type == mujoco.mjtTexture.mjTEXTURE_SKYBOX for texture in spec.textures):
        sky = {"type": mujoco.mjtTexture.mjTEXTURE_SKYBOX, "builtin": mujoco.mjtBuiltin.mjBUILTIN_GRADIENT}
        spec.add_texture(name="rlhp sky", **sky, rgb1=[0.5, 0.6, 0.75], rgb2=[0.1, 0.12, 0.16], width=16, height=96)
    return "a floor"
