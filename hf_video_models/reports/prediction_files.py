"""The labels of whole videos, as a file."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..jobs.collections import VideoRecord
from .tables import write_csv, write_json


def check_prediction_file(path: str | os.PathLike) -> None:
    if Path(path).suffix.lower() not in (".json", ".csv"):
        raise ValueError(f"The output's name ends in .json or .csv, unlike {path}.")


def write_predictions(records: Iterable[VideoRecord], path: str | os.PathLike) -> None:
    """Write the records of `classify_videos` as JSON or CSV. The format follows the name.

    A CSV file has one row for each video: its best `label` and `score`, then `label_2` and so on, and any `error`.

    Example:
        >>> write_predictions(classify_videos(*load_model("my_model"), "clip.mp4"), "labels.csv")
        >>> open("labels.csv").readline()
        'video,label,score,label_2,score_2,error\\n'
    """
    check_prediction_file(path)
    records = list(records)
    if Path(path).suffix.lower() == ".json":
        write_json(records, path)
        return
    count = max((len(record.get("predictions", ())) for record in records), default=0)
    ranked = [f"{name}_{rank}" for rank in range(2, count + 1) for name in ("label", "score")]
    columns = ["video", "label", "score", *ranked, "error"]

    def row(record: VideoRecord) -> list[str | float]:
        cells: list[str | float] = [record["video"]]
        for one in record.get("predictions", ()):
            cells += [one["label"], round(one["score"], 4)]
        return [*cells, *[""] * (len(columns) - len(cells) - 1), record.get("error", "")]

    write_csv(columns, map(row, records), path)
