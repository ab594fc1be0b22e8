"""Writing annotation files, and reading data sets back as plain values."""

import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

from hf_video_models import load_video_dataset

_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_SHEETS = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'


def write_text(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, newline="")
    return path


def write_workbook(path, **sheets):
    """A pair ("time", days) is a cell that Excel shows as a time of day."""

    def cell(value):
        if isinstance(value, tuple):
            return f'<c s="1"><v>{value[1]}</v></c>'
        return (
            f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
            if isinstance(value, str)
            else f"<c><v>{value}</v></c>"
        )

    def relationships(targets):
        items = "".join(
            f'<Relationship Id="{key}" Type="{_OFFICE}/{kind}" Target="{to}"/>' for key, kind, to in targets
        )
        return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{items}</Relationships>'

    with zipfile.ZipFile(path, "w") as file:
        listed = "".join(f'<sheet name="{name}" sheetId="{n + 1}" r:id="{name}"/>' for n, name in enumerate(sheets))
        file.writestr("_rels/.rels", relationships([("book", "officeDocument", "xl/workbook.xml")]))
        file.writestr(
            "xl/workbook.xml", f'<workbook {_SHEETS} xmlns:r="{_OFFICE}"><sheets>{listed}</sheets></workbook>'
        )
        file.writestr(
            "xl/_rels/workbook.xml.rels",
            relationships((name, "worksheet", f"worksheets/{name}.xml") for name in sheets),
        )
        file.writestr(
            "xl/styles.xml",
            f'<styleSheet {_SHEETS}><cellXfs><xf numFmtId="0"/><xf numFmtId="21"/></cellXfs></styleSheet>',
        )
        for name, rows in sheets.items():
            body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            file.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet {_SHEETS}><sheetData>{body}</sheetData></worksheet>"
            )
    return path


def read_back(source, **options):
    """By split: (stem, label), (stem, start, end, label), or for a detector the latter for each action."""
    found = {}
    for split, data in load_video_dataset(source, validation_fraction=0, **options).items():
        feature = data.features.get("label") or data.features["labels"]
        name_of = getattr(getattr(feature, "feature", feature), "int2str", float)
        found[split] = []
        for row in data:
            stem = Path(row["video"]["path"]).stem
            if "segments" in row:
                spans = zip(row["segments"], row["labels"], strict=True)
                found[split] += [
                    (stem, round(start, 3), round(end, 3), name_of(label)) for (start, end), label in spans
                ]
            else:
                times = [round(row[key], 3) for key in ("start_seconds", "end_seconds") if row.get(key) is not None]
                found[split].append((stem, *times, name_of(row["label"])))
    return found


def stems_in(split):
    return {Path(video["path"]).stem for video in split["video"]}
