"""Kernels of the identity search. Each step is dearer than the last and sees fewer pairs.

1. An index of short words gives the places where two sequences agree.
2. Such a place counts if it extends, without gaps, to a score that chance seldom reaches.
3. The longest common subsequence bounds the identical letters of any alignment from above.
4. A local alignment in a band around the place counts them.
"""

import numpy as np

from rarewood.jit import inlined, kernel

# A sequence shorter than this is measured against this many letters of a longer one, so that a
# few letters are not "identical" to everything that contains them.
SHORTEST_FRAGMENT = 50
# Diagonals on either side of the shared word. The band widens by the difference in length, so
# that it holds a skipped exon.
BAND, WIDEST_BAND = 128, 1024
REACH = 48  # letters on either side of it, in the gapless extension
TRIES = 4  # bands for one pair: the first shared word may lie in a repeat
LONGEST_BOUNDED = 4096  # beyond this length the band is cheaper than the bound


@kernel
def hash_words(
    codes: np.ndarray, starts: np.ndarray, classes: np.ndarray, size: int, bits: int,
    out: np.ndarray,
) -> None:  # fmt: skip
    """Put in `out` the bucket of the word that starts at each letter, where a whole one fits."""
    mask = (1 << 4 * size) - 1
    for s in range(len(starts) - 1):
        word = 0
        for at in range(starts[s], starts[s + 1]):
            word = (word << 4 | classes[codes[at]]) & mask
            if at - starts[s] >= size - 1:
                mixed = np.uint64(word) * np.uint64(0x9E3779B97F4A7C15)
                out[at - size + 1] = mixed >> np.uint64(64 - bits)


@inlined
def _extend(
    a: np.ndarray, i: int, b: np.ndarray, j: int, scores: np.ndarray, drop: int
) -> int:  # fmt: skip
    """The best gapless score through a[i] and b[j], giving up `drop` below the best so far."""
    best = total = 0
    for step in range(min(REACH, len(a) - i, len(b) - j)):
        total += scores[a[i + step], b[j + step]]
        best = max(best, total)
        if total < best - drop:
            break
    total = best
    for step in range(1, min(REACH, i, j) + 1):
        total += scores[a[i - step], b[j - step]]
        best = max(best, total)
        if total < best - drop:
            break
    return best


@inlined
def _common_length(places: np.ndarray, length: int, b: np.ndarray, state: np.ndarray) -> int:
    """The longest common subsequence of `b` and the sequence whose letters' bits are `places`.

    This is the bit-vector recurrence V' = (V + (V & M)) | (V & ~M), whose zeros count it.
    """
    n_words = (length + 63) // 64
    for w in range(n_words):
        state[w] = ~np.uint64(0)
    common = 0
    for letter in b:
        carry = np.uint64(0)
        for w in range(n_words):
            old, match = state[w], places[letter, w]
            partial = old + (old & match)
            total = partial + carry
            carry = np.uint64((partial < old) | (total < partial))
            state[w] = total | (old & ~match)
        # A carry out of the top word is one more zero.
        common += carry != 0
    return common


@inlined
def _band(a: np.ndarray, b: np.ndarray) -> int:
    return min(BAND + abs(len(a) - len(b)), WIDEST_BAND)


@kernel
def identical_letters(
    a: np.ndarray, b: np.ndarray, diagonal: int, scores: np.ndarray, gap_open: int, gap_extend: int
) -> int:
    """Identical letters in the best local alignment in a band around j - i = `diagonal`.

    A cell holds its score in the high half and its count of identical letters in the low half,
    so one maximum carries both and no traceback is needed.
    """
    opening, extending = gap_open << 32, gap_extend << 32
    band = _band(a, b)
    row = np.zeros(2 * band + 2, np.int64)
    gapped = np.zeros(2 * band + 2, np.int64)
    best = 0
    for i in range(max(0, -diagonal - band), min(len(a), len(b) - diagonal + band)):
        first = i + diagonal - band  # the j of the band's first cell
        left = across = 0
        for k in range(max(0, -first), min(2 * band + 1, len(b) - first)):
            letter = b[first + k]
            down = max(row[k + 1] - opening, gapped[k + 1] - extending)
            across = max(left - opening, across - extending)
            paired = row[k] + (np.int64(scores[a[i], letter]) << 32) + (a[i] == letter)
            left = max(max(paired, down, 0), across)
            row[k], gapped[k] = left, down
            best = max(best, left)
    return best & 0xFFFFFFFF


