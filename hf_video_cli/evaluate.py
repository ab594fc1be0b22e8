"""`hf-video evaluate`"""

from pathlib import Path
from typing import Annotated, Any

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
    settings: options.Settings = None,
    results: options.Results = None,
    device: options.Device = None,
    precision: options.Precision = options.PrecisionName.float32,
    token_merging: options.TokenMerging = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on the labelled videos that it was not trained on."""
    changes = options.parse_settings(settings)
    metric_options = options.parse_settings([f"thresholds={thresholds}"] if thresholds else [])

    from hf_video_models.checkpoints.cache import resolve_model
    from hf_video_models.checkpoints.catalogue import CATALOGUE, release_of_weights
    from hf_video_models.checkpoints.loading import load_model
    from hf_video_models.checkpoints.model_card import is_fine_tuned
    from hf_video_models.data.annotations import CLASSIFICATION, DETECTION
    from hf_video_models.data.loading import load_split
    from hf_video_models.files.jobs import one_job
    from hf_video_models.files.outputs import check_output
    from hf_video_models.hub import plots
    from hf_video_models.pipelines.journal import Journal
    from hf_video_models.training.evaluation import evaluate_model, refuse_idle_in_evaluation

    if plot:
        plots.check_picture_name(plot)
        check_output(plot, [results, data])
    changes = options.given(protocol=protocol and protocol.value, num_clips=clips, num_crops=crops) | changes
    loading = options.given(device=device, precision=precision, token_merging=token_merging)
    network, processor = load_model(model, **loading | changes)
    if thresholds and network.task != DETECTION:
        raise ValueError("--thresholds is for detectors.")
    if network.task == CLASSIFICATION and "protocol" not in changes and release_of_weights(network.config):
        processor = processor.replace(protocol="paper")
    refuse_idle_in_evaluation(network, processor, changes)
    reading = options.given(videos=videos, fps=fps, columns=columns, labels=labels, group_by=group_by, fold=fold)
    if network.config.problem_type == "regression":
        reading["problem_type"] = "regression"
    journal = results and Journal(results, network, processor, "evaluate")
    metric_options |= {"include_trained": include_trained, "journal": journal, "progress": is_first_process()}
    trained_on = None if not network.trained_on and is_fine_tuned(resolve_model(model)) else network.trained_on
    if trained_on is None and not include_trained:
        warn("This model has no record of its training videos, so none can be left out. Give it only new ones.")
    with one_job():
        split_name, dataset = load_split(data, split, trained_on, task=network.task, **reading)
        scores = evaluate_model(network, processor, dataset, **metric_options)
    scores = (
        {"split": split_name} | ({"protocol": processor.protocol} if network.task == CLASSIFICATION else {}) | scores
    )
    if model in CATALOGUE:
        scores["published"] = {"dataset": CATALOGUE[model].dataset} | {
            name: round(value / 100, 4) for name, value in CATALOGUE[model].published.items()
        }
    if plot and is_first_process():
        plots.plot_scores(scores, plot)
    print_json(scores) if as_json else _print_scores(scores)
    for error in scores["unreadable"]:
        warn(f"Counted as wrong: {error}")
    if scores["unreadable"]:
        raise typer.Exit(1)


def _print_scores(scores: dict[str, Any]) -> None:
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
