"""Self-adaptive differential evolution with local searches for the scale factor.

Mutation is current-to-best/1 and crossover is binomial. Each member carries its own scale factor
and crossover rate, which are redrawn now and then. For the best member the scale factor is
sometimes searched for instead, by golden section or by hill climbing.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rarewood.hashing import GOLDEN, mix
from rarewood.jit import inlined, kernel
from rarewood.selection.fitness import Problem, fitness

POPULATION = 10

_GOLDEN_SECTION_RATE = 0.03
_HILL_CLIMB_RATE = 0.04
_REDRAW_RATE = 0.1
_NEGLIGIBLE = 0.2  # a mutant's weights up to this become 0
_GOLDEN_RATIO = (1 + 5**0.5) / 2

# Kernels cannot be interrupted, so a call covers about this many multiplications.
_WORK_A_CALL = 1 << 32


class Population(NamedTuple):
    members: np.ndarray  # float32 (POPULATION, n_features)
    fitnesses: np.ndarray
    scale_factors: np.ndarray
    crossover_rates: np.ndarray
    trial: np.ndarray  # the last vector tried
    best: np.ndarray  # (1,): the position of the fittest member


def populate(problem: Problem, rng: Generator) -> Population:
    """A member of all ones, and uniform draws."""
    members = rng.random((POPULATION, len(problem.matrix)), np.float32)
    members[0] = 1
    fitnesses = np.empty(POPULATION)
    _judge(problem, members, fitnesses)
    factors, rates = rng.random((2, POPULATION))
    best = np.array([fitnesses.argmax()])
    return Population(members, fitnesses, factors, rates, np.empty_like(members[0]), best)


@kernel
def _judge(problem: Problem, members: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(members)):
        out[i] = fitness(problem, members[i])


def evolve(problem: Problem, n_generations: int, rng: Generator) -> np.ndarray:
    """The fittest weights found, float32 (n_features,), each from 0 to 1."""
    population = populate(problem, rng)
    step = max(1, _WORK_A_CALL // (POPULATION * len(problem.matrix) * problem.sums.size))
    for done in range(0, n_generations, step):
        advance(problem, population, min(step, n_generations - done), rng)
    return population.members[population.best[0]]


@kernel
def advance(problem: Problem, population: Population, n_generations: int, rng: Generator) -> None:
    """Run some generations, in place."""
    for _ in range(n_generations):
        for i in range(POPULATION):
            draw = rng.random()
            is_best = i == population.best[0]
            if is_best and draw < _GOLDEN_SECTION_RATE:
                factor = _golden_section(problem, population, i, rng)
            elif is_best and draw < _GOLDEN_SECTION_RATE + _HILL_CLIMB_RATE:
                factor = _hill_climb(problem, population, i, rng)
            else:
                if rng.random() < _REDRAW_RATE:
                    population.scale_factors[i] = 0.1 + 0.9 * rng.random()
                if rng.random() < _REDRAW_RATE:
                    population.crossover_rates[i] = rng.random()
                factor = population.scale_factors[i]
            score = attempt(problem, population, i, factor, rng)
            if score > population.fitnesses[i]:
                if score > population.fitnesses[population.best[0]]:
                    population.best[0] = i
                population.fitnesses[i] = score
                for j in range(len(population.trial)):
                    population.members[i, j] = population.trial[j]


@kernel
def attempt(
    problem: Problem, population: Population, i: int, factor: float, rng: Generator
) -> float:
    """Make a fresh trial vector for member i with this scale factor, and return its fitness."""
    # Two offsets from i that are neither 0 nor equal give distinct donors.
    first = 1 + int(rng.random() * (POPULATION - 1))
    second = 1 + int(rng.random() * (POPULATION - 2))
    second += second >= first
    members, rate = population.members, population.crossover_rates[i]
    own, best = members[i], members[population.best[0]]
    a, b = members[(i + first) % POPULATION], members[(i + second) % POPULATION]
    # Hashes of one draw decide the crossover: unlike a draw for each weight, they vectorise.
    salt, trial = np.uint64(rng.random() * 2.0**53), population.trial
    crosses_below = np.uint64(rate * 2.0**53)
    for j in range(len(own)):
        kept = own[j]
        mutant = kept + factor * (best[j] - kept + a[j] - b[j])
        mutant = 0.0 if mutant <= _NEGLIGIBLE else min(mutant, 1.0)
        crosses = mix(np.uint64(j) * GOLDEN + salt) >> np.uint64(11) < crosses_below
        trial[j] = mutant if crosses else kept
    return fitness(problem, trial)


@inlined
def _golden_section(problem: Problem, population: Population, i: int, rng: Generator) -> float:
    low, high, better = 0.1, 1.0, 1.0
    for _ in range(8):
        left, right = high - (high - low) / _GOLDEN_RATIO, low + (high - low) / _GOLDEN_RATIO
        score = attempt(problem, population, i, left, rng)
        if score > attempt(problem, population, i, right, rng):
            high, better = right, left
        else:
            low, better = left, right
    return better


@inlined
def _hill_climb(problem: Problem, population: Population, i: int, rng: Generator) -> float:
    factor, step = population.scale_factors[i], 0.5
    for _ in range(20):
        move, top = 0, -np.inf
        for direction in range(-1, 2):
            score = attempt(problem, population, i, factor + direction * step, rng)
            if score > top:
                move, top = direction, score
        factor += move * step
        if move == 0:
            step /= 2
    return factor
