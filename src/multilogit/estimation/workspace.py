"""Encode a sample, condition its columns and draw the subsample that starts a large fit."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from multilogit.arrays import Array
from multilogit.data.blocks import Blocks
from multilogit.data.rows import Rows
from multilogit.data.sample import Sample
from multilogit.errors import DataError
from multilogit.estimation import basis as conditioning
from multilogit.estimation.basis import Basis
from multilogit.estimation.likelihood import Block
from multilogit.estimation.model import encode
from multilogit.formula.design import Design

_KEPT = 500_000_000  # numbers; a larger design in memory is encoded anew in each pass
_PROBES = 128  # rows that stand for the sample in choosing shifts and scales
_PILOT_CELLS = 8_000_000
_PILOT_RARE = 300  # rows that the subsample aims to hold of every level


@dataclass(frozen=True)
class Workspace:
    basis: Basis
    blocks: Blocks[Block]
    gram: Array  # of the working columns
    sizes: Array  # the typical size of each
    subsample: Blocks[Block] | None


def encoded(sample: Sample, design: Design, basis: Basis, shape: tuple[int, ...]) -> Blocks[Block]:
    """`shape` is that of a case: empty, or the number of alternatives."""
    width = len(design.columns) * int(np.prod(shape))
    room = width + 2 * len(sample.selector.outcome.levels or ())
    room = min(room, 64 + room // 16)  # a wide model's sums are costly to merge, so its blocks stay long
    blocks = sample.rows.expand(lambda rows: rows.split(room)).keep().map(partial(encode, design, basis))
    return blocks if sample.source.held and width * sample.tally.cases > _KEPT else blocks.keep()


def probe(rows: Rows) -> list[Rows]:
    """A few evenly spaced rows, if there are any."""
    return [rows.take(slice(None, None, len(rows) // _PROBES + 1))] if len(rows) else []


def prepare(sample: Sample, design: Design, head: Rows, parameters: int) -> Workspace:
    """`head` is a `probe` of the sample."""
    basis = Basis(np.zeros(len(design.columns)))
    if design.intercept:
        basis = Basis(conditioning.centre_of(design.encode(head.values, head.shape)))
    blocks = encoded(sample, design, basis, head.shape[:-1])
    stride, rates = sample.tally.cases // _PROBES + 1, _pilot_rates(sample, design, head, parameters)
    gram, probes, picks = blocks.sweep(partial(_inspect, stride, rates))
    if not np.isfinite(gram).all() or (gram.diagonal()[gram.diagonal() > 0] < 1e-250).any():
        name = design.columns[int(np.abs(np.log(gram.diagonal() + (gram.diagonal() == 0))).argmax())].name
        raise DataError(f"The values of '{name}' are too large or too small to square. Rescale it.")
    probes = np.concatenate(probes, axis=-1)
    sizes = conditioning.typical_sizes(probes, np.sqrt(gram.diagonal() / sample.tally.weight))
    if not conditioning.well_conditioned(gram):
        rough = np.array([column.name in sample.rough for column in design.columns])
        basis = conditioning.orthogonalise(blocks.map(lambda block: block.x), basis.shift, sizes, rough)
        if not basis.width:
            raise DataError("No predictor varies (within a group, in choice data), so there is nothing to fit.")
        del blocks  # so that two copies of the design are never held
        blocks = encoded(sample, design, basis, head.shape[:-1])
        gram, _, picks = blocks.sweep(partial(_inspect, stride, rates))
        sizes = np.ones(basis.width)
    return Workspace(basis, blocks, gram, sizes, _gathered(picks) if picks else None)


def _pilot_rates(sample: Sample, design: Design, head: Rows, parameters: int) -> tuple[float, dict[str, Array]] | None:
    """The share of rows to draw, and the larger shares for rare levels and outcomes. None if a pilot would not pay."""
    cases = sample.tally.cases
    size = min(cases // 12, _PILOT_CELLS // (len(design.columns) * int(np.prod(head.shape[:-1]))))
    if size < max(60 * parameters, 4000):
        return None
    rates = {name: _PILOT_RARE / (totals / totals.sum() * cases) for name, totals in sample.totals.items()}
    rates["~"] = rates.pop(sample.selector.plan.outcome)
    return size / cases, {name: rate for name, rate in rates.items() if rate.max() > size / cases and not design.choice}


def _inspect(stride: int, rates: tuple[float, dict[str, Array]] | None, block: Block) -> tuple[Any, ...]:
    x, rows = block.x, block.rows
    flat = (x if rows.w.min() == 1 == rows.w.max() else x * np.sqrt(rows.w)).reshape(len(x), -1)
    with np.errstate(over="ignore", invalid="ignore"):
        gram = np.dot(flat, flat.T)
    picks = []
    if rates:
        chance: Any = rates[0]
        for name, rate in rates[1].items():
            chance = np.maximum(chance, np.minimum(rate, 1)[rows.values.get(name, rows.tags["y"])])
        which = np.flatnonzero(np.random.default_rng(0).random(len(rows)) < chance)
        picks = [replace(block, rows=Rows({}, rows.w / chance, {"y": rows.tags["y"]})).take(which)]
    return gram, [x[..., ::stride].copy()], picks


def _gathered(picks: list[Block]) -> Blocks[Block]:
    """Join the few rows drawn from each block into blocks of a useful size."""
    count = min(2 * (sum(pick.x.size for pick in picks) // 800_000 + 1), len(picks))
    # Each pick is let go as it is used, so that the subsample is never held twice.
    return Blocks([_joined([picks.pop() for _ in range(len(picks) // left)]) for left in range(count, 0, -1)])


def _joined(blocks: list[Block]) -> Block:
    x = np.concatenate([block.x for block in blocks], axis=-1)
    w, y = (np.concatenate(arrays) for arrays in zip(*((block.rows.w, block.rows.tags["y"]) for block in blocks)))
    if all(block.offset is None for block in blocks):
        return Block(x, Rows({}, w, {"y": y}))
    offsets = [np.zeros(block.x.shape[1:]) if block.offset is None else block.offset for block in blocks]
    return Block(x, Rows({}, w, {"y": y}), np.concatenate(offsets, axis=-1))
