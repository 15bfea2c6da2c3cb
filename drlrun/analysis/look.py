"""The user's choices for a comparison's figures. This imports nothing heavy, so a command can check them at once."""

from dataclasses import dataclass

from drlrun.core.errors import require, suggestion

BANDS = {
    "ci": "95% interval",
    "sem": "standard error",
    "std": "standard deviation",
    "iqr": "quartiles",
    "range": "lowest to highest seed",
    "none": "",
}


@dataclass(frozen=True, kw_only=True)
class Look:
    band: str = "ci"
    columns: int | None = None  # envs side by side; None suits their number
    width: float = 6.75  # of the figure, in inches
    height: float | None = None  # of one row of envs, in inches; None suits their width
    seeds: bool = True  # show each seed's score beside the curves
    notes: bool = True  # say under the figure what it shows, and what else differs

    def __post_init__(self) -> None:
        require(self.band in BANDS, f"Unknown band {self.band!r}. {suggestion(str(self.band), BANDS)}")
        require(self.columns is None or self.columns in range(1, 13), "columns must be a whole number from 1 to 12.")
        require(2 <= self.width <= 30, "width must be from 2 to 30 inches.")
        require(self.height is None or 1 <= self.height <= 10, "height must be from 1 to 10 inches.")
