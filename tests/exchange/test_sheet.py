import codecs
import contextlib
import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhp.core.errors import UsageError
from rlhp.exchange import exporting, importing, sheet
from rlhp.storage.database import Database
from tests.support.parts import add_query

A, B, C = (digit * 32 for digit in "a1c")
HEAD = "left_clip,right_clip,choice\n"
WRITTEN = {
    "left": ["left", "L", "Left is better"],
    "right": ["right", "R"],
    "equal": ["equal", "E", "tie", "Equally good"],
    "skip": ["skip", "can't tell"],
}
CASES = st.sampled_from([str, str.upper, str.lower, str.title])
SPACES = st.sampled_from(["", "", " ", "  ", "\N{NO-BREAK SPACE}"])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("sheets") / "queries.csv"


@st.composite
def sheets(draw):
    """A file's bytes, and the (left, right, choice) that it means."""

    def dressed(text):
        return draw(SPACES) + draw(CASES)(text) + draw(SPACES)

    columns = draw(
        st.permutations(["left_clip", "right_clip", "choice", *draw(st.sets(st.sampled_from(["pair", "Notes"])))])
    )
    rows = [["Paires à juger; merci, Zoé"], []] * draw(st.booleans())
    rows.append([dressed(name.replace("_", draw(st.sampled_from("_ -")))) for name in columns])
    meant = []
    for number, choice in enumerate(draw(st.lists(st.sampled_from([*WRITTEN, None]), max_size=6))):
        left, right = f"{number:032x}", f"{number + 255:032x}"
        cells = {
            "left_clip": dressed(f"{number:04d}_left_{left}.mp4"),
            "right_clip": dressed(f"https://clips.example/{C}/{right}.gif"),
            "choice": dressed(draw(st.sampled_from(WRITTEN[choice])) if choice else ""),
            "pair": str(number),
            "Notes": draw(st.text('é ,;"\t\nleft=', max_size=8)),
        }
        rows += [[cells[name] for name in columns], *draw(st.lists(st.sampled_from([[], [""] * 4]), max_size=2))]
        meant += [(left, right, choice)] * bool(choice)
    text = io.StringIO()
    form = {
        "delimiter": draw(st.sampled_from(",;\t|")),
        "quoting": draw(st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])),
    }
    csv.writer(text, **form).writerows(rows)
    saved = text.getvalue().replace("\r\n", draw(st.sampled_from(["\n", "\r\n", "\r"])))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"]))
    return saved.encode(encoding), meant


@given(sheets())
def test_every_accepted_form_gives_the_same_labels(path, made):
    path.write_bytes(made[0])
    assert [(answer.left, answer.right, answer.choice) for answer in sheet.read(path).answers] == made[1]


