"""Rubin's rules for results from multiply imputed data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from multilogit.arrays import Array
from multilogit.errors import DataError, NotApplicableError, listing
from multilogit.results.contrasts import Weights
from multilogit.results.estimates import Estimates, Labels
from multilogit.results.layouts import shown
from multilogit.results.testing import Outcome, f_test


@dataclass(frozen=True, eq=False)
class Pooled(Estimates):
    """`tidy` adds each estimate's degrees of freedom, `df`, and fraction of missing information, `fmi`."""

    members: Sequence[Estimates] = field(default=(), kw_only=True)

    def take(self, rows: Sequence[int]) -> Estimates:
        return self._again([member.take(rows) for member in self.members])

    def linear(self, weights: Sequence[Weights], labels: Labels, **changes: Any) -> Estimates:
        return replace(self._again([member.linear(weights, labels) for member in self.members]), **changes)

    def _again(self, members: list[Estimates]) -> "Pooled":
        return replace(
            _rubin(members, self.residual_df), scale=self.scale, quantity=self.quantity, heading=self.heading
        )

    def wald(self, values: Array | float = 0.0) -> Outcome:
        """The D1 test of Li, Raghunathan and Rubin, with no more degrees of freedom than complete data would have."""
        m, within = len(self.members), replace(self.members[0], value=self.value, root=_within(self.members), df=None)
        statistic, k, _, _ = within.wald(values)
        spread = sum(replace(within, value=member.value - self.value).wald().statistic for member in self.members)
        increase, t = (1 + 1 / m) * spread / (m - 1) / k, k * (m - 1)
        with np.errstate(divide="ignore"):
            inverse = np.divide(1.0, increase)
        df = 4 + (t - 4) * (1 + (1 - 2 / t) * inverse) ** 2 if t > 4 else t * (1 + 1 / k) * (1 + inverse) ** 2 / 2
        return f_test(statistic / (k * (1 + increase)), k, float(min(df, self.residual_df, 1e10)))


def _within(members: Sequence[Estimates]) -> Array:
    return np.hstack([member.root for member in members if member.root is not None]) / np.sqrt(len(members))


def pool(members: Sequence[Estimates], complete_df: float | None) -> Pooled:
    if len(members) < 2:
        raise DataError("Pooling needs the results of at least two imputations.")
    if any(member.root is None or isinstance(member, Pooled) for member in members):
        raise NotApplicableError("Pooling needs results that have their own standard errors.")
    first, matched = members[0], []
    keys = list(zip(*first.labels.values()))
    for number, member in enumerate(members, 1):
        own = list(zip(*(member.labels.get(name, ()) for name in first.labels)))
        if own != keys and (
            set(own) != set(keys) or len(set(keys)) < len(keys) or member.labels.keys() != first.labels.keys()
        ):
            odd = listing((" ".join(map(shown, key)).strip() for key in sorted(set(own) ^ set(keys), key=str)), 4)
            raise DataError(
                f"Imputations 1 and {number} do not have the same estimates: {odd} is in only one. Use one formula and the "
                "same levels in all, and numbers rather than statistics in at=."
            )
        if (member.quantity, member.scale) != (first.quantity, first.scale):
            raise DataError(
                f"Imputations 1 and {number} hold different quantities: {first.quantity} and {member.quantity}."
            )
        place = {key: i for i, key in enumerate(own)}
        member = member if own == keys else member.take([place[key] for key in keys])
        limit = member.limit  # an estimate that diverges in one imputation has no pooled value
        matched.append(
            replace(
                member,
                labels=first.labels,
                value=np.where(np.isfinite(limit), limit, np.nan),
                drift=None,
                structure=None,
            )
        )
    return _rubin(matched, min(member.residual_df for member in members) if complete_df is None else complete_df)


def _rubin(members: list[Estimates], complete_df: float) -> Pooled:
    m, values = len(members), np.array([member.value for member in members])
    mean, within = values.mean(axis=0), _within(members)
    between = np.nan_to_num(values - mean).T * np.sqrt((1 + 1 / m) / (m - 1))
    added = np.square(between).sum(axis=1)
    missing = added / np.maximum(added + np.square(within).sum(axis=1), 1e-300)
    # Barnard and Rubin (1999), as a sum of reciprocals so that either part may be infinite.
    observed = complete_df * (1 - 2 / (complete_df + 3)) * (1 - missing)
    df = 1 / np.maximum(missing**2 / (m - 1) + 1 / observed, 1e-10)
    kept = {f.name: getattr(members[0], f.name) for f in fields(Estimates)}
    kept |= {"value": mean, "root": np.hstack([within, between]), "df": df, "residual_df": complete_df, "means": {}}
    kept |= {
        "facts": [("Imputations", str(m))],
        "notes": ["Pooled by Rubin's rules, with Barnard-Rubin degrees of freedom."],
    }
    kept["extras"] = {"df": df, "fmi": missing + (1 - missing) * 2 / (df + 3)}
    return Pooled(**kept, members=members)
