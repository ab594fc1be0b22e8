"""`hf-video embed`"""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .printing import Report, is_first_process, progress_bar, say, shown


def run(
    videos: options.Videos,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the feature files.")],
    model: options.Model = options.DEFAULT_CLASSIFIER,
    step: options.Step = None,
    start: options.Start = None,
    end: options.End = None,
    fps: options.Fps = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw a t-SNE of the videos here, labelled by their folders.")
    ] = None,
    device: options.Device = None,
    precision: options.Precision = options.PrecisionName.float32,
    token_merging: options.TokenMerging = None,
    as_json: options.Json = False,
) -> None:
    """Write each video's features over sliding windows. A second run does only what is left."""
    import numpy as np

    from hf_video_models.checkpoints.loading import load_model
    from hf_video_models.files.outputs import check_output
    from hf_video_models.hub import plots
    from hf_video_models.models.base.feature_files import as_features
    from hf_video_models.pipelines.collection_jobs import embed_all

    if plot:
        plots.check_picture_name(plot)
        check_output(plot, videos)
    network, processor = load_model(model, device=device, precision=precision, token_merging=token_merging)
    processor = processor.replace(
        **options.given(step_seconds=step, start_seconds=start, end_seconds=end, source_fps=fps)
    )
    report, means, labels = Report(as_json), [], []
    with progress_bar("Embedding", "clip") as progress:
        for record in embed_all(network, processor, videos, output, progress):
            report.add(record)
            if "error" not in record and not as_json:
                say(shown(f"{record['features']}: {record['clips']} clips"))
            if "error" not in record and plot:
                means.append(as_features(record["features"]).values.mean(0).numpy())
                labels.append(Path(record["video"]).absolute().parent.name)
    try:
        if plot and is_first_process():
            plots.plot_collection(np.array(means), labels, plot)
    finally:
        report.finish()
