"""Run the pool in stages, race weak members out, and fit the chosen ones, all within the time."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rarewood.ensemble.bags import Supply, support
from rarewood.ensemble.choosing import Candidates, Choice, behind, choose
from rarewood.ensemble.learners import Fitted
from rarewood.ensemble.pool import Member, Setting, Shape, members_of
from rarewood.ensemble.settings import PTHSSettings
from rarewood.ensemble.splits import Scheme
from rarewood.ensemble.timing import Pace, fair_share
from rarewood.ensemble.trials import OUT_OF_TIME, Order, Trial, run_trial
from rarewood.errors import RarewoodError
from rarewood.jobs.resources import parse_bytes
from rarewood.jobs.runner import Runner
from rarewood.scoring.heldout import HeldOut

_PROBE_CELLS, _PROBE_ROWS = 1 << 18, (100, 1500)  # a size that no member takes long over
_HEAT_FROM_CELLS = 1 << 22  # a smaller table costs too little to be worth a heat
_HEAT_ROWS = (2000, 12_000)
_RACING_RARE = 50  # held-out rare rows, below which no member can be called weak
_SAFE_PLACES = 2  # the best members, which lack of time never drops
_SCORING_BYTES = 30_000_000
_REFIT_COST = 5  # of a final fit, with more rows and trees, over a trial's, at most


@dataclass
class Entry:
    """One member's way through the contest."""

    member: Member
    most_rows: int  # that memory and the table allow
    dropped: str | None = None
    n_rows: int = 0  # of its latest bags
    allowance: float = math.inf  # seconds for one fit
    pace: Pace | None = None
    trials: list[Trial] = field(default_factory=list)  # one for each split so far
    last_seen: tuple[Setting, HeldOut] | None = None  # if it was raced out

    def demand(self, size: int | None) -> float:
        """The projected seconds of a fit on all the rows that it may have, up to `size`."""
        n_rows = min(self.most_rows, size or self.most_rows)
        return self.pace.seconds(n_rows) if self.pace else math.inf

    def retire(self, why: str, candidates: Candidates, best: int) -> None:
        """Leave the contest, with the scores of its `best` candidate for the leaderboard."""
        setting = self.member.grid[candidates.setting(best)]
        self.dropped, self.last_seen = why, (setting, candidates.held_out(candidates.scores[best]))


