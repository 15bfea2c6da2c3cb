"""A run's record in each tracker. Where it is kept is the library's own setting, and never the run's."""

import os
import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import filelock

from drlrun.core.extras import import_extra
from drlrun.core.files import cache_folder

PROJECT = "drlrun"

Rows = dict[int, dict[str, float]]  # by step


class Heading(NamedTuple):
    id: str
    name: str
    sweep: str | None
    config: dict[str, Any]  # by dotted key


class Record(Protocol):
    def last_step(self) -> float:
        """Of the rows that it holds from before a resume."""

    def add(self, rows: Rows) -> None: ...

    def finish(self, result: dict[str, Any]) -> None: ...


class WandbRecord:
    def __init__(self, heading: Heading) -> None:
        wandb = import_extra("wandb", "wandb")
        nothing_else = wandb.Settings(
            console="off",
            disable_code=True,
            disable_git=True,
            x_disable_meta=True,
            x_disable_stats=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
        )
        self.run = wandb.init(
            project=os.environ.get("WANDB_PROJECT", PROJECT),
            id=heading.id,
            resume="allow",
            name=heading.name,
            group=heading.sweep,
            settings=nothing_else,
        )
        self.run.config.update(heading.config, allow_val_change=True)

    def last_step(self) -> float:
        return self.run.step - 1

    def add(self, rows: Rows) -> None:
        for step, values in rows.items():
            self.run.log(values, step=step, commit=True)

    def finish(self, result: dict[str, Any]) -> None:
        self.run.summary.update(result)
        self.run.finish(exit_code=int(result["status"] != "finished"))


class MlflowRecord:
    def __init__(self, heading: Heading) -> None:
        self.entities = import_extra("mlflow.entities", "mlflow")
        # Jobs that start together would each set up a new database, and each make the experiment.
        with filelock.FileLock(cache_folder() / "mlflow.lock"):
            self.client = import_extra("mlflow", "mlflow").MlflowClient()
            experiment = os.environ.get("MLFLOW_EXPERIMENT_ID") or self._experiment()
        tags = {"drlrun.id": heading.id} | ({"drlrun.sweep": heading.sweep} if heading.sweep else {})
        found = self.client.search_runs([experiment], f"tags.`drlrun.id` = '{heading.id}'")
        self.run = found[0] if found else self.client.create_run(experiment, tags=tags, run_name=heading.name)
        self.id = self.run.info.run_id
        self.client.update_run(self.id, status="RUNNING")
        self._add_config({_key(key): str(value)[:6000] for key, value in heading.config.items()})

    def last_step(self) -> float:
        return max(
            (metric.step for metric in self.client.get_metric_history(self.id, "time/train_seconds")), default=-1
        )

    def add(self, rows: Rows) -> None:
        now, metric = int(1000 * time.time()), self.entities.Metric
        metrics = [metric(_key(tag), value, now, step) for step, row in rows.items() for tag, value in row.items()]
        self.client.log_batch(self.id, metrics=metrics)

    def finish(self, result: dict[str, Any]) -> None:
        self._tag({f"result.{key}": str(value)[:6000] for key, value in result.items()})
        status = {"finished": "FINISHED", "failed": "FAILED"}.get(result["status"], "KILLED")
        self.client.set_terminated(self.id, status)

    def _experiment(self) -> str:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", PROJECT)
        known = self.client.get_experiment_by_name(name)
        return known.experiment_id if known else self.client.create_experiment(name)

    def _add_config(self, config: dict[str, str]) -> None:
        """MLflow lets no parameter change, so one that a resume changed becomes a tag."""
        before = self.run.data.params
        self.client.log_batch(self.id, params=[self.entities.Param(k, v) for k, v in config.items() if k not in before])
        self._tag({f"resumed.{key}": value for key, value in config.items() if before.get(key, value) != value})

    def _tag(self, tags: dict[str, str]) -> None:
        self.client.log_batch(self.id, tags=[self.entities.RunTag(*tag) for tag in tags.items()])


def _key(name: str) -> str:
    """In the characters that MLflow allows."""
    return re.sub(r"[^\w./ -]", "_", name)[:240]


RECORDS: dict[str, Callable[[Heading], Record]] = {"wandb": WandbRecord, "mlflow": MlflowRecord}
