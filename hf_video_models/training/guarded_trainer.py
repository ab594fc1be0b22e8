"""What keeps a training run honest and its folder safe, whatever the model learns."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch
from torch import nn
from transformers import Trainer
from transformers.trainer_utils import TrainOutput

from ..data.leaks import in_both, training_record
from ..data.readable import problem_of
from ..data.rows import row_fingerprint
from ..files.fingerprints import fingerprint
from ..files.jobs import one_job
from ..files.locks import locked
from ..files.messages import logger
from ..files.outputs import writing_to
from ..files.ownership import refuse_inputs
from ..files.processes import from_all_processes, wait_for_all
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import Row
from ..models.base.training_record import TrainingRecord
from ..models.base.weights import non_finite_weights
from .checkpoint_folders import is_version_1, last_whole_checkpoint, mark_checkpoint, own_checkpoints, run_of
from .run_fingerprints import RunFingerprint, data_fingerprint, surveyed

_VIDEOS_KEY = "video_fingerprints"


class GuardedTrainer(Trainer):
    """It records its videos, locks and marks what it writes, resumes only its own run, and fails if it diverges."""

    # The model without any adapter around it, and the fingerprints of its first weights and of the settings.
    video_model: VideoPreTrainedModel
    _initial_fingerprint: str
    _settings_fingerprints: dict[str, str]
    _run: RunFingerprint | None = None
    _last_batch: dict | None = None

    @one_job()
    def run_fingerprint(self, stream: str | None = None) -> RunFingerprint:
        """Reads the data once, and refuses a video that is both trained on and scored.

        `stream` stands for streamed data, where the caller knows the content of its files.
        """
        if self._run is None:
            scored = self.eval_dataset if isinstance(self.eval_dataset, dict) else {"validation": self.eval_dataset}
            scored = {name: dataset for name, dataset in scored.items() if dataset is not self.train_dataset}
            rows = {name: surveyed(dataset) for name, dataset in scored.items()}
            trained = surveyed(self.train_dataset)
            record = training_record(
                ((row.video, row.span) for row in trained), (row.video for own in rows.values() for row in own)
            )
            for name, own in rows.items():
                for number, row in enumerate(own):
                    if record.covers(row.video, row.span) and problem_of(scored[name][number])[0] is None:
                        raise in_both(
                            row.name, name, next(one.name for one in trained if one.video == row.video), "train"
                        )
            self._record = record
            data = [data_fingerprint(dataset, rows[name]) for name, dataset in scored.items()]
            self._run = RunFingerprint(
                self._initial_fingerprint,
                stream or fingerprint(data_fingerprint(self.train_dataset, trained), data),
                self._settings_fingerprints,
            )
        return self._run

    def train(self, resume_from_checkpoint: str | bool | None = None, **kwargs: object) -> TrainOutput:
        """`resume_from_checkpoint=True` passes over a half-written checkpoint, and starts afresh if there is none.

        It refuses a checkpoint of other data or of another start model. Naming the folder allows the latter.
        """
        with one_job(), locked(self.args.output_dir):
            run = self.run_fingerprint()
            is_chosen = resume_from_checkpoint is not True
            checkpoint = resume_from_checkpoint if is_chosen else last_whole_checkpoint(self.args.output_dir)
            if self.args.save_strategy != "no":
                for folder in own_checkpoints(self.args.output_dir):
                    refuse_inputs(folder, [] if checkpoint else [self.video_model.name_or_path or None])
            if checkpoint:
                _check_resumable(str(checkpoint), run, is_chosen)
                if is_version_1(Path(str(checkpoint))):
                    self.resuming_version_1()
                self.video_model.trained_on |= TrainingRecord.load(str(checkpoint))
            self.video_model.trained_on |= self._record
            if not checkpoint:
                self.before_first_step()
            wait_for_all()  # all have looked at the folder before one writes to it
            result = super().train(checkpoint or None, **kwargs)
            self._require_finite(with_outputs=True)
            self._last_batch = None
            self._gather_record()
            self.after_last_step()
            return result

    def before_first_step(self) -> None:
        """Not called for a run that resumes."""

    def after_last_step(self) -> None:
        """The model holds the weights that will be saved."""

    def resuming_version_1(self) -> None:
        """The optimiser is about to be made, and must have the parameter groups of such a checkpoint."""

    def training_step(self, model: nn.Module, inputs: dict, *args: object, **kwargs: object) -> torch.Tensor:
        self.video_model.trained_on.videos.update(inputs.pop(_VIDEOS_KEY, ()))
        self._last_batch = inputs
        return super().training_step(model, inputs, *args, **kwargs)

    def _gather_record(self) -> None:
        """Each process has seen its own part of a stream."""
        if not hasattr(self.train_dataset, "__len__"):
            self.video_model.trained_on.videos.update(*from_all_processes(self.video_model.trained_on.videos))

    def _require_finite(self, *, with_outputs: bool = False) -> None:
        is_finite = not non_finite_weights(dict(self.video_model.named_parameters()))
        if all(from_all_processes(is_finite)) and with_outputs and self._last_batch is not None:
            # The last step can leave weights that are finite, but so large that nothing they compute is.
            loss, *_ = self.prediction_step(self.model.eval(), self._last_batch, prediction_loss_only=True)
            is_finite = loss is None or bool(loss.isfinite())
        if not all(from_all_processes(is_finite)):
            raise ValueError(
                f"Training diverged: by step {self.state.global_step}, the model's numbers were not finite. "
                "No model was saved. Lower learning_rate."
            )

    def log(self, logs: dict[str, float], *args: object, **kwargs: object) -> None:
        if "loss" in logs:
            self._require_finite()
        super().log(logs, *args, **kwargs)

    def _save_checkpoint(self, model: nn.Module, trial: object) -> None:
        self._require_finite()
        self._gather_record()
        folder = Path(self._get_output_dir(trial), f"checkpoint-{self.state.global_step}")
        if self.args.should_save:
            if folder in own_checkpoints(folder.parent):  # its state would vouch for new files before they are whole
                shutil.rmtree(folder)
            mark_checkpoint(folder, self.run_fingerprint())
        wait_for_all()
        with writing_to(folder):
            super()._save_checkpoint(model, trial)


def _check_resumable(checkpoint: str, run: RunFingerprint, is_chosen: bool) -> None:
    if (stored := run_of(checkpoint)) is None:
        return
    inputs = replace(
        stored, settings=run.settings, initial_model=run.initial_model if is_chosen else stored.initial_model
    )
    if differences := run.differences(inputs):
        raise ValueError(f"{checkpoint} is of a run with {' and '.join(differences)}, so it cannot be resumed.")
    if run.changed_settings(stored):
        logger.warning(f"Going on from {checkpoint} with other settings. The optimiser keeps its stored rates.")


class RecordingCollator:
    """For a stream, whose videos become known only as they come."""

    def __init__(self, collator: Callable) -> None:
        self._collator = collator

    def __call__(self, rows: list[Row]) -> dict:
        videos = [row_fingerprint(row) for row in rows if "video" in row]
        return {**self._collator(rows), _VIDEOS_KEY: videos}
