"""Text as a fixed row of flags, by the hashing trick. Stored weights depend on every detail of it."""

import re
import zlib
from functools import lru_cache
from itertools import pairwise

import numpy as np
from gymnasium import spaces

FLAGS = 128


class Words(spaces.MultiBinary):
    """The space of `hashed_words`, which stands in for one of text."""

    def __init__(self) -> None:
        super().__init__(FLAGS)


def hashed_words(text: str) -> np.ndarray:
    """int8 [128]: two flags for each word, so that few words are confused, and one for each pair of neighbours."""
    return flags_of(text).copy()


@lru_cache(maxsize=1024)
def flags_of(text: str) -> np.ndarray:
    words, flags = re.findall(r"\w+|\S", text.casefold()), np.zeros(FLAGS, np.int8)
    for token in (*words, *map(" ".join, pairwise(words))):
        code = zlib.crc32(token.encode(errors="replace"))
        flags[code % FLAGS] = 1
        if " " not in token:
            flags[(code >> 16) % FLAGS] = 1
    return flags
