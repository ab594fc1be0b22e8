"""Rewrites the committed files that follow from others: the checkpoint table and the tutorial's notebook."""

import re
from pathlib import Path

import jupytext
import nbformat

from hf_video_models import list_models

DOCS = Path(__file__).parent


def with_checkpoint_table(page: str) -> str:
    rows = [("name", "trained on", "published score", "labels", "licence"), ("---",) * 5]
    for release in list_models():
        score = ", ".join(f"{value:g} {name}" for name, value in release.published.items())
        rows.append((f"`{release.name}`", release.dataset, score, release.label_kind, release.license))
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return re.sub(r"(?<=docs.refresh -->\n\n)(\|.*\n)*", lambda _: table, page)


def as_notebook(page: str) -> str:
    """A notebook prints its own outputs, so those of the page are left out. Shell commands stay text."""
    page = re.sub(r"```text\n.*?```\n\n", "", page, flags=re.DOTALL).replace("```sh", "```console")
    notebook = jupytext.reads(page, "md")
    notebook.metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    for number, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"cell-{number}", {}
    return nbformat.writes(notebook) + "\n"


def generated_files() -> dict[Path, str]:
    return {
        DOCS / "choosing.md": with_checkpoint_table((DOCS / "choosing.md").read_text(encoding="utf-8")),
        DOCS / "tutorial.ipynb": as_notebook((DOCS / "tutorial.md").read_text(encoding="utf-8")),
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
