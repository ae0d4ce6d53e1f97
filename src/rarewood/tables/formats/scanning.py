"""A kernel that reads well-formed rows of fields in one pass, two to three times as fast as Arrow.

It settles only plain decimal numbers. Any other field is a *word*, which is kept once for each
column and left for Python to interpret. It gives up on a chunk with anything irregular in it.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from rarewood.hashing import GOLDEN
from rarewood.jit import bare_inlined, bare_kernel

# What a byte means. From `_COMMENT` on they end a field that has no quotes. A line ends at
# `_NEWLINE`, or at a `_QUOTABLE_NEWLINE` outside quotes.
_ORDINARY, _PADDING, _QUOTE, _DECIMAL, _COMMENT, _IRREGULAR, _DELIMITER = range(7)
_NEWLINE, _QUOTABLE_NEWLINE = 7, 8
_ZERO, _MINUS, _PLUS, _E, _SPACE = b"0-+e "
_GAVE_UP, _TOO_MANY_WORDS = -1, -2
# A cell that holds a word is a NaN with these bits, plus the word's number.
_WORD_BITS = 0xFF800001
_MOST_WORDS = 1 << 22
_MOST_POWER = 280
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(-_MOST_POWER, _MOST_POWER + 1)])


@cache
def byte_meanings(
    delimiter: str,
    decimal: str,
    quotes: str,
    comment: str = "",
    irregular: str = "",
    multiline: bool = False,
) -> np.ndarray:
    """A dialect, in the form that `scan` takes."""
    meanings = np.full(256, _ORDINARY, np.uint8)
    for meaning, marks in (
        (_PADDING, " \t\r"), (_QUOTE, quotes), (_DECIMAL, decimal), (_COMMENT, comment),
        (_IRREGULAR, irregular), (_DELIMITER, delimiter),
        (_QUOTABLE_NEWLINE if multiline else _NEWLINE, "\n"),
    ):  # fmt: skip
        meanings[list(marks.encode())] = meaning
    return meanings


@dataclass(frozen=True)
class Scanned:
    cells: np.ndarray  # uint32 (n_columns, n_rows): the bits of a float32, or a word
    words: pa.Array
    owners: np.ndarray  # the column of each word

    def word_numbers(self, column: int) -> np.ndarray:
        """The position in `words` of each cell of a column of text."""
        return self.cells[column] - np.uint32(_WORD_BITS)

    def matrix(self, n_columns: int, values: np.ndarray) -> np.ndarray:
        """The first columns as float32 (n_rows, n_columns), with `values[k]` in place of word k."""
        cells = np.ascontiguousarray(self.cells[:n_columns])
        _replace_words(values.view(np.uint32), cells.reshape(-1))
        return cells.view(np.float32).T


def scan(
    data: bytes, meanings: np.ndarray, columns: np.ndarray, is_text: np.ndarray
) -> Scanned | None:
    """Read field j of each row into column `columns[j]`, or nowhere if that is -1.

    In the columns that are `is_text`, numbers are words too. Returns None if the chunk is irregular
    or has no rows, and raises `ArrowInvalid` if a word is not UTF-8.
    """
    text = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)
    most_rows = min(int(np.count_nonzero(text == ord("\n"))), len(text) // len(columns))
    cells = np.empty((len(is_text), most_rows), np.float32)
    letters = np.empty(len(text), np.uint8)
    # Enough for a column of identifiers and a few levels in each other column.
    room = 1 << (most_rows + 8 * len(is_text)).bit_length()
    n_rows = _TOO_MANY_WORDS
    while n_rows == _TOO_MANY_WORDS:
        room = min(room, _MOST_WORDS)
        slots, ends, owners = (np.zeros(n, np.int32) for n in (2 * room, room + 1, room))
        n_rows, n_words = _scan(
            text, meanings, columns, is_text, slots, letters, ends, owners,
            cells, cells.view(np.uint32),
        )  # fmt: skip
        if room == _MOST_WORDS:
            break
        room *= 8
    if n_rows <= 0:
        return None
    words = pa.StringArray.from_buffers(n_words, pa.py_buffer(ends), pa.py_buffer(letters))
    words.validate(full=True)
    return Scanned(cells.view(np.uint32)[:, :n_rows], words, owners[:n_words])


_u = np.uint64  # Numba checks a signed index for being negative


@bare_inlined
def _past_padding(text: np.ndarray, meanings: np.ndarray, at: Any) -> Any:
    while meanings[text[at]] == _PADDING:
        at += _u(1)
    return at


@bare_inlined
def _digits(text: np.ndarray, at: Any, number: int) -> tuple[Any, int, int]:
    """Append digits to `number` while it can hold them: where they end, it, and how many fitted."""
    n_kept = 0
    while _ZERO <= text[at] <= _ZERO + 9:
        if number < 10**17:
            number, n_kept = 10 * number + text[at] - _ZERO, n_kept + 1
        at += _u(1)
    return at, number, n_kept


@bare_inlined
def _number(text: np.ndarray, meanings: np.ndarray, at: Any) -> tuple[Any, Any, bool]:
    """Where the number at `at` ends, its value, and whether that is `float32(float(number))`."""
    negative = text[at] == _MINUS
    start = at + _u(negative)
    at, digits, n_digits = _digits(text, start, 0)
    exponent = np.int64(at - start) - n_digits
    if meanings[text[at]] == _DECIMAL:
        at, digits, n_decimals = _digits(text, at + _u(1), digits)
        exponent, n_digits = exponent - n_decimals, n_digits + n_decimals
    if text[at] | 32 == _E:
        sign = text[at + _u(1)]
        start = at + _u(1) + _u((sign == _MINUS) | (sign == _PLUS))
        at, power, n_digits_of_power = _digits(text, start, 0)
        exponent += -power if sign == _MINUS else power
        n_digits = min(n_digits, n_digits_of_power)
    if n_digits == 0 or abs(exponent) > _MOST_POWER:
        return at, np.float32(0), False
    signed = np.float64(digits) * (1 - 2 * negative)
    value = signed * _POWERS[_u(_MOST_POWER + exponent)]
    # The product is within 5e-16 of the truth, which matters only halfway between two float32s.
    if np.float32(value * (1 - 1e-15)) == np.float32(value * (1 + 1e-15)):
        return at, np.float32(value), True
    # Large whole numbers often are halfway. A quotient of two exact floats is rounded correctly.
    value = signed / _POWERS[_u(_MOST_POWER - exponent)]
    return at, np.float32(value), digits < 2**53 and -22 <= exponent <= 0


@bare_inlined
def _copy_word(
    text: np.ndarray, meanings: np.ndarray, at: Any, letters: np.ndarray, end: Any
) -> tuple[Any, Any]:
    """Append a field to `letters[:end]`, less its quotes and padding. Returns both new ends."""
    if meanings[text[at]] != _QUOTE:
        start = end
        while meanings[text[at]] < _COMMENT:
            letters[end] = text[at]
            at, end = at + _u(1), end + _u(1)
        while end > start and meanings[letters[end - _u(1)]] == _PADDING:
            end -= _u(1)
        return at, end
    opening, at = at, at + _u(1)
    while at + _u(1) < len(text) and meanings[text[at]] not in (_IRREGULAR, _NEWLINE):
        if text[at] == text[opening]:
            at += _u(1)
            if text[at] != text[opening]:
                return _past_padding(text, meanings, at), end
        letters[end] = text[at]
        at, end = at + _u(1), end + _u(1)
    return opening, end  # where no field can end


@bare_inlined
def _slot(
    letters: np.ndarray, start: Any, end: Any, column: int,
    slots: np.ndarray, ends: np.ndarray, owners: np.ndarray,
) -> Any:  # fmt: skip
    """The place in a hash table that holds this word's number plus 1, or else an empty one."""
    key = _u(column) * GOLDEN
    for at in range(start, end):
        key = (key ^ _u(letters[at])) * GOLDEN
    slot = key >> _u(32) & _u(len(slots) - 1)
    while slots[slot]:
        word = _u(slots[slot] - 1)
        theirs, at = _u(ends[word]), start
        if owners[word] == column and _u(ends[word + _u(1)]) - theirs == end - start:
            while at < end and letters[at] == letters[theirs + at - start]:
                at += _u(1)
            if at == end:
                break
        slot = slot + _u(1) & _u(len(slots) - 1)
    return slot


