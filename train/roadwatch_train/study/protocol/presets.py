"""The leak-aware protocol, and each study's own as a variation of it."""

from dataclasses import dataclass, field, replace
from typing import Literal

from roadwatch_export.stored.model import BINARY, MULTICLASS
from roadwatch_train.data.dataset import Json, Role
from roadwatch_train.study.models.families import FAMILIES
from roadwatch_train.study.models.fitters import ATTACK_SHARE

IMBALANCE = ("weights", "smote", "both", "none")
MEASURED = (Role.METERED, Role.UNMETERED, Role.TABLE)
LEAK_AWARE = "leak-aware"
COMPARISON_ROWS = 100_000  # so that the protocols beside it do not multiply a large run's time
_RANDOM_SPLIT = "a random split puts near-copies of test flows in training"


@dataclass(frozen=True)
class Protocol:
    name: str = LEAK_AWARE
    title: str = "Leak-aware"
    models: tuple[str, ...] = tuple(FAMILIES)
    tasks: tuple[str, ...] = (BINARY, MULTICLASS)
    roles: tuple[Role, ...] = (Role.METERED, Role.TABLE, Role.WINDOW)
    guarded: bool = True  # columns that behave like the label or the clock are left out
    split: Literal["leak-aware", "random"] = "leak-aware"
    shares: tuple[float, float, float] = (0.6, 0.2, 0.2)  # training, validation, test
    least_class_rows: int = 0
    drawn_rows: int | None = None  # before the split
    max_rows: int | None = None  # of the training part
    capped: bool = True  # slow models and comparisons train on a sample
    imbalance: str = "weights"
    logarithm: bool = True  # before standardizing, for the models that need scaling
    search: bool = True
    settings: dict[str, Json] = field(default_factory=dict)  # by model, over its family's
    explain_all: bool = False  # SHAP values for every test row, however long that takes
    seed: int = 0
    optimistic: tuple[str, ...] = ()  # the reasons, if it is

    def cap(self, model: str) -> int | None:
        """The most rows that a model is fitted to, unless the user has said how many."""
        limits = (FAMILIES[model].max_rows, None if self.name == LEAK_AWARE else COMPARISON_ROWS)
        return min(filter(None, limits), default=None) if self.capped else None


PRESETS = {
    "study1": Protocol(
        "study1",
        "Study 1",
        models=("tree", "forest", "xgboost", "knn", "cnn"),
        roles=(*MEASURED, Role.CLOCK, Role.ADDRESS, Role.SOURCE_PORT, Role.DEST_PORT),
        guarded=False,
        split="random",
        shares=(0.7, 0.15, 0.15),
        least_class_rows=100,
        drawn_rows=500_000,
        imbalance="none",
        logarithm=False,
        search=False,
        seed=42,
        optimistic=(_RANDOM_SPLIT, "addresses and ports are inputs", "classes under 100 rows are left out"),
    ),
    "study2": Protocol(
        "study2",
        "Study 2",
        models=("forest", "isolation"),
        roles=(*MEASURED, Role.DEST_PORT, Role.ZERO_FLAG),
        guarded=False,
        split="random",
        shares=(0.8, 0.0, 0.2),
        drawn_rows=500_000,
        imbalance="both",
        logarithm=False,
        search=False,
        settings={"forest": {"max_depth": None}, "isolation": {"contamination": ATTACK_SHARE}},
        seed=42,
        optimistic=(_RANDOM_SPLIT, "the destination port is an input"),
    ),
    "study3": Protocol("study3", "Study 3", models=("logistic", "forest", "lightgbm"), tasks=(BINARY,), roles=MEASURED),
}


def on_random_split(protocol: Protocol, settings: dict[str, Json]) -> Protocol:
    """The same models, settings and columns, so that the split makes the difference."""
    again = _binary_again(protocol, settings)
    return replace(again, name="random", title="Random split", split="random", optimistic=(_RANDOM_SPLIT,))


def with_all_columns(protocol: Protocol, settings: dict[str, Json]) -> Protocol:
    """What keeping to the meter's columns costs."""
    return replace(with_unmetered(_binary_again(protocol, settings)), name="all-columns", title="All columns")


def with_unmetered(protocol: Protocol) -> Protocol:
    return replace(protocol, roles=(*protocol.roles, Role.UNMETERED, Role.ADDED))


def _binary_again(protocol: Protocol, settings: dict[str, Json]) -> Protocol:
    return replace(protocol, models=tuple(settings), tasks=(BINARY,), search=False, settings=settings)
