"""The settings of a language model's server."""

from typing import Any
from urllib.parse import urlsplit

from pydantic import field_validator

from rlhp.config.section import Group, Section, setting

KEY_VARIABLE = "RLHP_MODEL_KEY"
HOLDS_A_SECRET = f"it may hold no password and no query, since it is stored. Put the key in {KEY_VARIABLE}"
_REQUESTS_FOR_TERMS, _REQUESTS_A_LABEL = 60, 3


class ModelSettings(Section):
    """It turns words into terms, and labels under --teacher model."""

    group = Group.MODEL

    url: str | None = setting(
        None,
        f"an OpenAI-compatible server, such as http://127.0.0.1:11434/v1. Its key is read from {KEY_VARIABLE}",
        flat="model",
    )
    name: str | None = setting(None, "which of its models; by default its only one", min_length=1, flat="model_name")
    requests: int | None = setting(
        None,
        f"the most in a run; by default {_REQUESTS_FOR_TERMS}, and {_REQUESTS_A_LABEL} more for each label to give",
        ge=0,
        flat="model_requests",
    )
    tokens: int = setting(5_000_000, "no request is sent once a run has used so many tokens", ge=0, flat="model_tokens")
    timeout: float = setting(120.0, "seconds that one answer may take", gt=0, le=3600, flat="model_timeout")
    at_once: int = setting(4, "requests for labels that run side by side", ge=1, le=64, flat="model_at_once")

    @field_validator("url", mode="before")
    @classmethod
    def _be_an_address(cls, value: Any) -> Any:
        if not isinstance(value, str) or not (value := value.strip()):
            return value or None
        if "@" in value or "?" in value:
            raise ValueError(HOLDS_A_SECRET)
        parts = urlsplit(value)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.fragment:
            raise ValueError("it should be an address such as http://127.0.0.1:11434/v1")
        return value.rstrip("/").removesuffix("/chat/completions")

    def most_requests(self, labels: int) -> int:
        """labels: that the model is to give."""
        return _REQUESTS_FOR_TERMS + _REQUESTS_A_LABEL * labels if self.requests is None else self.requests

    def idle(self, spec: Any) -> dict[str, str | bool]:
        return dict.fromkeys(self.fields().keys() - {"model"}, not self.url and "there is no --model")
