"""Growing the trees of a forest, on labels of 0 and 1.

A seed gives the tree that scikit-learn's ``DecisionTreeRegressor`` grows from it, as a test checks.
That spends longer on checking its settings, under the GIL, than on growing a small tree, and it
sorts at every node. Here each column is ranked once, and rows are dealt into their ranks' buckets.
"""

from typing import NamedTuple

import numpy as np

from mlsp._numeric.jit import borrowing, compiled, inlined
from mlsp._numeric.simd import LANES, if_greater, load, lowest_bit, splat, store
from mlsp._numeric.trees import LEAF

CELL = np.dtype([("value", np.float32), ("rank", np.int32)])
_SAME = np.float32(1e-7)  # Values as close as this are never parted.
_LARGEST_DRAW = 2**31 - 1
Tree = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
_Split = tuple[int, float, float]  # A column, the merit of a threshold in it, and that threshold.


class Rules(NamedTuple):
    """``is_extra`` draws each column's threshold at random, in place of seeking the best."""

    is_extra: bool
    columns_per_split: int
    min_leaf: int
    max_depth: int


class _Rows(NamedTuple):
    """Row r holds the species ``species[firsts[r] : firsts[r + 1]]``."""

    weights: np.ndarray
    firsts: np.ndarray
    species: np.ndarray


class _Node(NamedTuple):
    """Its rows and their ``weight``, each species' weight, and the ``kinds`` that have any.

    Each of its ``labels`` is a place in ``rows``, and a species.
    """

    rows: np.ndarray
    weight: float
    sums: np.ndarray
    kinds: np.ndarray
    labels: np.ndarray


class _Scratch(NamedTuple):
    """Buckets are lists, from ``heads`` along ``nexts``. Two levels of bits mark those in use."""

    heads: np.ndarray
    nexts: np.ndarray
    bits: np.ndarray
    top_bits: np.ndarray
    on_left: np.ndarray
    random: np.ndarray


class _Cuts(NamedTuple):
    """Random cuts that wait to be judged together, one in each vector lane."""

    columns: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray  # For each of a node's rows.
    on_left: np.ndarray  # For each species.
    merits: np.ndarray


def to_cells(rows: np.ndarray, *, with_ranks: bool) -> np.ndarray:
    """Values with their ranks in their columns. Any of the rows and columns may then be taken."""
    cells = np.zeros(rows.shape, CELL, order="F")
    cells["value"] = rows
    for column in cells.T if with_ranks else ():
        column["rank"] = np.searchsorted(np.sort(column["value"]), column["value"])
    return cells


def grow_trees(
    cells: np.ndarray, labels: np.ndarray, weights: np.ndarray, seeds: list[int], rules: Rules
) -> list[Tree]:
    """A tree for each seed and its row of ``weights``, in the form that ``Trees.join`` takes."""
    firsts = np.append(0, labels.sum(axis=1).cumsum())
    all_rows = _Rows(weights, firsts, np.ascontiguousarray(labels.nonzero()[1]))
    return _grow_all(
        np.ascontiguousarray(cells.T), all_rows, labels.shape[1], np.array(seeds), rules
    )


