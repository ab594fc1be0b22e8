"""`hf-video models`"""

from dataclasses import asdict

from . import options
from .printing import print_json, print_table, say


def run(as_json: options.Json = False) -> None:
    """List the released checkpoints that can be used by name."""
    from hf_video_models.checkpoints.catalogue import CATALOGUE, is_non_commercial

    releases = CATALOGUE.values()
    if as_json:
        print_json([asdict(release) | {"non_commercial": is_non_commercial(release.license)} for release in releases])
        return
    print_table(
        ("name", "data", "published score", "labels", "licence"),
        (
            (
                release.name,
                release.dataset,
                next((f"{value:g} {name}" for name, value in release.published.items()), ""),
                "named" if release.labels else "" if release.architecture == "cswintt" else "numbered",
                release.license + " (non-commercial)" * is_non_commercial(release.license),
            )
            for release in releases
        ),
    )
    for architecture, notice in sorted({(one.architecture, one.notice) for one in releases if one.notice}):
        say(f"\n{architecture}: {notice}")
