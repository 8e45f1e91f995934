"""Which names of environments are robots' files."""

KEPT = "robot.zip"  # a run folder's copy
_SUFFIXES = ".xml", ".urdf", ".mjcf", ".xacro", KEPT


def is_model_file(env_id: str) -> bool:
    return env_id.lower().endswith(_SUFFIXES)