@inlined
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def link_similar(
    codes: np.ndarray, starts: np.ndarray, words: np.ndarray, first: int, last: int,
    index: tuple, scoring: tuple, threshold: float, greedy: bool, memo: np.ndarray,
    parent: np.ndarray,
) -> None:  # fmt: skip
    """Join sequences `first` to `last` to earlier ones that are over `threshold` identical.

    `parent` is a union-find forest whose roots are the earliest members. Each sequence then
    enters the index; if `greedy`, only one that joined nothing does. `memo`, (n, 3), keeps for
    each earlier sequence the last query aligned to it, in how many bands, and the last diagonal.
    """
    bucket_start, bucket_end, entries, depth = index
    scores, gap_open, gap_extend, drop, per_log_cell, per_letter = scoring
    places = np.zeros((len(scores), LONGEST_BOUNDED // 64), np.uint64)
    state = np.zeros(LONGEST_BOUNDED // 64, np.uint64)
    log_length = np.log(np.maximum(starts[1:] - starts[:-1], 1))
    for query in range(first, last):
        a = codes[starts[query] : starts[query + 1]]
        bounded = len(a) <= LONGEST_BOUNDED
        if bounded:
            for letter in range(len(scores)):
                for w in range((len(a) + 63) // 64):
                    places[letter, w] = 0
            for i in range(len(a)):
                places[a[i], i >> 6] |= np.uint64(1) << np.uint64(i & 63)
        root = query
        for i in range(len(a)):
            word = words[starts[query] + i]
            if word < 0 or (greedy and root != query):
                break
            # Only the latest entries: a repeat or a huge family must not cost its square.
            for entry in range(max(bucket_start[word], bucket_end[word] - depth), bucket_end[word]):
                other, j = entries[entry, 0], entries[entry, 1]
                tries = memo[other, 1] if memo[other, 0] == query else 0
                if tries == TRIES or (tries and abs(j - i - memo[other, 2]) < BAND // 2):
                    continue
                b = codes[starts[other] : starts[other + 1]]
                span = max(min(len(a), len(b)), min(max(len(a), len(b)), SHORTEST_FRAGMENT))
                needed = threshold * span + 1e-9
                overlap = min(i, j) + min(len(a) - i, len(b) - j)
                if min(overlap + _band(a, b), len(a), len(b)) <= needed:
                    continue
                unlikely = per_log_cell * (log_length[query] + log_length[other] + 4.0)
                if _extend(a, i, b, j, scores, drop) < min(unlikely, per_letter * span):
                    continue
                memo[other, 0], memo[other, 1], memo[other, 2] = query, TRIES, j - i
                if _root(parent, other) == root or (greedy and root != query):
                    continue
                if bounded and _common_length(places, len(a), b, state) <= needed:
                    continue
                if identical_letters(a, b, j - i, scores, gap_open, gap_extend) <= needed:
                    memo[other, 1] = tries + 1
                    continue
                theirs = _root(parent, other)
                parent[max(root, theirs)] = min(root, theirs)
                root = min(root, theirs)
        if not greedy or root == query:
            for i in range(len(a)):
                word = words[starts[query] + i]
                if word >= 0:
                    entries[bucket_end[word], 0], entries[bucket_end[word], 1] = query, i
                    bucket_end[word] += 1
