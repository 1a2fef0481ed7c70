"""The state of a run."""

from dataclasses import dataclass, field

from multilogit.errors import ScriptError
from multilogit.scripts.spss.dataset import Dataset
from multilogit.scripts.workspace import Workspace


@dataclass
class Session:
    workspace: Workspace
    active: Dataset | None = None
    named: dict[str, Dataset] = field(default_factory=dict)  # by DATASET NAME, in upper case

    @property
    def data(self) -> Dataset:
        if self.active is None:
            raise ScriptError("There are no data yet. Start with GET FILE, or give data= to run().")
        return self.active

    def say(self, text: str) -> None:
        self.workspace.write(f"\n{text}\n")