@bare_kernel
def _scan(
    text: np.ndarray,
    meanings: np.ndarray,
    columns: np.ndarray,
    is_text: np.ndarray,
    slots: np.ndarray,
    letters: np.ndarray,
    ends: np.ndarray,
    owners: np.ndarray,
    values: np.ndarray,
    bits: np.ndarray,
) -> tuple[int, int]:
    """The numbers of rows and words. `text` ends with a newline; `bits` is a view of `values`."""
    at, n_rows, n_words, newline = _u(0), 0, 0, meanings[text[-1]]
    while at < len(text):
        at = _past_padding(text, meanings, at)
        if meanings[text[at]] == _COMMENT or meanings[text[at]] == newline:
            while meanings[text[at]] != newline:
                at += _u(1)
            at += _u(1)
            continue
        if n_rows == values.shape[1]:
            return _GAVE_UP, 0
        filled = False
        for j, column in enumerate(columns):
            at, settled = _past_padding(text, meanings, at), False
            if column >= 0 and not is_text[_u(column)]:
                quoted = meanings[text[at]] == _QUOTE
                after, value, settled = _number(text, meanings, at + _u(quoted))
                if settled and (not quoted or text[after] == text[at]):
                    after = _past_padding(text, meanings, after + _u(quoted))
                    settled = meanings[text[after]] >= _DELIMITER
                else:
                    settled = False
                if settled:
                    at, filled, values[_u(column), _u(n_rows)] = after, True, value
            if not settled:
                start = _u(ends[n_words])
                at, end = _copy_word(text, meanings, at, letters, start)
                filled |= end > start and letters[start] > _SPACE
                if column >= 0:
                    slot = _slot(letters, start, end, column, slots, ends, owners)
                    if not slots[slot]:
                        if n_words == len(owners):
                            return _TOO_MANY_WORDS, 0
                        owners[n_words], ends[n_words + 1] = column, end
                        n_words += 1
                        slots[slot] = n_words
                    bits[_u(column), _u(n_rows)] = _WORD_BITS - 1 + slots[slot]
            if meanings[text[at]] != (_DELIMITER if j < len(columns) - 1 else newline):
                return _GAVE_UP, 0
            at += _u(1)
        if not filled:  # spreadsheets save an empty row as bare separators
            return _GAVE_UP, 0
        n_rows += 1
    return n_rows, n_words


@bare_kernel
def _replace_words(values: np.ndarray, cells: np.ndarray) -> None:
    for i in range(len(cells)):
        if cells[i] >= _WORD_BITS:
            cells[i] = values[_u(cells[i] - _WORD_BITS)]
