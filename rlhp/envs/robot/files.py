"""Reads an MJCF or URDF file, and packs the model with all that it names."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mujoco

from rlhp.core.errors import UsageError
from rlhp.envs.mujoco.physics import silence_warnings
from rlhp.envs.robot.completion import complete

_PARENTS = 2  # a ROS package has its meshes beside its folder of URDF files
_MESHES = ".stl", ".obj", ".msh"
_MENDS = {
    "mass and inertia": "Give that body a shape or an inertia.",
    "inertia must": 'Mend that inertia, or add <compiler balanceinertia="true"/>.',
    "Error opening file|could not open|not found": "Put that file where the model names it, from the model's folder.",
    "Unrecognized XML model type": "The file must begin with <mujoco> or <robot>.",
}


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, mujoco.FatalError) as error:
        cause = " ".join(str(error).removeprefix("Error: ").split())[:400].rstrip(".")
        mend = next((mend for sign, mend in _MENDS.items() if re.search(sign, cause)), "Mend the file there.")
        raise UsageError(f"MuJoCo cannot read {path}: {cause}. {mend}") from None


def archived(path: Path, base: str | None) -> bytes:
    """base: "fixed" or "free", where the user has said."""
    if not path.is_file():
        raise UsageError(f"There is no file {path}. Give the path of an MJCF or URDF file.")
    text = path.read_bytes()
    if re.search(rb"<xacro:", re.sub(rb"<!--.*?-->", b"", text, flags=re.DOTALL)):
        raise UsageError(f"{path} has xacro's macros. Expand them first: xacro {path.name} > robot.urdf")
    silence_warnings()
    is_urdf = b"<robot" in text and b"<mujoco" not in text.partition(b"<robot")[0]
    with _explained(path):
        spec = mujoco.MjSpec.from_string(text) if is_urdf else mujoco.MjSpec.from_file(str(path))
        if is_urdf:
            _drop_visuals(spec)
        _take_in_assets(spec, path, is_urdf)
        complete(spec, path, is_urdf, base)
        spec.modelname = "model"
        spec.compile()
        mujoco.to_zip(spec, packed := io.BytesIO())
        opened(packed.getvalue()).compile()
    return packed.getvalue()


def opened(archive: bytes) -> Any:
    return mujoco.from_zip(io.BytesIO(archive))


def _drop_visuals(spec: Any) -> None:
    """A link is drawn as it collides, since its other meshes are heavy, and often in a format that MuJoCo lacks."""
    used = {geom.meshname for geom in spec.geoms}
    for mesh in [mesh for mesh in spec.meshes if mesh.name not in used]:
        spec.delete(mesh)
    spec.compiler.discardvisual = False  # or the floor would lose its pattern


def _take_in_assets(spec: Any, path: Path, is_urdf: bool) -> None:
    """Each gets a name of its own, with no folder."""
    assets: dict[str, bytes] = {}

    def taken(name: str, folder: str, what: str) -> str:
        found = _find(name, folder, path, what)
        assets[own := f"{len(assets)}{found.suffix.lower()}"] = found.read_bytes()
        if is_urdf and own.endswith(".obj"):  # MuJoCo would read only the first of its objects
            assets[own] = re.sub(rb"(?m)^(o|g|usemtl)\s.*$", b"", assets[own])
        return own

    for what, parts in ("mesh", spec.meshes), ("height field", spec.hfields), ("skin", spec.skins):
        for part in (part for part in parts if part.file):
            if what == "mesh" and not (part.file.lower().endswith(_MESHES) or part.content_type):
                raise UsageError(f"{path} has the mesh {part.file}, and MuJoCo reads only STL and OBJ. Convert it.")
            part.name = part.name or Path(part.file).stem
            part.file = taken(part.file, getattr(part, "compiler", spec.compiler).meshdir, what)
    for texture in spec.textures:
        if texture.file:
            texture.name = texture.name or Path(texture.file).stem
            texture.file = taken(texture.file, texture.compiler.texturedir, "texture")
        texture.cubefiles = [name and taken(name, texture.compiler.texturedir, "texture") for name in texture.cubefiles]
    spec.assets, spec.meshdir, spec.texturedir = assets, "", ""


def _find(name: str, folder: str, model: Path, what: str) -> Path:
    """As it is named. A path from another machine or a ROS package is tried with ever less of its beginning."""
    home, parts = model.absolute().parent, Path(re.sub(r"^\w+://", "", name).replace("\\", "/")).parts
    places = [home / folder, home, *home.parents[:_PARENTS]]
    for path in (place.joinpath(*parts[first:]) for first in range(len(parts)) for place in places):
        if path.is_file() and (len(parts) == 1) <= (path.parent in places[:2]):
            return path
    expected = Path(model.parent, folder, *parts[name.startswith("package://") :])
    raise UsageError(f"{model} needs the {what} {name}, which is missing. Put it at {expected}, or mend its path.")
