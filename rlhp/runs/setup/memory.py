"""The room for memory that a new run gets."""

from collections.abc import Mapping, Sequence

from rlhp.config.modes import Mode
from rlhp.core.checkpoint import Checkpoint, part
from rlhp.core.errors import UsageError
from rlhp.policy.memory.remembering import stored_slots
from rlhp.reward.model.fit import formulas_in
from rlhp.runs.job import Job
from rlhp.storage.run_folder import POLICY_CHECKPOINTS, REWARD_CHECKPOINTS
from rlhp.terms.given import GivenTerm
from rlhp.terms.memory import LIBRARY_MEMORY
from rlhp.terms.room import SPARE_FOR_WORDS, SPARE_MEMORY, Room, remembered


def first_room(job: Job, terms: Sequence[GivenTerm], loaded: Mapping[str, Checkpoint]) -> Room:
    """loaded: the checkpoints that it starts from. A policy among them keeps its slots."""
    settings, models = job.settings, {kind: part("model", found.arrays) for kind, found in loaded.items()}
    slots = stored_slots(models[POLICY_CHECKPOINTS]).size if POLICY_CHECKPOINTS in models else None
    if not settings.has_term_reward or job.mode is Mode.ORIGINAL_REWARDS:
        return Room(slots or 0)
    no_memory = settings.flat()["no_memory"]
    library = 0 if no_memory or settings.flat()["only_terms"] or job.has_own_learner else LIBRARY_MEMORY
    if job.mode is not Mode.PREFERENCES:
        return Room(slots, library)
    earlier, given = formulas_in(loaded.get(REWARD_CHECKPOINTS)), [term.formula for term in terms]
    inherited, own, needed = map(remembered, (earlier, given, earlier + given))
    if job.has_own_learner:  # each slot is one more number in its observations
        return Room(needed, 0, needed - own)
    if slots is None:
        keeps_inputs = no_memory and settings.learner.plugin and not needed
        spare = SPARE_FOR_WORDS if settings.model.url or job.has_page else SPARE_MEMORY
        return Room(library + inherited + own + (0 if keeps_inputs else spare), library, inherited)
    if needed > slots:
        raise UsageError(
            f"The reward's terms remember {needed} number{'s' * (needed != 1)}, and the policy to start from has room "
            f"for {slots}. Leave out --load_policy_ckpt_dir, or a term with memory."
        )
    return Room(slots, library if library + needed <= slots else 0, needed - own)
