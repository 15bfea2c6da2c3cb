from itertools import groupby
from types import SimpleNamespace

from shelf import calls, note


def _run(record):
    params = {key: value for entry in calls(record, "config") for key, value in entry["values"].items()}
    return SimpleNamespace(info=SimpleNamespace(run_id=record), data=SimpleNamespace(params=params))


class MlflowClient:
    def get_experiment_by_name(self, name):
        return SimpleNamespace(experiment_id="1")

    def search_runs(self, experiments, condition):
        record = condition.split("'")[1]
        return [_run(record) for _ in calls(record, "start")]

    def create_run(self, experiment, tags, run_name):
        note(tags["drlrun.id"], "start", name=run_name, sweep=tags.get("drlrun.sweep"))
        return _run(tags["drlrun.id"])

    def update_run(self, record, status):
        pass

    def get_metric_history(self, record, key):
        return [SimpleNamespace(step=row["step"]) for row in calls(record, "row") if key in row["values"]]

    def log_batch(self, record, metrics=(), params=(), tags=()):
        assert _run(record).data.params.keys().isdisjoint(dict(params)), "a parameter cannot change"
        note(record, "config", values=dict(params))
        for step, row in groupby(metrics, lambda metric: metric.step):
            note(record, "row", step=step, values={metric.key: metric.value for metric in row})

    def set_terminated(self, record, status):
        note(record, "finish", well=status == "FINISHED")
