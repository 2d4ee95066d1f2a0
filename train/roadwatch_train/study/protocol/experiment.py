"""One protocol applied to one data set: its parts, its columns and its trainer."""

from dataclasses import asdict, dataclass

import numpy as np

from roadwatch_export.stored.run import KeptRows
from roadwatch_train.data.balance import sample
from roadwatch_train.data.dataset import Dataset, Indices, Json
from roadwatch_train.study.models.families import FAMILIES
from roadwatch_train.study.protocol.guards import Selection, choose_columns
from roadwatch_train.study.protocol.presets import Protocol
from roadwatch_train.study.protocol.splits import METHODS, PART_NAMES, Split, split_rows
from roadwatch_train.study.protocol.training import Trainer


@dataclass(frozen=True)
class Experiment:
    data: Dataset
    protocol: Protocol
    split: Split
    columns: Selection

    @classmethod
    def prepare(cls, data: Dataset, protocol: Protocol) -> "Experiment":
        split = split_rows(data, protocol)
        split = split._replace(train=sample(split.train, data.labels, protocol.max_rows, protocol.seed))
        return cls(data, protocol, split, choose_columns(data, split.train, protocol))

    @property
    def obstacle(self) -> str | None:
        """Why its models cannot run on packets."""
        return self.data.obstacle(self.columns.features)

    def rows(self, rows: Indices) -> KeptRows:
        return KeptRows(self.data.take(rows, self.columns.features), self.data.labels[rows], self.data.classes)

    def trainer(self) -> Trainer:
        train, validation = self.rows(self.split.train), self.rows(self.split.validation)
        return Trainer(self.protocol, train, validation, self.columns.features, self.data.source, not self.obstacle)

    def describe(self) -> Json:
        parts = dict(zip(PART_NAMES, self.split[1:], strict=True))
        return {
            "protocol": asdict(self.protocol) | {"roles": [role.name.lower() for role in self.protocol.roles]},
            "split": {
                "method": self.split.method,
                "description": METHODS[self.split.method],
                "rows": {name: self.data.counts(rows) for name, rows in parts.items()},
                "unsampled": len(self.data.labels) - int(np.sum([len(rows) for rows in parts.values()])),
            },
            "deployable": not self.obstacle,
            "obstacle": self.obstacle,
            "scores_tables": self.data.reading(self.columns.features) is not None,
            **self.columns._asdict(),
        }


def jobs_of(protocol: Protocol) -> list[tuple[str, str]]:
    """An unsupervised model names no class, so it has the first task only."""
    return [
        (name, task) for name in protocol.models for task in protocol.tasks[: None if FAMILIES[name].supervised else 1]
    ]
