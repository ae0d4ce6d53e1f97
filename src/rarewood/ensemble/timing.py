"""Sharing a time limit among the members."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarewood.ensemble.pool import Member


@dataclass(frozen=True)
class Pace:
    """What a member's latest trial cost, and from that what another would."""

    member: Member
    n_rows: int
    fitting: float
    scoring: float

    def seconds(self, n_rows: float) -> float:
        ratio = n_rows / self.n_rows
        return self.fitting * ratio**self.member.growth + self.scoring * ratio**0.5

    def rows_within(self, seconds: float, most: int) -> int:
        """The largest bag, down to the size just tried, whose projected cost fits."""
        sizes = np.geomspace(most, min(self.n_rows, most), 40).round()
        return int(next((n for n in sizes if self.seconds(n) <= seconds), sizes[-1]))


def fair_share(demands: Sequence[float], total: float) -> float:
    """The most that any one gets if those who ask for less get what they ask for."""
    for served, demand in enumerate(sorted(demands)):
        share = total / (len(demands) - served)
        if demand > share:
            return max(share, 0.0)
        total -= demand
    return math.inf


def part_of(deadline: float, n_jobs_left: int) -> float:
    """The deadline of the next of several equal jobs that share one."""
    now = time.time()
    return now + (deadline - now) / n_jobs_left
