"""Finding the videos that cannot be used, before training on them."""

from datasets import Dataset, IterableDataset

from ..files.messages import logger
from ..models.base.feature_files import as_features
from ..video.damage import Span
from ..video.reader import opened
from .row_work import for_each_row
from .rows import Row, VideoDataset, row_fingerprint, row_span, video_name
from .sequences import checked_boxes
from .text_files import DataError

_ERRORS_LISTED = 50


def problem_of(row: Row) -> tuple[str | None, list[Span]]:
    """Why a row cannot be used, if it cannot, and the damage that opening its video shows."""
    try:
        if row.get("video") is None:
            as_features(row["features"])
            return None, []
        with opened(row["video"], row.get("fps")) as reader:
            reader.frames_between(row.get("start_seconds"), row.get("end_seconds"))
            if "boxes" in row:
                checked_boxes(row, len(reader))
    except ValueError as error:
        return str(error), []
    return None, reader.damage


def readable_rows(dataset: Dataset | IterableDataset, skip: bool) -> tuple[VideoDataset, dict[str, list[Span]]]:
    """The data set, without its unusable rows if those are to be skipped, and its damaged videos."""
    if isinstance(dataset, IterableDataset):
        return dataset.filter(_is_readable) if skip else dataset, {}
    sound: set[object] = set()

    def check(row: Row) -> tuple[str, str | None, list[Span]]:
        key = row_fingerprint(row), row_span(row), row.get("fps")
        problem, damage = (None, []) if key in sound and "boxes" not in row else problem_of(row)
        if problem is None and not damage:
            sound.add(key)
        return video_name(row), problem, damage

    checks = for_each_row(check, dataset, "Opening")
    damaged = {name: damage for name, _, damage in checks if damage}
    if not (problems := [problem for _, problem, _ in checks if problem]):
        return dataset, damaged
    listing = f"{len(problems)} of {len(dataset)} videos cannot be used:\n" + "\n".join(problems[:_ERRORS_LISTED])
    if not skip:
        raise DataError(f"{listing}\nMend or remove them, or pass --skip-unreadable to train without them.")
    logger.warning(listing)
    return dataset.select([number for number, (_, problem, _) in enumerate(checks) if not problem]), damaged


def _is_readable(row: Row) -> bool:
    if problem := problem_of(row)[0]:
        logger.warning(f"Left out: {problem}")
    return problem is None
