"""Small robots' files, and a scene with an environment of its own."""

import gymnasium as gym
import numpy as np
from gymnasium.envs.mujoco import MujocoEnv

from tests.support.runs import ROOT

ARM = ROOT / "examples" / "arm.xml"
GREENHOUSE, OWN_ARM = "examples.greenhouse:Greenhouse-v0", "tests.support.robots:OwnArm-v0"
TETRAHEDRON = "v 0 0 0\nv .2 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def mjcf(bodies, more=""):
    return f"<mujoco>{more}<worldbody>{bodies}</worldbody></mujoco>"


def link(name, shape='<box size=".06 .06 .2"/>', at="0 0 -.1"):
    inertia = '<mass value="1"/><inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/>'
    origin = f'<origin xyz="{at}"/>'
    seen = '<visual><geometry><mesh filename="package://elsewhere/skin.dae"/></geometry></visual>'
    solid = f"<collision>{origin}<geometry>{shape}</geometry></collision>"
    return f'<link name="{name}"><inertial>{origin}{inertia}</inertial>{seen}{solid}</link>'


def joint(name, parent, child, at):
    ends = f'<parent link="{parent}"/><child link="{child}"/><origin xyz="{at}"/><axis xyz="0 1 0"/>'
    return f'<joint name="{name}" type="revolute">{ends}<limit lower="-1" upper="1" effort="20" velocity="5"/></joint>'


def table_urdf():
    """On four legs."""
    places = {
        "Front Left": ".2 .15 0",
        "Front Right": ".2 -.15 0",
        "Back Left": "-.2 .15 0",
        "Back Right": "-.2 -.15 0",
    }
    legs = "".join(link(f"{name} leg") + joint(f"{name} hip", "top", f"{name} leg", at) for name, at in places.items())
    top = link("top", '<box size=".5 .3 .06"/>', "0 0 0")
    return f'<?xml version="1.0"?><robot name="table">{top}{legs}</robot>'


def crane_urdf(mesh):
    boom = link("boom", f'<mesh filename="{mesh}"/>', "0 0 0")
    return f'<robot name="crane">{link("base", at="0 0 .1")}{boom}{joint("lift", "base", "boom", "0 0 .2")}</robot>'


class OwnArm(MujocoEnv):
    """It observes its joints alone, and is paid for its hand's height. It names no camera."""

    def __init__(self, **options):
        self.metadata = {"render_modes": ["human", "rgb_array", "depth_array"], "render_fps": 20}
        super().__init__(str(ARM), 10, gym.spaces.Box(-np.inf, np.inf, (6,), np.float64), **options)
        self.action_space = gym.spaces.Box(-1, 1, (3,), np.float32)
        self.model.dof_damping[:], self.model.dof_armature[:] = 0.5, 0.02

    def reset_model(self):
        self.set_state(self.np_random.uniform(-0.1, 0.1, 3), np.zeros(3))
        return self.state_vector()

    def step(self, action):
        self.data.qfrc_applied[:] = np.clip(action, -1, 1) * [4, 2, 0.5]
        self.do_simulation(np.zeros(0), self.frame_skip)
        return self.state_vector(), float(self.data.body("hand").xpos[2]), False, False, {}


gym.register("OwnArm-v0", OwnArm, max_episode_steps=60)
