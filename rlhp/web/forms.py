"""What requests may carry, and reading them so that a refusal names the cause."""

import unicodedata
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    Json,
    StrictBool,
    StrictFloat,
    StrictInt,
    StringConstraints,
    ValidationError,
    model_validator,
)
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from rlhp.core.labels import Answer, BestWorst, Choice, Source
from rlhp.core.remarks import LONGEST_NOTE
from rlhp.core.view import MOST_CHARTED, angles_in
from rlhp.terms.poses import MOST_POSES, Order
from rlhp.web.guard import most_bytes, too_large

MAX_NAME_LENGTH = 64
_MAX_ID = 2**53


def _printable(name: str) -> str:
    if any(unicodedata.category(character) == "Cc" for character in name):
        raise ValueError("a name cannot hold control characters")
    return name


def _two_angles(camera: str) -> str:
    if angles_in(camera) is None:
        raise ValueError("give two angles in degrees, such as 135,-20")
    return camera


Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH), AfterValidator(_printable)
]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_NOTE)]
Id = Annotated[int, Field(ge=0, le=_MAX_ID)]
StrictId = Annotated[StrictInt, Field(ge=0, le=_MAX_ID)]


class _Body(BaseModel):
    """Unknown keys are refused: a misspelt `source` would pass a program's labels off as a person's."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Correction(_Body):
    """clips: the paths of those that were judged. Whether the answer fits its query is for the database to say."""

    choice: Choice | None = None
    best: StrictId | None = None
    worst: StrictId | None = None
    labeller: Name | None = None
    clips: list[str] | None = None

    @model_validator(mode="after")
    def _has_one_answer(self) -> Self:
        given = [name for name in ("choice", "best", "worst") if getattr(self, name) is not None]
        if given not in (["choice"], ["best", "worst"]):
            raise ValueError(f"give either choice, or best and worst. It has {' and '.join(given) or 'none of them'}")
        return self

    @property
    def answer(self) -> Answer:
        if self.choice:
            return self.choice
        assert self.best is not None and self.worst is not None
        return BestWorst(self.best, self.worst)


class NewLabel(Correction):
    query: StrictId
    labeller: Name
    source: Source = "human"
    seconds: float | None = Field(None, ge=0)
    instructions_id: str | None = None


class Standing(_Body):
    ids: list[StrictId]
    withdrawn: StrictBool
    labeller: Name | None = None


class Resumption(_Body):
    """count, steps: so many more labels and steps. By default, the run grows only as `resume` makes it."""

    count: Annotated[StrictInt, Field(ge=0, le=10_000)] = 0
    steps: Annotated[StrictInt, Field(ge=0, le=10**10)] | None = None


class Control(_Body):
    action: Literal["pause", "unpause", "keep_labelling", "more_labels", "finish"]
    count: Annotated[StrictInt, Field(ge=1, le=10_000)] = 20


class _Signed(_Body):
    labeller: Name
    source: Source = "human"


class NewMark(_Signed):
    """clip: a query's, by its place, its side or its path. With no query, the path of any clip or stage's episode."""

    query: StrictId | None = None
    clip: StrictId | str
    start: StrictFloat
    end: StrictFloat
    good: StrictBool


class MarkChange(_Body):
    good: StrictBool | None = None
    withdrawn: StrictBool | None = None
    labeller: Name | None = None


class NewNote(_Signed):
    text: Text
    query: StrictId | None = None
    kind: Literal["note", "wish"] = "note"


class NewVerdict(_Signed):
    """stage: the one whose episodes were watched. text: what is wrong."""

    accepted: StrictBool
    stage: StrictId | None = None
    stage_version: str | None = None
    text: Text | None = None


class Suggestion(_Body):
    text: str


class VerdictParameters(BaseModel):
    watching: bool = False


class NewTerm(_Body):
    formula: str
    weight: StrictFloat | None = None
    name: str | None = None


class FixedWeight(_Body):
    """fixed: 0 removes the term, and None leaves its weight to the labels."""

    formula: str
    fixed: StrictFloat | None


Camera = Annotated[str, AfterValidator(_two_angles)]
Pose = dict[str, Annotated[float, Field(allow_inf_nan=False, ge=-1e6, le=1e6)]]


class NewView(_Body):
    """What is left out stays, and None is the default."""

    camera: Camera | None = None
    chart: list[str] | None = Field(None, max_length=MOST_CHARTED)


class StillParameters(BaseModel):
    camera: Camera | None = None
    pose: Json[Pose] = {}


class NewPoses(_Body):
    """seconds: of one round of a loop."""

    poses: list[Pose] = Field(min_length=1, max_length=MOST_POSES)
    order: Order = "in_order"
    seconds: float = Field(2.0, ge=0.2, le=60)


class TermParameters(BaseModel):
    formula: str


class QueryParameters(BaseModel):
    labeller: Name
    after: Id | None = None


class PageParameters(BaseModel):
    order: Literal["oldest", "newest", "disputed"] = "oldest"
    offset: Id = 0
    limit: int = Field(100, ge=1, le=1000)
    standing: Literal["in_force", "withdrawn", "all"] = "in_force"
    id: Id | None = None
    labeller: str | None = None
    choice: Choice | None = None
    disputed: bool | None = None
    changed: bool | None = None


class LabelParameters(BaseModel):
    id: Id
    labeller: Name | None = None


Form = TypeVar("Form", bound=BaseModel)


def _refusal(error: ValidationError) -> HTTPException:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))[:80] or "The body"
    return HTTPException(400, f"{where}: {problem['msg'].removeprefix('Value error, ')}.")


def parameters(request: Request, form: type[Form]) -> Form:
    try:
        return form.model_validate({**request.query_params, **request.path_params})
    except ValidationError as error:
        raise _refusal(error) from None


async def data(request: Request) -> bytes:
    read = b""
    try:
        async for chunk in request.stream():  # a chunked body states no length beforehand
            read += chunk
            if len(read) > most_bytes(request):
                raise HTTPException(413, too_large(request))
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    return read


async def body(request: Request, form: type[Form]) -> Form:
    try:
        return form.model_validate_json(await data(request))
    except ValidationError as error:
        raise _refusal(error) from None
