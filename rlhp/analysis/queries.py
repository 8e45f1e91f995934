"""New queries as files, with a sheet to fill in."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from rlhp.config.preferences import PersonSettings
from rlhp.core.answer_model import AnswerModel
from rlhp.core.errors import ReplayError, UsageError
from rlhp.core.imports import NOTHING
from rlhp.core.seeding import generator
from rlhp.core.segments import Capture, Recording
from rlhp.envs.make import cameras, capture_for_clips, next_capture
from rlhp.exchange.sheet import CLIP_COLUMNS
from rlhp.preferences.selection import Selector, twins_first
from rlhp.runs.setup.settings import with_plugins
from rlhp.runs.stored.run import StoredRun
from rlhp.runtime.messages import Scores
from rlhp.storage.database import Database
from rlhp.storage.files import write_atomically
from rlhp.storage.query_tables import EXPORTED
from rlhp.storage.tables import to_csv
from rlhp.video import gif, mp4
from rlhp.video.charts import in_clip
from rlhp.video.defects import defect_of
from rlhp.video.renderer import Renderer
from rlhp.web.files import page_as_file

SHEET = "queries.csv"
_DRAWN_SEGMENTS = 16  # those whose every step is drawn are slow to make
_SIDES = ("left", "right")


def export(
    run: StoredRun, database: Database, folder: Path, n: int, size: int, kind: str, report: Callable[[float], None]
) -> int:
    """Returns the number of queries, each of `size` clips. They are in the database before any file names them."""
    with closing(Renderer(run.spec)) as renderer:

        def filmed(capture: Capture) -> list[list[tuple[Recording, bytes]]]:
            chosen, found, defects = _choose(run, database, n, size, capture), [], []
            for done, recordings in enumerate(chosen, 1):
                try:
                    clips = [renderer.submit_watched(recording, recordings).result() for recording in recordings]
                except ReplayError:
                    return filmed(next_capture(run.spec, capture))
                if defect := defect_of(*clips):
                    defects.append(defect)
                else:
                    found.append([(recording, clip.mp4) for recording, clip in zip(recordings, clips, strict=True)])
                report(done / len(chosen))
            if not found:
                raise UsageError(f"{run.spec.id}'s clips are {defects[0]}, so nobody could judge them. Mend render().")
            return found

        queries = filmed(capture_for_clips(run.spec))
    with database.transaction():
        stored = [database.add_query(*(database.add_segment(*each) for each in query)) for query in queries]
        database.set_state(EXPORTED, [*(database.state(EXPORTED) or ()), *(query.id for query in stored)])

    places = _SIDES if size == 2 else CLIP_COLUMNS[:size]
    head = ("pair", "left_clip", "right_clip", "choice") if size == 2 else ("query", *places, "best", "worst", "choice")
    rows, charts = [], dict[str, Any]()
    for number, query in enumerate(queries, 1):
        names = [f"{number:04d}_{place}_{r.segment.id}.{kind}" for place, (r, _) in zip(places, query, strict=False)]
        for name, (_, clip) in zip(names, query, strict=True):
            charts |= {name: chart} if kind == "mp4" and (chart := in_clip(clip)) else {}
            write_atomically(folder / name, clip if kind == "mp4" else gif.encode(mp4.decode(clip), run.spec.fps))
        rows.append(dict(zip(head, (number, *names), strict=False)))
    title = f"{'Pairs' if size == 2 else 'Queries'} from {run.spec.id}"
    person = run.settings.person.model_copy(
        update={"instructions": database.wish() or run.settings.person.instructions}
    )
    write_atomically(folder / "index.html", page(title, person, run.spec.fps, head, rows, charts))
    write_atomically(folder / SHEET, to_csv(head, rows))
    return len(queries)


def page(
    title: str,
    person: PersonSettings,
    fps: float,
    head: Sequence[str],
    rows: Sequence[Mapping[str, Any]],
    charts: Mapping[str, Any] | None = None,
) -> bytes:
    """The page's Label view, as a file that lies beside the clips. head, rows: the empty sheet's.

    charts: by a clip's name, since a page cannot read a file beside it.
    """
    content = {
        "title": title,
        "id": hashlib.sha256(json.dumps([person.instructions, rows]).encode()).hexdigest()[:32],
        "instructions": person.instructions,
        "timing": {"fps": fps, "pause_frames": person.n_pause_frames},
        "head": head,
        "rows": rows,
        "charts": charts or {},
    }
    return page_as_file("sheet", content)


def _choose(run: StoredRun, database: Database, n: int, size: int, capture: Capture) -> list[tuple[Recording, ...]]:
    """As the run would."""
    settings, purpose = run.settings, f"export {len(database.state(EXPORTED) or ())}"
    least = _DRAWN_SEGMENTS if cameras(run.spec, capture) else settings.selection.pool_sample
    played = run.new_segments(max(size * n, least), purpose, capture)
    sample = list({recording.segment.id: recording for recording in played}.values())
    segments, rng, scored = [r.segment for r in sample], generator(settings.run.seed, purpose), Scores(None)
    if run.has_ensemble and settings.selection.measure != "uniform":
        from rlhp.reward.fitter import query_scores
        from rlhp.reward.fitters import fitter_for

        dataset = run.dataset(database)
        scored = query_scores(fitter_for(run.ensemble), dataset, segments, AnswerModel(), rng)
    selection = with_plugins(settings, NOTHING, "query").with_flat(query_size=size).selection
    selector = Selector(segments, len(segments), scored, selection, rng)

    def is_new(pair: tuple[int, int]) -> bool:
        return not database.was_asked(*(segments[i].id for i in pair))

    if not (pairs := selector.pairs(n, twins_first(segments, is_new) if run.spec.is_charted else is_new)):
        raise UsageError(f"Every pair of the segments that {run.spec.id} shows has been asked already.")
    return [tuple(sample[i] for i in selector.filled(pair)) for pair in pairs]
