"""Label Studio's JSON exports: choices for a whole video, and labels on its timeline."""

import re
from collections.abc import Iterator
from typing import Any

from ..annotations import Annotation, Layout, ReadOptions
from ..numbers import parse_number
from ..tables import AnnotationFile
from ..text_files import DataError
from ..video_paths import has_video_suffix

Json = dict[str, Any]

_TIMED = ("timelinelabels", "labels")


def _tasks(file: AnnotationFile) -> list[Json]:
    """A project's export is a list of tasks. A webhook or a storage target writes one annotation with its task."""
    tasks = []
    for item in file.json if isinstance(file.json, list) else [file.json]:
        if isinstance(item, dict) and isinstance(item.get("task"), dict):
            item = item["task"] | {"annotations": [item.get("annotation", item)], "project": item.get("project")}
        if isinstance(item, dict) and isinstance(item.get("data"), dict) and "annotations" in item:
            tasks.append(item)
    return tasks


def _has_actions(file: AnnotationFile, options: ReadOptions) -> bool:
    return bool(re.search(r'"type":\s*"(timeline)?labels"', file.text))


def _read(file: AnnotationFile, options: ReadOptions) -> Iterator[Annotation]:
    try:
        done = [(task, results) for task in _tasks(file) if (results := _results(task, file)) is not None]
        kinds, control = _wanted([result for _, results in done for result in results], file, options)
        for task, results in done:
            location, name = _location(task, file), _video(task, file, options)
            whole = Annotation(location, name, options.finder.find(name), None)
            chosen = [one for one in results if one["type"] in kinds and control in (None, one["from_name"])]
            for result in chosen:
                for start, end in _spans(result["value"], task, whole, options):
                    yield Annotation(
                        location, name, whole.video, list(map(str, result["value"][result["type"]])), start, end
                    )
            if not chosen and options.wants_actions:
                yield whole
    except (KeyError, TypeError, AttributeError) as error:
        raise DataError(f"{file.path} is not a whole Label Studio export: {error!r}.") from error


def _location(task: Json, file: AnnotationFile) -> str:
    return f"{file.path}, task {task.get('id', '')}".strip()


def _results(task: Json, file: AnnotationFile) -> list[Json] | None:
    """None for a task that nobody has done."""
    done = [one for one in task["annotations"] if not one.get("was_cancelled")]
    done = [one for one in done if one.get("ground_truth")] or done
    answers = {str(sorted(str(result.get("value")) for result in one["result"])) for one in done}
    if len(answers) > 1:
        raise DataError(
            f"{_location(task, file)} has annotations that differ. Mark one as ground truth, or delete the rest."
        )
    return done[0]["result"] if done else None


def _wanted(results: list[Json], file: AnnotationFile, options: ReadOptions) -> tuple[tuple[str, ...], str | None]:
    """The types of result to read, and the name of their control where there is a choice."""
    if control := options.columns.get("label"):
        if control not in (controls := {result.get("from_name") for result in results}):
            raise DataError(f"{file.path} has no {control!r}, only {', '.join(sorted(map(str, controls)))}.")
        return ("choices", *_TIMED), control
    questions = sorted({result["from_name"] for result in results if result["type"] == "choices"})
    if options.wants_actions or not questions:
        return _TIMED, None
    if len(questions) > 1:
        raise DataError(
            f"{file.path} has choices for {', '.join(questions)}. If this is right, add: --columns label={questions[0]}"
        )
    return ("choices",), None


def _video(task: Json, file: AnnotationFile, options: ReadOptions) -> str:
    data = task["data"]
    keys = [key for key, value in data.items() if has_video_suffix(str(value).rpartition("?d=")[2].partition("?")[0])]
    key = options.columns.get("video") or ("video" if "video" in data else keys[0] if len(keys) == 1 else None)
    if key not in data:
        raise DataError(f"{_location(task, file)} has {', '.join(data)}. Name its video with --columns video=NAME.")
    return str(data[key])


def _spans(value: Json, task: Json, row: Annotation, options: ReadOptions) -> list[tuple[float | None, float | None]]:
    if "ranges" not in value:
        return [(value.get("start"), value.get("end"))]
    # Frames count from 1, at the rate that the project gave its player, and a range includes its last one.
    project = task.get("project")
    config = project.get("label_config", "") if isinstance(project, dict) else ""
    if stated := re.search(r"framerate=\"([^\"]+)\"", config, re.IGNORECASE):
        fps = parse_number(str(task["data"].get(stated[1].lstrip("$"), stated[1])), f"{row.location}, frame rate")
    else:
        fps = options.frame_rate(row.name, row.location)
    if fps <= 0:
        raise DataError(f"{row.location}: the frame rate is {fps:g}.")
    frames = ([parse_number(str(span[side]), row.location) for side in ("start", "end")] for span in value["ranges"])
    return [(max(first - 1, 0) / fps, last / fps) for first, last in frames]


LAYOUT = Layout(lambda file, options: bool(_tasks(file)), _read, _has_actions)
