"""What a column of texts holds, and a hash that ignores how each text was typed or stored."""

import functools
import hashlib
import os
import re
import unicodedata
from collections import Counter
from typing import Literal

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from ...core.hashing import Hashes, hash_texts
from ...core.tables import Array
from ..sampling import most, spaced

# A "sequence" is any content without spaces: DNA, a peptide, SMILES, a path, Chinese.
TextKind = Literal["file", "sequence", "prose", "code", "word"]
# These are what a row is about. A code names a row, and a word describes it.
CONTENT: tuple[TextKind, ...] = ("file", "sequence", "prose")

LONG_TEXT = 20  # bytes: more than a name has, and fewer than a sentence
SHORTEST_SEQUENCE = 8  # letters, as in a peptide
_SAMPLED_TEXTS = 50
_THREE_WORDS = re.compile(r"\S\s+\S+\s+\S")
# A path, the brackets and bonds of a structure, or capitals alone.
_STRUCTURED = re.compile(
    rf"(?=.*[a-zA-Z]).*([/\\()\[\]=]|\.[a-zA-Z]\w+$)|[A-Z]{{{SHORTEST_SEQUENCE},}}$"
)
_ONE_KIND_OF_SPACE = bytes.maketrans(bytes(range(1, 32)), b" " * 31)


def text_kind(texts: Array) -> TextKind:
    """What most of these texts are. The name of their column plays no part."""
    sample = _sample(texts)
    if most(map(os.path.isfile, sample)):
        return "file"
    starts = [text[:200].strip() for text in sample]
    numbered = most(any(map(str.isdigit, text)) for text in starts)
    # UUIDs and digests are long too, but have digits and one length.
    is_long = most(len(text.encode(errors="replace")) >= LONG_TEXT for text in starts)
    is_long &= not (numbered and len(set(map(len, sample))) == 1)
    if is_long or most(_THREE_WORDS.search(text) or _STRUCTURED.match(text) for text in starts):
        return "prose" if most(" " in text for text in starts) else "sequence"
    return "code" if numbered else "word"


def hash_contents(texts: Array, kind: TextKind) -> Hashes:
    """One hash for texts that differ in case, spacing or Unicode form, and for equal files."""
    if kind == "file":
        return hash_texts(_file_contents(texts))
    return hash_texts(texts, functools.partial(normalised, fold_case=ignores_case(texts)))


def ignores_case(texts: Array) -> bool:
    """Case is style in prose and in sequences, but meaning in codes, paths and SMILES."""
    return most(" " in text or "".join(text.split()).isalpha() for text in _sample(texts))


def normalised(text: str, *, fold_case: bool) -> bytes:
    """UTF-8 in one Unicode form, and without spaces, other than those that part two numbers."""
    text = unicodedata.normalize("NFKC", text)
    encoded = (text.casefold() if fold_case else text).encode(errors="surrogatepass")
    data = np.frombuffer(encoded, dtype=np.uint8)
    is_space = (data <= ord(" ")) & (data > 0)
    kept = ~is_space
    if (is_digit := data - np.uint8(ord("0")) < 10).any():
        edges = np.flatnonzero(np.diff(is_space, prepend=False, append=False))
        starts, stops, is_digit = edges[::2], edges[1::2], np.append(is_digit, False)
        kept[starts[is_digit[starts - 1] & is_digit[stops]]] = True
    return data[kept].tobytes().translate(_ONE_KIND_OF_SPACE)


def word_table(texts: Array) -> sparse.csr_array:
    """A row for each text, with a 1 for each word that it holds."""
    words = CountVectorizer(
        analyzer=lambda text: (text or "")[:2000].casefold().split(), binary=True
    )
    return sparse.csr_array(words.fit_transform(texts))


def _file_contents(paths: Array) -> Array:
    """A digest in place of each path. Only files that share their size with another are read."""
    sizes = {path: os.path.getsize(path) for path in set(paths) if path and os.path.isfile(path)}
    n_of_size = Counter(sizes.values())
    digests = {}
    for path, size in sizes.items():
        if size and n_of_size[size] > 1:
            with open(path, "rb") as file:
                digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return np.array([digests.get(path, path) for path in paths], dtype=object)


def _sample(texts: Array) -> list[str]:
    sample = [text for text in spaced(texts, _SAMPLED_TEXTS) if text]
    if len(sample) <= _SAMPLED_TEXTS / 2:  # only then is it worth a pass over all texts
        sample = spaced(texts[texts.astype(bool)], _SAMPLED_TEXTS).tolist()
    return sample
