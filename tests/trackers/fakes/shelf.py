"""Where the stand-ins keep each record: in a file of the calls made to it. FAULT makes them misbehave."""

import json
import os
import time
from pathlib import Path

FOLDER = Path(os.environ["SHELF"])


def act(moment):
    fault, _, when = os.environ.get("FAULT", "").partition(" ")
    if when == moment:
        time.sleep(600 if fault == "hang" else 0)
        if fault == "crash":
            os._exit(9)
        raise ConnectionError("no route")


def note(record, call, **values):
    act(call)
    with (FOLDER / record).open("a") as file:
        file.write(json.dumps({"call": call} | values) + "\n")


def calls(record, call):
    lines = (FOLDER / record).read_text().splitlines() if (FOLDER / record).exists() else []
    return [entry for entry in map(json.loads, lines) if entry["call"] == call]


assert os.environ["WANDB_ERROR_REPORTING"] == "false" and os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
act("import")