@dataclass
class Contest:
    """The contest on one problem.

    `whole` supplies all the rows. `columns` has an item for each split, and a last for the whole.
    """

    whole: Supply
    shape: Shape
    scheme: Scheme
    columns: Sequence[np.ndarray | None]
    settings: PTHSSettings
    runner: Runner

    def __post_init__(self) -> None:
        self.refitted = False
        self.entries = []
        for member in members_of(self.settings.members):
            why = member.suits.objection(self.shape) if member.suits else "not among the defaults"
            most = member.rows_within(parse_bytes(self.settings.bag_size), self.shape)
            self.entries.append(Entry(member, most, why and f"not run: {why}", most))

    @property
    def running(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.dropped is None]

    @property
    def _left(self) -> float:
        return self.whole.deadline - time.time()

    def candidates(self) -> Candidates:
        """The scores of the running members on the splits that they have been through."""
        running = self.running
        held = [split.rows for split in self.scheme.splits[: len(running[0].trials)]]
        scores = [np.concatenate([t.scores for t in entry.trials], axis=1) for entry in running]
        classes = np.concatenate([rows.y for rows in held])
        return Candidates(
            np.concatenate(scores),
            np.repeat(np.arange(len(running)), [len(each) for each in scores]),
            self.whole.labels(classes),
            np.concatenate([rows.share for rows in held]),
            np.concatenate([rows.group for rows in held]),
            classes,
        )

    def choose(self, candidates: Candidates) -> Choice:
        return choose(candidates, self.settings, self.whole.balance, self.whole.seed)

    def validate(self) -> None:
        """Leave each running member with a trial on each split, or on as many as time allows."""
        shape, n_splits = self.shape, len(self.scheme.splits)
        self._slots()  # too small a budget is refused before any work
        probe = int(np.clip(_PROBE_CELLS // shape.width, *_PROBE_ROWS))
        if self._left < math.inf and shape.n_rows > probe:
            self._first_split("Timing members", probe, 0.25, 1)
        heat = int(np.clip(shape.n_rows // 8, *_HEAT_ROWS))
        large = shape.n_rows * shape.width > _HEAT_FROM_CELLS and shape.n_rows > 2 * heat
        if self.settings.racing and large and self._first_split("Racing members", heat, 0.2, 1):
            self._race(f"on {heat:,} rows", spare_anchors=True)
        n_fits = n_splits + 2 * self.scheme.refit
        if self._first_split("Training members", None, 0.9, n_fits) and n_splits > 1:
            if self.settings.racing:
                self._race("after one fold", spare_anchors=False)
            self._other_splits()

    def _first_split(self, title: str, size: int | None, share: float, n_fits: int) -> bool:
        """Try every running member, on at most `size` rows. Returns False, with the earlier trials
        left standing, if there was no time for any."""
        before = [replace(entry) for entry in self.entries]
        end = time.time() + share * self._left
        self._plan(size, share * self._left, n_fits)
        running = self.running
        orders = [self._order(entry, 0, size is None) for entry in running]
        if not running[0].trials:  # there must be some model, however late
            orders = [replace(order, start_by=end) for order in orders]
            orders[0] = replace(orders[0], start_by=math.inf)
        for entry, trial in zip(running, self._run(title, orders), strict=True):
            entry.trials, entry.dropped = [trial], trial.failure
            entry.pace = Pace(entry.member, entry.n_rows, *trial.seconds)
        if not self.running and any(entry.trials for entry in before):
            self.entries = before
            return False
        self._require_members(running)
        return True

    def _other_splits(self) -> None:
        running, folds = self.running, range(1, len(self.scheme.splits))
        orders = [self._order(e, fold, True) for fold in folds for e in running]
        trials = self._run("Validating members", orders)
        for at in range(0, len(trials), len(running)):
            results = trials[at : at + len(running)]
            if any(trial.failure == OUT_OF_TIME for trial in results):
                break
            for entry, trial in zip(running, results, strict=True):
                entry.trials.append(trial)
                entry.dropped = entry.dropped or trial.failure
        self._require_members(running)

    def _race(self, when: str, spare_anchors: bool) -> None:
        """Drop the members that are clearly behind the best and that add nothing to it either."""
        running, candidates = self.running, self.candidates()
        if support(np.bincount(candidates.y)) < _RACING_RARE:
            return
        settings = replace(self.settings, selection="hierarchical")
        rows = candidates.thinned()
        choice = choose(rows, settings, self.whole.balance, self.whole.seed)
        for m in np.flatnonzero(behind(choice.losses, rows.y) & (choice.votes == 0)):
            if not (spare_anchors and running[m].member.anchor):
                why = f"raced out {when}: clearly behind, and adds nothing"
                running[m].retire(why, candidates, choice.tuned[m])

    def _make_room(self, size: int | None, seconds: float, n_fits: int) -> None:
        """While time is too short for all to have their rows, drop the worst of those that would
        go without. A few members on many rows do better than many on few."""
        running, candidates = self.running, self.candidates()
        choice = self.choose(candidates.thinned())
        for m in np.argsort(-choice.losses.sum(axis=1), kind="stable")[:-_SAFE_PLACES]:
            demands = [entry.demand(size) for entry in self.running]
            share = fair_share(demands, self._slots() * seconds / n_fits)
            if running[m].demand(size) > share and not running[m].member.anchor:
                why = f"out of time: behind on {running[m].n_rows:,} rows, so others got its share"
                running[m].retire(why, candidates, choice.tuned[m])

    def _plan(self, size: int | None, seconds: float, n_fits: int) -> None:
        """Give each member a bag size and an allowance under which all can be fitted `n_fits`
        times within the `seconds`."""
        if seconds < math.inf and self.settings.racing and self.running[0].trials:
            self._make_room(size, seconds, n_fits)
        running = self.running
        for entry in running:
            entry.n_rows = min(entry.most_rows, size or entry.most_rows)
        if seconds == math.inf:
            return
        demands = [math.inf if e.member.iterative else e.demand(size) for e in running]
        share = min(fair_share(demands, self._slots() * seconds / n_fits), max(seconds, 0) / n_fits)
        for entry in running:
            entry.allowance = share
            if entry.pace:  # one that can stop is better off with more rows and fewer rounds
                affordable = share * (1 + entry.member.iterative)
                entry.n_rows = entry.pace.rows_within(affordable, entry.n_rows)

    def _order(self, entry: Entry, fold: int, repeats: bool) -> Order:
        split = self.scheme.splits[fold]
        supply = replace(
            self.whole, view=split.training, n_rows=entry.n_rows, columns=self.columns[fold],
            repeats=repeats,
        )  # fmt: skip
        # Models are held on to only where a refit may not replace them.
        keep = fold == 0 and (self.whole.deadline < math.inf or not self.scheme.refit)
        order = Order(entry.member, entry.member.grid, supply, split.held, split.limits, keep)
        return self._timed(order, entry, 1)

    def _timed(self, order: Order, entry: Entry, cost: float) -> Order:
        """The order with its time limits, given that it takes `cost` times the entry's last."""
        if self.whole.deadline == math.inf or entry.pace is None:
            return replace(order, allowance=entry.allowance)
        expected = cost * entry.pace.seconds(entry.n_rows)
        if entry.member.iterative:
            expected = max(min(expected, cost * entry.allowance / 2), entry.pace.scoring * 2)
        supply = replace(order.supply, deadline=self.whole.deadline - 2 * entry.pace.scoring)
        start_by = self.whole.deadline - expected
        return replace(order, supply=supply, start_by=start_by, allowance=cost * entry.allowance)

    def finish(self, entries: Sequence[Entry], settings: Sequence[int]) -> list[Fitted | None]:
        """Each entry's model at one of its settings: fitted on all the rows if the scheme and the
        time allow, or else the first split's."""
        chosen = list(zip(entries, settings, strict=True))
        models: list[Fitted | None] = [None] * len(chosen)
        if self.scheme.refit:
            spent = sum(entry.pace.fitting for entry in entries if entry.pace)
            ample = self._left > 2 * _REFIT_COST * spent
            orders = [self._refit_order(entry, k, ample) for entry, k in chosen]
            trials = self._run("Fitting the chosen members", orders)
            models = [next(iter(trial.models), None) for trial in trials]
            self.refitted = any(models)
        for at, (entry, k) in enumerate(chosen):
            if models[at] is None and entry.trials:
                again = replace(self._order(entry, 0, True), held=None, keep=True)
                kept = entry.trials[0].models or self._run("Training members", [again])[0].models
                models[at] = kept[k]
        return models

    def _refit_order(self, entry: Entry, setting: int, ample: bool) -> Order:
        supply = replace(self.whole, n_rows=entry.n_rows, columns=self.columns[-1], final=ample)
        order = Order(entry.member, (entry.member.grid[setting],), supply)
        return self._timed(order, entry, _REFIT_COST if ample else 2)

    def _bytes(self, member: Member, n_rows: int) -> int:
        gathering = self.whole.view.gather_bytes(n_rows, self.shape.n_features)
        scoring = min(_SCORING_BYTES, 32 * self.whole.view.n_rows * self.whole.view.n_features)
        return max(member.bytes_for(n_rows, self.shape), gathering) + scoring

    def _slots(self) -> int:
        needed = max(self._bytes(entry.member, entry.most_rows) for entry in self.running)
        try:
            return self.runner.slots("Training members", needed)
        except RarewoodError as error:
            size = self.settings.bag_size
            raise RarewoodError(f"{error}, or a bag_size (--bag-size) under {size}") from None

    def _run(self, title: str, orders: Sequence[Order]) -> list[Trial]:
        needed = max(self._bytes(order.member, order.supply.n_rows) for order in orders)
        turns = np.arange(len(orders))
        if self.whole.deadline == math.inf:  # the slowest go first, so that workers end together
            demands = {entry.member.name: entry.demand(None) for entry in self.entries}
            turns = np.argsort([-demands[order.member.name] for order in orders], kind="stable")
        trials = self.runner.map(title, run_trial, [(orders[k],) for k in turns.tolist()], needed)
        return [trials[k] for k in np.argsort(turns)]

    def _require_members(self, tried: Sequence[Entry]) -> None:
        if not self.running:
            causes = "; ".join(f"{entry.member.name} {entry.dropped}" for entry in tried[:3])
            raise RarewoodError(f"no member of the pool could be trained: {causes}")
