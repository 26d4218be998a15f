"""Fourier transforms of many signals at once, one in each vector lane.

Complex values are stored as ``LANES`` real parts and then ``LANES`` imaginary parts.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from mlsp._numeric.jit import borrowing, compiled
from mlsp._numeric.simd import LANES, load, splat, store

Complex = tuple[Any, Any]  # Two vectors.
COMPLEX = 2 * LANES


class Plan(NamedTuple):
    """For real signals of some length, taken as complex ones of half that.

    ``turns`` are the cosine and sine of each step of a circle. Value k enters at ``places[k]``.
    """

    turns: np.ndarray
    radices: np.ndarray
    places: np.ndarray


@functools.cache
def plan_for(length: int) -> Plan:
    """The length must be even, and is quick if it has no prime factor above 5."""
    factors, rest = [], length // 2
    for prime in range(2, rest + 1):
        while rest % prime == 0:
            factors.append(prime)
            rest //= prime
    fours, twos = divmod(factors.count(2), 2)
    first = [2] * twos + [factor for factor in factors if factor > 2]
    sources = np.arange(length // 2).reshape(first + [2, 2] * fours).T.ravel()
    angles = 2 * np.pi * np.arange(length) / length
    turns = np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)
    return Plan(turns, np.array(first + [4] * fours, np.int64), np.argsort(sources))


@njit(inline="always")
def load_complex(values: np.ndarray, at: int) -> Complex:
    return load(values, at), load(values, at + LANES)


@njit(inline="always")
def store_complex(values: np.ndarray, at: int, value: Complex) -> None:
    store(values, at, value[0])
    store(values, at + LANES, value[1])


@njit(inline="always")
def butterfly(first: Complex, second: Complex, cos: Any, sin: Any) -> tuple[Complex, Complex]:
    """The first, plus and minus the second after a turn."""
    plus = (
        first[0] + second[0] * cos - second[1] * sin,
        first[1] + second[0] * sin + second[1] * cos,
    )
    two = splat(np.float32(2))
    return plus, (two * first[0] - plus[0], two * first[1] - plus[1])


@njit(inline="always")
def real_pair(values: np.ndarray, plan: Plan, k: int) -> tuple[Complex, Complex]:
    """After ``transform`` of a real signal's pairs of samples: two of its bins, each doubled.

    They are the conjugate of bin k, and the bin that is k below the Nyquist frequency.
    """
    a, b = load_complex(values, k * COMPLEX)
    c, d = load_complex(values, (len(plan.places) - k if k else 0) * COMPLEX)
    cos, sin = splat(plan.turns[k, 0]), splat(plan.turns[k, 1])
    return butterfly((a + c, b - d), (b + d, c - a), cos, sin)


@compiled
def transform(values: np.ndarray, plan: Plan) -> None:
    """In place and unscaled, with a positive exponent, from values that are at their ``places``."""
    span, end = 1, len(plan.places) * COMPLEX
    for radix in plan.radices:
        if radix == 4:
            _join_fours(values, plan.turns, span, end)
        elif radix == 2:  # Only ever the first.
            for at in range(0, end, 2 * COMPLEX):
                for part in range(at, at + COMPLEX, LANES):
                    a, b = load(values, part), load(values, part + COMPLEX)
                    store(values, part, a + b)
                    store(values, part + COMPLEX, a - b)
        else:
            _join_any(values, plan.turns, span, end, radix)
        span *= radix


@borrowing
def _join_fours(values: np.ndarray, turns: np.ndarray, span: int, end: int) -> None:
    """Two stages of two at a time, which halves the loads and stores."""
    step, gap = len(turns) // (4 * span), span * COMPLEX
    for k in range(span):
        cos1, sin1 = splat(turns[2 * k * step, 0]), splat(turns[2 * k * step, 1])
        cos2, sin2 = splat(turns[k * step, 0]), splat(turns[k * step, 1])
        at = k * COMPLEX
        while at < end:
            a, b = butterfly(load_complex(values, at), load_complex(values, at + gap), cos1, sin1)
            c, d = load_complex(values, at + 2 * gap), load_complex(values, at + 3 * gap)
            c, d = butterfly(c, d, cos1, sin1)
            a, c = butterfly(a, c, cos2, sin2)
            b, d = butterfly(b, d, splat(np.float32(0)) - sin2, cos2)
            store_complex(values, at, a)
            store_complex(values, at + gap, b)
            store_complex(values, at + 2 * gap, c)
            store_complex(values, at + 3 * gap, d)
            at += 4 * gap


@compiled
def _join_any(values: np.ndarray, turns: np.ndarray, span: int, end: int, radix: int) -> None:
    """An odd number of transforms, by the definition."""
    step, gap = len(turns) // (radix * span), span * COMPLEX
    turned, zero = np.empty(radix * COMPLEX, np.float32), splat(np.float32(0))
    for k in range(span):
        for at in range(k * COMPLEX, end, radix * gap):
            total = load_complex(values, at)
            store_complex(turned, 0, total)
            for j in range(1, radix):
                cos, sin = splat(turns[j * k * step, 0]), splat(turns[j * k * step, 1])
                value = butterfly((zero, zero), load_complex(values, at + j * gap), cos, sin)[0]
                store_complex(turned, j * COMPLEX, value)
                total = total[0] + value[0], total[1] + value[1]
            store_complex(values, at, total)
            # Outputs m and radix - m share their products, as do inputs j and radix - j.
            for m in range(1, radix // 2 + 1):
                (even_re, even_im), odd_re, odd_im, turn = load_complex(turned, 0), zero, zero, 0
                for j in range(1, radix // 2 + 1):
                    turn += m * span * step - len(turns) * (turn + m * span * step >= len(turns))
                    cos, sin = splat(turns[turn, 0]), splat(turns[turn, 1])
                    a, b = load_complex(turned, j * COMPLEX)
                    c, d = load_complex(turned, (radix - j) * COMPLEX)
                    even_re, even_im = even_re + (a + c) * cos, even_im + (b + d) * cos
                    odd_re, odd_im = odd_re + (d - b) * sin, odd_im + (a - c) * sin
                store_complex(values, at + m * gap, (even_re + odd_re, even_im + odd_im))
                store_complex(values, at + (radix - m) * gap, (even_re - odd_re, even_im - odd_im))