@given(sheets(), st.integers(0, 999), st.integers(0, 40), st.binary(max_size=6) | st.sampled_from([b'"', b"\n", b"\0"]))
def test_a_damaged_sheet_is_read_or_refused_and_never_crashes(path, made, place, lost, junk):
    data, place = made[0], place % len(made[0])
    path.write_bytes(data[:place] + junk + data[place + lost :])
    try:
        assert {answer.choice for answer in sheet.read(path).answers} <= set(WRITTEN)
    except UsageError as error:
        assert str(path) in str(error) and len(str(error).splitlines()) == 1


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"{HEAD}{A},{B},left\n\n{A},{C},both\n", "row 4: the choice 'both' is unclear"),
        (f"{HEAD}{A},{B},1\n", "row 2: the choice '1' is unclear"),
        (f"{HEAD}{A},1.1E+31,left\n", "row 2: right_clip is '1.1E\\+31'"),
        (f'{HEAD}{A},{B},"left\n{A},{C},right\n', "row 2: a quotation mark"),
        (f"{HEAD}{A},{B},,left\n", "row 2: the answer stands to the right"),
        (f"left_clip,right_clip,choice,Choice\n{A},{B},left,right\n", "row 1: two columns are called choice"),
        (f"left_clip,right_clip,choice,mine\n{A},{B},,\n{A},{C},,Left\n", "row 3: choice is empty, and 'Left' is in"),
        (f"{A},{B},left\n{HEAD}", "row 1: a pair stands above"),
        (f"{A},{B},left\n", "no row that names the columns"),
        ("PK\x03\x04", "Save it as CSV"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_row(path, text, problem):
    path.write_text(text)
    with pytest.raises(UsageError, match=problem):
        sheet.read(path)


def test_a_sheet_past_the_limit_is_refused_unread(path):
    with path.open("wb") as file:
        file.truncate(1 << 40)
    with pytest.raises(UsageError, match="larger than 20 MiB"):
        sheet.read(path)
    path.unlink()


@pytest.fixture
def database():
    with contextlib.closing(Database(None, create=True)) as database:
        yield database


def imported(database, path, text):
    path.write_text(text)
    return importing.store(sheet.read(path).answers, path, database, "imported", 0)


def test_all_is_imported_or_nothing_and_only_once(database, path):
    one, two = add_query(database, 1), add_query(database, 2)
    good = f"{HEAD}{one.left},{one.right},left\n{two.right},{two.left},left\n"
    for bad, problem in {
        f"{one.left},{two.right},l": "never paired",
        f"{one.left},{one.right},r": "another answer",
    }.items():
        with pytest.raises(UsageError, match=f"row 4: .*{problem}"):
            imported(database, path, good + bad)
        assert database.counts().labels == database.counts().revision == 0
    assert [imported(database, path, good) for _ in range(2)] == [2, 0]
    assert [(x.query, x.choice, x.source) for x in database.labels()] == [
        (1, "left", "imported"),
        (2, "right", "imported"),
    ]
    assert database.counts().new == 0


@pytest.mark.parametrize("write", [exporting.as_csv, exporting.as_json_lines])
def test_exported_labels_stay_text_and_are_known_again(database, path, write):
    names = ["=1+1", "@a", "-b", 'Zoé, "Z"', "'quoted"]
    for number, name in enumerate(names):
        database.add_label(add_query(database, number).id, "equal", name, "model", 0)
    text = write(database).decode()
    if write is exporting.as_csv:
        assert [row["labeller"] for row in csv.DictReader(io.StringIO(text))] == ["'=1+1", "'@a", "'-b", *names[3:]]
    assert imported(database, path, text) == 0
    with contextlib.closing(Database(None, create=True)) as other:
        for number in range(len(names)):
            add_query(other, number)
        assert imported(other, path, text) == len(names)
        assert [(label.labeller, label.source) for label in other.labels()] == [(name, "model") for name in names]


def test_a_withdrawn_label_does_not_come_back_but_another_answer_does(database, path):
    query = add_query(database, 1)
    assert imported(database, path, f"{HEAD}{query.left},{query.right},left") == 1
    database.withdraw(1)
    assert imported(database, path, f"{HEAD}{query.left},{query.right},left") == 0
    assert database.labels() == []
    assert imported(database, path, f"{HEAD}{query.left},{query.right},right") == 1


def test_notes_and_their_heading_may_have_two_lines_and_name_a_clip(path):
    path.write_text(f'left_clip,right_clip,"My\nnotes",choice\n{A},{B},"hard,\nbut see {C}.mp4",left\n')
    assert [answer.choice for answer in sheet.read(path).answers] == ["left"]


def test_an_accent_is_one_however_it_is_composed_and_excel_is_told_the_encoding(database, path):
    for number, name in enumerate(["Zo\u00eb", "Zoe\u0308"]):
        query = add_query(database, number)
        imported(database, path, f"labeller,{HEAD}{name},{query.left},{query.right},left")
    assert [label.labeller for label in database.labels()] == ["Zo\u00eb"] * 2
    assert exporting.as_csv(database).startswith(codecs.BOM_UTF8)


def test_a_corrected_label_stays_so_whichever_sheet_is_imported_and_an_export_names_who_did_it(database, path):
    query = add_query(database, 1)
    imported(database, path, sheet_text := f"{HEAD}{query.left},{query.right},left")
    database.correct(1, "right", "South")
    exported = exporting.as_csv(database).decode("utf-8-sig")
    assert exported.splitlines()[0].endswith("corrected_by") and exported.splitlines()[1].endswith(",South")
    assert [imported(database, path, text) for text in (sheet_text, exported)] == [0, 0]
    assert [(label.choice, label.corrected_by) for label in database.labels()] == [("right", "South")]
