"""`hf-video evaluate`"""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .printing import is_first_process, print_json, print_scores, print_table, say, warn

_DETAILS = {"per_class": "label", "ap_per_class": "AP at IoU"}


def run(
    model: options.ModelArgument,
    data: options.Data,
    split: Annotated[str | None, typer.Option(help="By default test, else validation, else everything.")] = None,
    videos: options.VideoFolder = None,
    fps: options.Fps = None,
    columns: options.Columns = None,
    labels: options.ClassNames = None,
    group_by: options.GroupBy = None,
    fold: options.Fold = None,
    include_trained: Annotated[
        bool, typer.Option("--include-trained", help="Also score the videos that the model was trained on.")
    ] = False,
    protocol: options.Protocol = None,
    clips: options.Clips = None,
    crops: options.Crops = None,
    thresholds: Annotated[
        str | None, typer.Option(help="Detection: thumos14 (the default), activitynet, or IoUs such as 0.5,0.75.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the confusion matrix, the success plot or AP by class here.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write an .html page that shows the mistakes.")
    ] = None,
    settings: options.Settings = None,
    results: options.Results = None,
    device: options.Device = None,
    precision: options.Precision = options.PrecisionName.float32,
    runtime: options.Runtime = options.RuntimeName.auto,
    calibration: options.Calibration = None,
    batch_size: options.BatchSize = None,
    token_merging: options.TokenMerging = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on the labelled videos that it was not trained on."""
    chosen = options.given(protocol=protocol and protocol.value, num_clips=clips, num_crops=crops)
    chosen |= options.given(
        batch_size=batch_size, **options.execution(device, precision, runtime, calibration), token_merging=token_merging
    )
    chosen |= options.given(videos=videos, fps=fps, columns=columns, labels=labels, group_by=group_by, fold=fold)
    chosen |= options.parse_settings([*(settings or []), *([f"thresholds={thresholds}"] if thresholds else [])])

    from hf_video_models import check_report_file, plot_scores, score_model, write_evaluation

    if plot:
        check_report_file(plot, "plot", other_inputs=[results, data])
    if output:
        check_report_file(output, "evaluation", other_inputs=[results, data])
    scores = score_model(model, data, split=split, include_trained=include_trained, results=results, **chosen)
    if plot and is_first_process():
        plot_scores(scores, plot)
    if output and is_first_process():
        write_evaluation(scores, output)
    print_json(scores) if as_json else _print_scores(scores)
    for error in scores["unreadable"]:
        warn(f"Counted as wrong: {error}")
    if scores["unreadable"]:
        raise typer.Exit(1)


def _print_scores(scores: dict) -> None:
    print_scores("measured", scores)
    for key, heading in _DETAILS.items():
        if table := scores.get(key):
            say("")
            print_table(
                (heading, *next(iter(table.values()))), ((name, *figures.values()) for name, figures in table.items())
            )
    if scores.get("per_sequence"):
        say("")
        print_table(("sequence", "success_auc"), scores["per_sequence"].items())
    if mistakes := scores.get("worst_mistakes"):
        say("")
        print_table(("worst mistakes", "label", "predicted", "score"), (list(mistake.values()) for mistake in mistakes))
