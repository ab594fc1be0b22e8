"""Building and serving the Gradio app."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..checkpoints.loading import load_model
from ..extras import require_extra
from ..jobs.named_objects import DEFAULT_DETECTOR
from .answers import Models, Served

if TYPE_CHECKING:
    import gradio

# Each running or waiting job holds one for its progress bar.
_THREADS = 200


def build_app(
    models: Sequence[str],
    *,
    examples: Sequence[str | Path] | None = None,
    detector: str | os.PathLike = DEFAULT_DETECTOR,
    **settings: Any,
) -> "gradio.Blocks":  # noqa: UP037 (inspect.signature would look it up)
    """The demo as Gradio blocks, to launch with options of your own or to mount in a larger site.

    Args:
        models: folders, Hub ids or catalogue names. There is a tab for each thing that they can do.
        examples: videos that visitors can try. By default there are two generated clips.
        detector: the object detector with which visitors find a tracker's boxes by name.
        settings: those of `load_model`.

    Example:
        >>> build_app(["my_model", "my_tracker"]).title
        'Video models'
    """
    require_extra("demo", "gradio", "sklearn")
    from .page import build_page

    served: Models = {}
    for name in models:
        short = str(name).rstrip("/\\").replace("\\", "/").rpartition("/")[2]  # visitors see no local paths
        served[f"{short} ({len(served) + 1})" if short in served else short] = Served(*load_model(name, **settings))
    return build_page(served, examples, detector)


def launch_app(
    models: Sequence[str],
    *,
    host: str | None = "127.0.0.1",
    port: int | None = None,
    block: bool = True,
    **settings: Any,
) -> "gradio.Blocks":  # noqa: UP037 (inspect.signature would look it up)
    """Serve the demo in the browser, as `hf-video demo` does.

    Args:
        models, settings: as for `build_app`.
        host: with None, Gradio's environment decides, as on a Space.
        port: by default 7860, or the next free one.
        block: wait until the server is stopped. Otherwise the caller closes the app that is returned.

    Example:
        >>> launch_app(["my_model"], port=free_port, block=False).close()
        * Running on local URL:  http://127.0.0.1:...
    """
    app = build_app(models, **settings)
    from .page import MAX_UPLOAD_MB

    app.launch(
        prevent_thread_lock=not block,
        server_name=host,
        server_port=port,
        max_file_size=f"{MAX_UPLOAD_MB}mb",
        max_threads=_THREADS,
        share=False,
        ssr_mode=False,
        footer_links=["api"],
    )
    return app
