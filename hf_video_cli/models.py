"""`hf-video models`"""

from dataclasses import asdict

from . import options
from .printing import print_json, print_table, say


def run(as_json: options.Json = False) -> None:
    """List the released checkpoints that can be used by name."""
    from hf_video_models import list_models

    releases = list_models()
    if as_json:
        print_json([asdict(release) | {"non_commercial": release.non_commercial} for release in releases])
        return
    print_table(
        ("name", "data", "published score", "labels", "licence"),
        (
            (
                release.name,
                release.dataset,
                next((f"{value:g} {name}" for name, value in release.published.items()), ""),
                release.label_kind,
                f"{release.license} (non-commercial)" if release.non_commercial else release.license,
            )
            for release in releases
        ),
    )
    for architecture, notice in sorted({(one.architecture, one.notice) for one in releases if one.notice}):
        say(f"\n{architecture}: {notice}")
