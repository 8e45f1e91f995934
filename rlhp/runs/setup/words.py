"""What is settled about a language model before a run begins."""

from collections.abc import Callable, Sequence

from rlhp.config.preferences import MODEL, VAGUE_INSTRUCTIONS
from rlhp.config.settings import Settings
from rlhp.core.errors import UsageError
from rlhp.core.spec import EnvSpec
from rlhp.envs.signal_ranges import signal_ranges
from rlhp.language import proposals
from rlhp.language.prompts import for_terms
from rlhp.language.scene import Scene
from rlhp.language.server import Server, check_installed
from rlhp.storage.database import Database
from rlhp.terms.given import GivenTerm, has_guesses
from rlhp.terms.room import Room

_FOR_TERMS = "your instructions and notes, the signals' names and ranges, the reward's terms, and some clips' signals"


def check_model(settings: Settings) -> None:
    """Also where no label is wanted yet, since the page can ask for more."""
    if settings.teacher.name == MODEL:
        if not settings.model.url:
            raise UsageError("--teacher model needs --model, the address of its server.")
        if settings.selection.query_size > 2:
            raise UsageError("--teacher model judges pairs. Leave out --query_size.")
        if settings.person.instructions.strip() in ("", VAGUE_INSTRUCTIONS):
            raise UsageError('--teacher model must be told what to judge by, with --instructions "…".')
    if settings.asks_a_model:
        check_installed()


def what_is_sent(settings: Settings, spec: EnvSpec) -> str:
    sent = [_FOR_TERMS] * settings.takes_words
    if settings.teacher.name == MODEL:
        shown = " and ".join(["signals"] * (not spec.is_image) + ["a few frames"] * spec.renders)
        sent.append(f"{'' if sent else 'your instructions, and '}the {shown} of each clip that it judges")
    return f"Sent to {settings.model.url}: {'; '.join(sent)}."


def rests_on_words(settings: Settings, terms: Sequence[GivenTerm]) -> bool:
    """Whether a new run has nothing to learn from but the terms that a model is to write."""
    has_other = settings.labels.n_prefs or settings.loading.prefs_dirs or settings.reward.load_ckpt_dir
    is_told = settings.person.instructions.strip() not in ("", VAGUE_INSTRUCTIONS)
    return bool(settings.takes_words and settings.model.url and is_told and not (has_other or has_guesses(terms)))


def first_terms(
    settings: Settings, spec: EnvSpec, requests: Database, beside: Sequence[GivenTerm], tell: Callable[[str], None]
) -> tuple[GivenTerm, ...]:
    """For a caller that can do nothing without them, and so waits."""
    check_installed()
    scene = Scene(spec, signal_ranges(spec))
    prompt = for_terms(scene, settings.person.instructions.strip())
    terms, problems = proposals.ask(Server(settings.model, requests), prompt, scene, Room(), beside)
    if not terms:
        raise UsageError(f"The model wrote no term that can be used. {problems[0]} Try a more capable one.")
    for problem in problems:
        tell(f"Left out of the model's answer. {problem}")
    return proposals.adopted(beside, terms, Room())
