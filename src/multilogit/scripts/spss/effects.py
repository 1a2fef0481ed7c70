"""The effects of NOMREG's model: factors and covariates, crossed and nested."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations

from multilogit.errors import LimitError
from multilogit.scripts.spss.dataset import Dataset
from multilogit.scripts.spss.syntax import Word, Words

_MOST_CROSSED = 10


@dataclass(frozen=True)
class Effect:
    """a*x(b) has the layers (a, x) and (b,). The intercept has none."""

    layers: tuple[tuple[str, ...], ...] = ()
    factors: tuple[str, ...] = ()  # the one whose level changes most slowly comes first
    covariates: tuple[str, ...] = ()  # a square holds its variable twice

    def label(self, parts: dict[str, str] | None = None) -> str:
        """The effect's name or, with a text for each factor's level, a parameter's."""
        layers = [" * ".join((parts or {}).get(name, name) for name in layer) for layer in self.layers]
        return "(".join(layers) + ")" * (len(layers) - 1) or "Intercept"

    def contains(self, other: "Effect") -> bool:
        """Whether this effect's columns span the other's, whatever the data."""
        return Counter(self.covariates) == Counter(other.covariates) and set(self.factors) >= set(other.factors)


INTERCEPT = Effect()


def _effect(layers: list[list[str]], factors: list[str]) -> Effect:
    return Effect(
        tuple(tuple(sorted(layer, key=lambda name: name not in factors)) for layer in layers),
        tuple(name for layer in reversed(layers) for name in layer if name in factors),
        tuple(name for name in layers[0] if name not in factors),
    )


def default_effects(factors: list[str], covariates: list[str], factorial: bool = False) -> list[Effect]:
    if factorial and len(factors) > _MOST_CROSSED:
        raise LimitError(f"/FULLFACTORIAL takes at most {_MOST_CROSSED} factors. List the effects on /MODEL.")
    sizes = range(1, len(factors) + 1 if factorial else 2)
    crossed = [list(names) for size in sizes for names in combinations(factors, size)]
    return [_effect([names], factors) for names in [*([name] for name in covariates), *crossed]]


def read_effects(words: Words, data: Dataset, factors: list[str], covariates: list[str]) -> list[Effect]:
    """The effects that /MODEL lists, each once."""
    effects: dict[object, Effect] = {}
    while words:
        if words.skip("|"):
            if not words:
                break
            method = words.take()
            raise method.fault(
                f"Stepwise selection ('{method.text[:60]}') is not supported. The nearest supported form is a /MODEL "
                "that lists its effects, with /PRINT=LRT to test each."
            )
        layers = _layers(words)
        effect = _effect([[data.find(word) for word in layer] for layer in layers], factors)
        _check(layers, data, factors, covariates)
        effects.setdefault((frozenset(effect.factors), tuple(sorted(effect.covariates))), effect)
    return list(effects.values())


def _layers(words: Words) -> list[list[Word]]:
    layers: list[list[Word]] = [[]]
    while True:
        word = words.take("a variable", "NAME", parentheses=True)
        layers[-1].append(word)
        if word.inside is not None:
            inside = Words(word, word.inside)
            layers += _layers(inside)
            inside.end()
            return layers
        if words.skip("WITHIN"):
            layers.append([])
        elif not words.skip("*", "BY"):
            return layers


def _check(layers: list[list[Word]], data: Dataset, factors: list[str], covariates: list[str]) -> None:
    seen: list[str] = []
    for depth, layer in enumerate(layers):
        for word in layer:
            name = data.find(word)
            if name not in factors and name not in covariates:
                raise word.fault(f"'{name}' is on /MODEL, so it must also follow BY or WITH.")
            if name in covariates and depth:
                raise word.fault(f"Nothing can be nested within the covariate '{name}'. Cross them with *.")
            if name in factors and name in seen:
                raise word.fault(f"The factor '{name}' appears twice in one effect. Leave one out.")
            if len(seen) == _MOST_CROSSED:
                raise word.fault(f"An effect may hold at most {_MOST_CROSSED} variables.")
            seen.append(name)
