"""`hf-video publish`"""

from typing import Annotated

import typer

from . import options
from .printing import print_json, print_table, say, warn


def run(
    model: options.ModelArgument,
    repo_id: Annotated[str, typer.Argument(help="owner/name on the Hub.")],
    public: Annotated[bool, typer.Option("--public", help="Let anyone see it. By default it is private.")] = False,
    space: Annotated[
        bool, typer.Option("--space", help="Also create a Space of the same name that runs the demo.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would be uploaded.")] = False,
    as_json: options.Json = False,
) -> None:
    """Upload a model to the Hugging Face Hub. Log in first with `hf auth login`."""
    from hf_video_models import publish

    repositories = publish(model, repo_id, public=public, space=space, dry_run=dry_run)
    if space and not public:
        warn("The Space needs a secret named HF_TOKEN that can read the private model. Add it in the Space's settings.")
    if as_json:
        print_json(repositories)
        return
    for repository in repositories:
        visibility = "public" if public else "private"
        if dry_run:
            print_table((f"for the {visibility} {repository['type']} {repo_id}", "bytes"), repository["files"].items())
        else:
            say(f"Uploaded the {repository['type']}: {repository['url']}")
