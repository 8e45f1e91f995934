"""Text files, as people's editors and spreadsheets save them."""

import codecs
from pathlib import Path

from rlhp.core.errors import UsageError


def read_bounded(path: Path, what: str, most_mib: int) -> bytes:
    """A file that is too large is refused unread."""
    limit = most_mib << 20
    try:
        with path.open("rb") as file:
            data = b"" if path.stat().st_size > limit else file.read(limit + 1)
            if max(len(data), path.stat().st_size) > limit:
                raise UsageError(f"{path} is larger than {most_mib:,} MiB, which is the limit for a {what}.")
    except OSError as error:
        raise UsageError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    return data


def read_text(path: Path, what: str, most_mib: int) -> str:
    """With all line ends as \\n."""
    data = read_bounded(path, what, most_mib)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{path} is an office document, and a {what} is plain text. Save it as CSV or as text.")
    encodings = ["utf-8-sig", "cp1252", "mac_roman"]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-32" if data.startswith(codecs.BOM_UTF32_LE) else "utf-16"]
    elif b"\0" in data[:2]:
        encodings = ["utf-16-le" if data[0] else "utf-16-be"]
    for encoding in encodings:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n")
    raise UsageError(f"{path} is not text in an encoding that rlhp knows. Save it as UTF-8.")
