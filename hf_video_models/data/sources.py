"""From a file or a folder to its annotations."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..files.file_names import readable_name
from ..files.messages import logger
from ..video.video_collections import VIDEO_SUFFIXES, videos_in, visible_entries
from .annotations import Annotation, ReadOptions, missing_video
from .known_layouts import annotation_file, has_actions, is_names_file, layout_of, mentions_videos
from .layouts import epic_kitchens
from .tables import TABLE_SUFFIXES, AnnotationFile
from .text_files import DataError, simplified, split_in_name, split_named
from .video_paths import has_video_suffix

_GENERAL_NAMES = ("metadata", "labels", "annotations")
_LIST_FOLDER = re.compile(r"annot|label|split|list", re.IGNORECASE)
_FOLD = re.compile(r"(?:list|split|fold)[_ -]?0*(\d+)", re.IGNORECASE)


@dataclass
class Annotations:
    rows: list[Annotation] = field(default_factory=list)
    names_files: list[Path] = field(default_factory=list)
    has_actions: bool = False
    has_tables: bool = False
    has_folds: bool = False
    is_published: bool = False


def read_annotations(source: Path, options: ReadOptions) -> Annotations:
    found = Annotations()
    if source.is_file():
        beside = [annotation_file(path, options) for path in _tables_in(source.parent) if path != source]
        found.names_files = [file.path for file in beside if is_names_file(file, options)]
        _add_files(found, [annotation_file(source, options)], options, None)
    else:
        _add_folder(found, source, options, None)
    if options.fold is not None and not found.has_folds:
        raise DataError(f"--fold chooses among a folder's numbered lists, such as trainlist01.txt. {source} has none.")
    if options.columns and not found.has_tables:
        raise DataError(f"--columns names the columns of a table, but {source} has none. Give the table as the data.")
    if missing := [row for row in found.rows if row.video is None]:
        if len(missing) == len(found.rows):
            raise missing_video(missing[0].name, missing[0].location, options.finder)
        logger.warning(
            f"{len(missing)} of {len(found.rows)} rows are left out, because their videos were not downloaded. "
            f"The first is {missing[0].name}."
        )
        found.rows = [row for row in found.rows if row.video is not None]
    return found


def _add_folder(found: Annotations, folder: Path, options: ReadOptions, split: str | None) -> None:
    """Tables that are plainly the annotations come first, then split folders, label folders and any other table."""
    paths = [path for location in (folder, *_list_folders(folder)) for path in _tables_in(location)]
    files = [annotation_file(path, options) for path in _of_one_fold(found, paths, options.fold)]
    found.names_files += [file.path for file in files if is_names_file(file, options)]
    files = [file for file in files if file.path not in found.names_files]
    if _add_files(found, _plain_annotations(files, options), options, split):
        return
    others = [file for file in files if file.suffix != ".txt" or file.path.stem.lower() != "readme"]
    if options.columns and _add_files(found, _about_videos(others, options), options, split):
        return
    if split is None and (split_folders := _split_folders(folder)):
        for path in split_folders:
            own = options if options.has_given_root else replace(options, finder=options.finder.below(path))
            _add_folder(found, path, own, split_named(path.name))
        return
    labelled = [] if options.wants_actions else _from_label_folders(folder, split or "train")
    loose = [path for path in visible_entries(folder) if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()]
    is_complete = len({tuple(row.labels or ()) for row in labelled}) > 1 and not loose
    if not is_complete and _add_files(found, _about_videos(others, options), options, split):
        return
    if loose and labelled:
        raise DataError(f"{loose[0]} is in no label's folder. Move it into one, or out of the data.")
    found.rows += labelled


def _plain_annotations(files: list[AnnotationFile], options: ReadOptions) -> list[AnnotationFile]:
    files = [file for file in files if epic_kitchens.FILE_NAME.fullmatch(file.path.name)] or files
    general = [file for file in files if simplified(file.path.stem) in _GENERAL_NAMES]
    by_split = [file for file in files if split_in_name(file.path.stem)]
    if options.wants_actions is not False and (timed := [file for file in files if has_actions(file, options)]):
        # A val.csv without times beside a train.csv with them has a fault, which reading it names.
        return timed + [file for file in by_split if file not in timed and file.suffix == timed[0].suffix]
    return general or by_split


def _about_videos(files: list[AnnotationFile], options: ReadOptions) -> list[AnnotationFile]:
    return [file for file in files if mentions_videos(file, options) or has_actions(file, options)]


def _add_files(found: Annotations, files: list[AnnotationFile], options: ReadOptions, split: str | None) -> bool:
    """Files are joined, unless two are about the same video of one split. Returns whether they had any row."""
    owners: dict[tuple[str, str | None], Path] = {}
    for file in files:
        if (layout := layout_of(file, options)) is None:
            continue
        # As in Hugging Face's video folders, the times in a file named metadata cut clips.
        is_clips = options.wants_actions is False or (
            options.wants_actions is None and file.path.stem.lower() == "metadata"
        )
        found.has_actions |= not is_clips and layout.has_actions(file, options)
        found.has_tables = True
        found.is_published |= layout.is_published
        own = replace(options, wants_actions=True) if found.has_actions else options
        for row in layout.read(file, own):
            row.split = row.split or split or split_in_name(file.path.stem) or "train"
            if row.video is None and not layout.is_published:
                row.video = _stand_in(row, own)
            if (rival := owners.setdefault((row.split, row.video), file.path)) != file.path and row.video:
                raise DataError(f"Both {rival} and {file.path.name} could be the annotations. Give one as the data.")
            found.rows.append(row)
    return bool(owners)


def _stand_in(row: Annotation, options: ReadOptions) -> str:
    """A missing file stays in the data, and is listed with the other unreadable ones."""
    if not options.wants_actions and not has_video_suffix(row.name):
        raise missing_video(row.name, row.location, options.finder)
    return str(options.finder.root / row.name)


def _of_one_fold(found: Annotations, paths: list[Path], fold: int | None) -> list[Path]:
    """UCF101 and HMDB51 come with three ways to split them."""
    folds = {path: int(match[1]) for path in paths if split_in_name(path.stem) and (match := _FOLD.search(path.stem))}
    numbers = sorted(set(folds.values()))
    if not numbers:
        return paths
    found.has_folds, wanted = True, numbers[0] if fold is None else fold
    if wanted not in numbers:
        raise DataError(f"There is no fold {wanted}, only {', '.join(map(str, numbers))}.")
    if fold is None and len(numbers) > 1:
        logger.warning(f"Using fold {wanted} of {len(numbers)}. --fold chooses another.")
    return [path for path in paths if folds.get(path, wanted) == wanted]


def _tables_in(folder: Path) -> list[Path]:
    """Excel keeps a file whose name starts with ~$ beside an open workbook."""
    tables = (path for path in visible_entries(folder) if path.suffix.lower() in TABLE_SUFFIXES)
    return [path for path in tables if path.is_file() and not path.name.startswith("~$")]


def _list_folders(folder: Path) -> list[Path]:
    """Such as ucfTrainTestlist and annotations."""
    named = (path for path in visible_entries(folder) if _LIST_FOLDER.search(path.name) and path.is_dir())
    return [path for path in named if not any(videos_in(path))]


def _split_folders(folder: Path) -> list[Path]:
    folders = [path for path in visible_entries(folder) if path.is_dir()]
    named = [path for path in folders if split_named(path.name)]
    if named and (others := [path.name for path in folders if path not in named and any(videos_in(path))]):
        raise DataError(f"{folder} mixes split folders with other folders of videos ({', '.join(others[:5])}).")
    return named


def _from_label_folders(folder: Path, split: str) -> list[Annotation]:
    return [
        Annotation(str(video), video.name, str(video.absolute()), [readable_name(path.name)], split=split)
        for path in visible_entries(folder)
        if path.is_dir()
        for video in videos_in(path)
        if video != path
    ]
