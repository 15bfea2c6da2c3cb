from types import SimpleNamespace

from shelf import calls, note

Settings = dict


def init(id, resume, name, group, **_):
    assert resume == "allow"
    note(id, "start", name=name, sweep=group)
    return SimpleNamespace(
        step=max((row["step"] + 1 for row in calls(id, "row")), default=0),
        config=SimpleNamespace(update=lambda values, allow_val_change: note(id, "config", values=values)),
        log=lambda values, step, commit: note(id, "row", step=step, values=values),
        summary={},
        finish=lambda exit_code: note(id, "finish", well=exit_code == 0),
    )
