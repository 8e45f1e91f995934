"""Reads an MJCF or URDF file, and packs the model with all that it names."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import mujoco

from rlhp.core.errors import UsageError
from rlhp.core.model_files import KEPT
from rlhp.core.text import read_text
from rlhp.envs.mujoco.physics import silence_warnings
from rlhp.envs.robot.completion import complete

_MOST_MIB = 64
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
    except (ValueError, BadZipFile, mujoco.FatalError) as error:
        cause = " ".join(str(error).removeprefix("Error: ").split())[:400].rstrip(".")
        mend = next((mend for sign, mend in _MENDS.items() if re.search(sign, cause)), "Mend the file there.")
        raise UsageError(f"MuJoCo cannot read {path}: {cause}. {mend}") from None


def archived(path: Path, base: str | None) -> bytes:
    """base: "fixed" or "free", where the user has said."""
    if not path.is_file():
        raise UsageError(f"There is no file {path}. Give the path of an MJCF or URDF file.")
    silence_warnings()
    if path.name.endswith(KEPT):
        with _explained(path):
            opened(kept := path.read_bytes()).compile()
        return kept
    tags = re.sub(r"(?s)<!--.*?-->", "", text := read_text(path, "robot's file", _MOST_MIB))
    if "<xacro:" in tags:
        raise UsageError(f"{path} has xacro's macros. Expand them first: xacro {path.name} > robot.urdf")
    is_urdf = "<robot" in tags and "<mujoco" not in tags.partition("<robot")[0]
    name = str(path.absolute().with_suffix(".xml"))  # MuJoCo goes by that ending, and finds includes from the folder
    with _explained(path):
        spec = mujoco.MjSpec.from_string(text) if is_urdf else mujoco.MjSpec.from_file(name, {name: text.encode()})
        if is_urdf:
            _drop_visuals(spec)
        _take_in_assets(spec, path, _attached(tags, path), is_urdf)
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


def _attached(tags: str, path: Path) -> dict[str, Path]:
    """The files of the models that it attaches, by the prefix that their parts get."""

    def each(tag: str) -> list[dict[str, str]]:
        return [dict(re.findall(r"""(\w+)\s*=\s*["']([^"']*)""", one)) for one in re.findall(f"<{tag}\\s[^>]*", tags)]

    files = {one.get("name"): path.parent / one["file"] for one in each("model") if "file" in one}
    found = {one.get("prefix", ""): files.get(one.get("model")) or files.get(None) for one in each("attach")}
    return {prefix: file for prefix, file in found.items() if file}


def _take_in_assets(spec: Any, path: Path, attached: dict[str, Path], is_urdf: bool) -> None:
    """Each gets a name of its own, with no folder."""
    assets: dict[str, bytes] = {}

    def taken(part: Any, name: str, folder: str, what: str) -> str:
        prefix = max(filter(part.name.startswith, attached), key=len, default=None)
        found = _find(name, folder, [path] if prefix is None else [attached[prefix], path], what)
        assets[own := f"{len(assets)}{found.suffix.lower()}"] = found.read_bytes()
        if is_urdf and own.endswith(".obj"):  # MuJoCo would read only the first of its objects
            assets[own] = re.sub(rb"(?m)^(o|g|usemtl)\s.*$", b"", assets[own])
        return own

    for what, parts in ("mesh", spec.meshes), ("height field", spec.hfields), ("skin", spec.skins):
        for part in (part for part in parts if part.file):
            if what == "mesh" and not (part.file.lower().endswith(_MESHES) or part.content_type):
                raise UsageError(f"{path} has the mesh {part.file}, and MuJoCo reads only STL and OBJ. Convert it.")
            part.name = part.name or Path(part.file).stem
            part.file = taken(part, part.file, getattr(part, "compiler", spec.compiler).meshdir, what)
    for texture in spec.textures:
        if texture.file:
            texture.name = texture.name or Path(texture.file).stem
            texture.file = taken(texture, texture.file, texture.compiler.texturedir, "texture")
        texture.cubefiles = [
            name and taken(texture, name, texture.compiler.texturedir, "texture") for name in texture.cubefiles
        ]
    spec.assets, spec.meshdir, spec.texturedir = assets, "", ""


def _find(name: str, folder: str, models: list[Path], what: str) -> Path:
    """As it is named. A path from another machine or a ROS package is tried with ever less of its beginning."""
    parts = Path(re.sub(r"^\w+://", "", name).replace("\\", "/")).parts
    for home in (model.absolute().parent for model in models):
        places = [home / folder, home, *home.parents[:_PARENTS]]
        for path in (place.joinpath(*parts[first:]) for first in range(len(parts)) for place in places):
            if path.is_file() and (len(parts) == 1) <= (path.parent in places[:2]):
                return path
    expected = Path(models[0].parent, folder, *parts[name.startswith("package://") :])
    raise UsageError(f"{models[0]} needs the {what} {name}, which is missing. Put it at {expected}, or mend its path.")