@compiled
def _grow_all(
    cells: np.ndarray, all_rows: _Rows, species: int, seeds: np.ndarray, rules: Rules
) -> list[Tree]:
    ranks = 1
    for column in cells:
        for cell in column:
            ranks = max(ranks, cell["rank"] + 1)
    scratch = _Scratch(
        np.full(ranks, -1),
        np.empty(cells.shape[1], np.int64),
        np.zeros(ranks // 64 + 1, np.uint64),
        np.zeros(ranks // 64**2 + 1, np.uint64),
        np.zeros(species),
        np.zeros(1, np.int64),
    )
    cuts = _Cuts(
        np.zeros(LANES, np.int64),
        np.zeros(LANES),
        np.zeros((cells.shape[1], LANES)),
        np.zeros((species, LANES)),
        np.zeros(LANES),
    )
    trees = []
    for number, seed in enumerate(seeds):
        np.random.seed(seed)  # noqa: NPY002  In compiled code, each thread has its own state.
        scratch.random[0] = max(np.random.randint(0, _LARGEST_DRAW), 1)  # noqa: NPY002
        rows = _Rows(all_rows.weights[number], all_rows.firsts, all_rows.species)
        trees.append(_grow(cells, rows, rules, scratch, cuts))
    return trees


@compiled
def _grow(cells: np.ndarray, rows: _Rows, rules: Rules, scratch: _Scratch, cuts: _Cuts) -> Tree:
    members, species = np.flatnonzero(rows.weights).astype(np.uint32), len(scratch.on_left)
    most = 2 * len(members) + 1
    features, thresholds = np.empty(most, np.int64), np.empty(most)
    children, values = np.empty((most, 2), np.int64), np.empty((most, species), np.float32)
    order, flat = np.arange(len(cells)), np.empty(len(cells), np.int64)
    sums, counts = np.empty(species), np.empty(species, np.int64)
    labels = np.empty((len(rows.species), 2), np.uint32)
    kinds = np.empty(species, np.uint32)
    waiting, node = [(0, len(members), 0, 0, -1, 0)], 0
    while waiting:
        start, end, depth, flat_count, parent, side = waiting.pop()
        own = members[start:end]
        weight, count = _add_up(own, rows, sums, counts, labels)
        is_mixed, present = False, 0
        for kind in range(species):
            values[node, kind] = sums[kind] / weight
            is_mixed |= 0 < counts[kind] < len(own)
            kinds[present], present = kind, present + (counts[kind] > 0)
        here = _Node(own, weight, sums, kinds[:present], labels[:count])
        if parent >= 0:
            children[parent, side] = node
        features[node], thresholds[node], children[node] = LEAF, 0, LEAF
        if is_mixed and depth < rules.max_depth and len(own) >= 2 * rules.min_leaf:
            features[node], thresholds[node], flat_count = _best_split(
                cells, here, rows, order, flat, flat_count, rules, scratch, cuts
            )
        if features[node] != LEAF:
            middle = start + _part(own, cells[features[node]], thresholds[node])
            waiting.append((middle, end, depth + 1, flat_count, node, 1))
            waiting.append((start, middle, depth + 1, flat_count, node, 0))
        node += 1
    return (
        features[:node].copy(),
        thresholds[:node].copy(),
        children[:node].copy(),
        values[:node].copy(),
    )


@borrowing
def _add_up(
    own: np.ndarray, rows: _Rows, sums: np.ndarray, counts: np.ndarray, labels: np.ndarray
) -> tuple[float, int]:
    """Each species' weight and count among some rows. Returns all their weight, and labels."""
    sums[:], counts[:], weight, count = 0, 0, 0.0, 0
    for place, row in enumerate(own):
        weight += rows.weights[row]
        for at in range(rows.firsts[row], rows.firsts[row + 1]):
            sums[rows.species[at]] += rows.weights[row]
            counts[rows.species[at]] += 1
            labels[count, 0], labels[count, 1] = place, rows.species[at]
            count += 1
    return weight, count


@borrowing
def _part(own: np.ndarray, column: np.ndarray, threshold: float) -> int:
    """Bring the rows that go left to the front, and count them."""
    left = 0
    for at in range(len(own)):
        row = own[at]
        own[at], own[left] = own[left], row
        left += column[row]["value"] <= threshold
    return left


@borrowing
def _best_split(
    cells: np.ndarray,
    node: _Node,
    rows: _Rows,
    order: np.ndarray,
    flat: np.ndarray,
    inherited: int,
    rules: Rules,
    scratch: _Scratch,
    cuts: _Cuts,
) -> tuple[int, float, int]:
    """The best of some random columns, its threshold, and how many are now known to be ``flat``.

    A column that is flat in a node is so in all below it. ``order`` holds the ``inherited`` flat
    ones, those found flat here, those not yet drawn, and those that were tried.
    """
    best, waiting = (LEAF, -np.inf, 0.0), 0
    redrawn, found, untried = 0, 0, len(order)
    while untried > inherited + found and (
        redrawn + found + len(order) - untried < rules.columns_per_split or untried == len(order)
    ):
        choices = np.uint32(untried - found - redrawn)  # Dividing in 32 bits is faster.
        at = redrawn + int(np.uint32(_draw(scratch.random)) % choices)
        if at < inherited:
            place, redrawn = redrawn, redrawn + 1
        else:
            at += found
            column = cells[order[at]]
            if rules.is_extra:
                is_flat = _draw_cut(column, node.rows, scratch.random, cuts, waiting)
                cuts.columns[waiting], waiting = order[at], waiting + (not is_flat)
                if waiting == LANES:
                    best, waiting = _best_drawn(cuts, waiting, node, rows, rules, best), 0
            else:
                is_flat, merit, threshold = _best_cut(column, node, rows, rules.min_leaf, scratch)
                if merit > best[1]:
                    best = order[at], merit, threshold
            if is_flat:
                place, found = inherited + found, found + 1
            else:
                place = untried = untried - 1
        order[at], order[place] = order[place], order[at]
    if waiting:
        best = _best_drawn(cuts, waiting, node, rows, rules, best)
    for at in range(inherited):
        order[at] = flat[at]
    for at in range(inherited, inherited + found):
        flat[at] = order[at]
    return best[0], best[2], inherited + found


@inlined
def _draw_cut(
    column: np.ndarray, own: np.ndarray, random: np.ndarray, cuts: _Cuts, lane: int
) -> bool:
    """Put a column's values and a random threshold in a lane. Returns whether it is flat."""
    low = high = column[own[0]]["value"]
    for place in range(len(own)):
        cuts.values[place, np.uint64(lane)] = value = column[own[place]]["value"]
        low, high = min(low, value), max(high, value)
    if high <= low + _SAME:
        return True
    threshold = (np.float64(high) - low) * _draw(random) / _LARGEST_DRAW + low
    cuts.thresholds[lane] = low if threshold == high else threshold
    return False


@borrowing
def _best_drawn(
    cuts: _Cuts, count: int, node: _Node, rows: _Rows, rules: Rules, best: _Split
) -> _Split:
    """The best of the first so many cuts, and of the best so far. It spends their values."""
    zero, one, thresholds = splat(0.0), splat(1.0), load(cuts.thresholds, 0)
    left = left_weight = left_squares = right_squares = zero
    for place in range(len(node.rows)):
        is_left = if_greater(load(cuts.values, place * LANES), thresholds, zero, one)
        share = is_left * splat(rows.weights[node.rows[place]])
        store(cuts.values, place * LANES, share)
        left, left_weight = left + is_left, left_weight + share
    for kind in node.kinds:
        store(cuts.on_left, kind * LANES, zero)
    for label in range(len(node.labels)):
        place, at = node.labels[label, 0], node.labels[label, 1] * LANES
        store(cuts.on_left, at, load(cuts.on_left, at) + load(cuts.values, place * LANES))
    for kind in node.kinds:
        on_left = load(cuts.on_left, kind * LANES)
        on_right = splat(node.sums[kind]) - on_left
        left_squares = left_squares + on_left * on_left
        right_squares = right_squares + on_right * on_right
    merits = left_squares / left_weight + right_squares / (splat(node.weight) - left_weight)
    for size in (left, splat(float(len(node.rows))) - left):
        merits = if_greater(splat(float(rules.min_leaf)), size, splat(-np.inf), merits)
    store(cuts.merits, 0, merits)
    for lane in range(count):
        if cuts.merits[lane] > best[1]:
            best = cuts.columns[lane], cuts.merits[lane], cuts.thresholds[lane]
    return best


@borrowing
def _best_cut(
    column: np.ndarray,
    node: _Node,
    rows: _Rows,
    min_leaf: int,
    scratch: _Scratch,
) -> tuple[bool, float, float]:
    """Whether the column is flat, the merit of its best threshold, and that threshold."""
    heads, nexts, bits, top_bits, on_left, _ = scratch
    (own, weight, sums, _, _), one = node, np.uint64(1)
    for row in own:
        rank = column[row]["rank"]
        nexts[row], heads[rank] = heads[rank], row
        bits[rank >> 6] |= one << np.uint64(rank & 63)
        top_bits[rank >> 12] |= one << np.uint64(rank >> 6 & 63)
    left, left_weight, left_squares, right_squares = 0, 0.0, 0.0, 0.0
    for kind in range(len(sums)):
        on_left[kind], right_squares = 0, right_squares + sums[kind] ** 2
    best_merit, best_threshold, low, before = -np.inf, 0.0, np.float32(0), np.float32(0)
    for top in range(len(top_bits)):
        while top_bits[top]:
            word = 64 * top + lowest_bit(top_bits[top])
            top_bits[top] &= top_bits[top] - one
            remaining, bits[word] = bits[word], 0
            while remaining:
                rank = 64 * word + lowest_bit(remaining)
                remaining &= remaining - one
                row, heads[rank] = heads[rank], -1
                value = column[row]["value"]
                if not left:
                    low = value
                elif value > before + _SAME and min(left, len(own) - left) >= min_leaf:
                    merit = left_squares / left_weight + right_squares / (weight - left_weight)
                    if merit > best_merit:
                        best_merit, best_threshold = merit, before / 2.0 + value / 2.0
                before = value
                while row >= 0:
                    share = rows.weights[row]
                    left, left_weight = left + 1, left_weight + share
                    for at in range(rows.firsts[row], rows.firsts[row + 1]):
                        kind = rows.species[at]
                        left_squares += share * (2 * on_left[kind] + share)
                        right_squares -= share * (2 * (sums[kind] - on_left[kind]) - share)
                        on_left[kind] += share
                    row = nexts[row]
    return bool(before <= low + _SAME), best_merit, best_threshold


@inlined
def _draw(state: np.ndarray) -> int:
    """Marsaglia's 32-bit xorshift."""
    value = state[0]
    value ^= (value << 13) & 0xFFFFFFFF
    value ^= value >> 17
    value ^= (value << 5) & 0xFFFFFFFF
    state[0] = value
    return int(value & _LARGEST_DRAW)
