"""Kernels of the identity search. Each step is dearer than the last and sees fewer pairs.

1. An index of short words gives the places where two sequences agree.
2. Such a place counts if it extends, without gaps, to a score that chance seldom reaches.
3. The longest common subsequence bounds the identical letters of any alignment from above.
4. A local alignment in a band around the place counts them.

Short sequences can pass a low threshold without such a place. They skip these steps, and are
aligned to every other sequence.
"""

import numpy as np

from rarewood.bio.sequences.alignment import Scoring, align_in_band, align_to_lanes, extend
from rarewood.jit import inlined, kernel

# A sequence shorter than this is measured against this many letters of a longer one, so that a
# few letters are not "identical" to everything that contains them.
SHORTEST_FRAGMENT = 50
# Diagonals on either side of the shared word. The band widens by the difference in length, so
# that it holds a skipped exon.
BAND, WIDEST_BAND = 128, 1024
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
def _span(m: int, n: int) -> int:
    """The length against which the identical letters of two sequences are measured."""
    return max(min(m, n), min(max(m, n), SHORTEST_FRAGMENT))


@inlined
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@inlined
def _join(parent: np.ndarray, a: int, b: int, greedy: bool) -> None:
    """Merge the clusters of two similar sequences; if `greedy`, only while both are still kept."""
    if not greedy:
        a, b = _root(parent, a), _root(parent, b)
    if parent[a] == a and parent[b] == b:
        parent[max(a, b)] = min(a, b)


@kernel
def _similar_short(
    a: np.ndarray, starts: np.ndarray, short: tuple, scoring: Scoring, threshold: float
) -> np.ndarray:
    members, gains, blocks = short
    identical = align_to_lanes(a, gains, blocks, scoring)
    similar, n = np.empty_like(members), 0
    for k, other in enumerate(members):
        similar[n] = other
        n += identical[k] > threshold * _span(len(a), starts[other + 1] - starts[other]) + 1e-9
    return similar[:n]


@kernel
def link_similar(
    codes: np.ndarray, starts: np.ndarray, words: np.ndarray, first: int, last: int,
    index: tuple, short: tuple, scoring: Scoring, threshold: float, greedy: bool,
    memo: np.ndarray, parent: np.ndarray,
) -> None:  # fmt: skip
    """Join sequences `first` to `last` to those that are over `threshold` identical.

    `parent` is a union-find forest whose roots are the earliest members. Each sequence then
    enters the index; if `greedy`, only one that joined nothing does. `short` holds the numbers of
    the short sequences, and their lanes. `memo`, (n, 3), keeps for each earlier sequence the last
    query aligned to it, in how many bands, and the last diagonal.
    """
    bucket_start, bucket_end, entries, depth, log_length = index
    scores, drop = scoring.letters, scoring.drop
    per_letter = threshold * (1.5 if len(scores) == 4 else 2.0)  # a modest score for a true match
    places = np.zeros((len(scores), LONGEST_BOUNDED // 64), np.uint64)
    state = np.zeros(LONGEST_BOUNDED // 64, np.uint64)
    for query in range(first, last):
        if greedy and parent[query] != query:
            continue
        a = codes[starts[query] : starts[query + 1]]
        similar = _similar_short(a, starts, short, scoring, threshold)
        for other in similar:
            if other < query:
                _join(parent, other, query, greedy)
        bounded = len(a) <= LONGEST_BOUNDED
        if bounded:
            for letter in range(len(scores)):
                for w in range((len(a) + 63) // 64):
                    places[letter, w] = 0
            for i in range(len(a)):
                places[a[i], i >> 6] |= np.uint64(1) << np.uint64(i & 63)
        for i in range(len(a)):
            word = words[starts[query] + i]
            if word < 0 or (greedy and parent[query] != query):
                break
            # Only the latest entries: a repeat or a huge family must not cost its square.
            for entry in range(max(bucket_start[word], bucket_end[word] - depth), bucket_end[word]):
                other, j = entries[entry, 0], entries[entry, 1]
                tries = memo[other, 1] if memo[other, 0] == query else 0
                if tries == TRIES or (tries and abs(j - i - memo[other, 2]) < BAND // 2):
                    continue
                b = codes[starts[other] : starts[other + 1]]
                span, band = _span(len(a), len(b)), min(BAND + abs(len(a) - len(b)), WIDEST_BAND)
                needed = threshold * span + 1e-9
                overlap = min(i, j) + min(len(a) - i, len(b) - j)
                if min(overlap + band, len(a), len(b)) <= needed:
                    continue
                unlikely = (log_length[query] + log_length[other] + 4.0) / scoring.decay
                if extend(a, i, b, j, scores, drop) < min(unlikely, per_letter * span):
                    continue
                memo[other, 0], memo[other, 1], memo[other, 2] = query, TRIES, j - i
                if _root(parent, other) == _root(parent, query):
                    continue
                if bounded and _common_length(places, len(a), b, state) <= needed:
                    continue
                if align_in_band(a, b, j - i, band, scoring)[1] > needed:
                    _join(parent, other, query, greedy)
                else:
                    memo[other, 1] = tries + 1
        if greedy and parent[query] != query:
            continue
        for other in similar:
            if other > query:
                _join(parent, query, other, greedy)
        for i in range(len(a)):
            word = words[starts[query] + i]
            if word >= 0:
                entries[bucket_end[word], 0], entries[bucket_end[word], 1] = query, i
                bucket_end[word] += 1
