"""A run's progress on standard error: one line for each epoch, which is a bar while the epoch lasts."""

import math
import sys
from collections.abc import Callable

from tqdm import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..models.base.results import Scores

_NOT_SHOWN = ("epoch", "grad_norm", "learning_rate", "num_input_tokens_seen", "train_runtime")


def validation_scores_in(entry: Scores) -> Scores:
    """Of one entry of a `Trainer`'s log."""
    return {name.removeprefix("eval_"): value for name, value in entry.items() if name.startswith("eval_")}


class EpochLines(TrainerCallback):
    def __init__(self, headline: Callable[[Scores], str]) -> None:
        self._headline = headline
        self._bar: tqdm | None = None
        self._parts: list[str] = []

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        if not state.is_world_process_zero or args.disable_tqdm:
            return
        if self._bar is None:
            epochs = 1 if state.num_train_epochs == sys.maxsize else max(state.num_train_epochs, 1)
            total = math.ceil(state.max_steps / epochs)
            # With disable=None, a log file gets no bar.
            self._bar = tqdm(
                desc=_epoch(state), total=total, initial=(state.global_step - 1) % total, leave=False, disable=None
            )
        self._bar.update()

    def on_epoch_end(self, *_: object, **__: object) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None

    def on_log(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, logs: Scores, **_: object
    ) -> None:
        if "loss" in logs:
            self._parts += [f"{name} {value:.3f}" for name, value in logs.items() if name not in _NOT_SHOWN]
        elif scores := validation_scores_in(logs):
            name = self._headline(scores) if "score" in scores else next(iter(scores))
            self._parts.append(f"validation {name} {scores[name]:.3f}")
        waits_for_scores = "loss" in logs and control.should_evaluate
        if self._parts and not waits_for_scores:
            if state.is_world_process_zero:
                tqdm.write(f"{_epoch(state)}: {', '.join(self._parts)}", file=sys.stderr)
            self._parts = []


def _epoch(state: TrainerState) -> str:
    if not state.global_step:
        return "Before the first epoch" if state.max_steps else "Done"
    if state.num_train_epochs == sys.maxsize:  # a stream, whose epochs are of unknown length
        return f"Step {state.global_step}/{state.max_steps}"
    return f"Epoch {math.ceil((state.epoch or 0) - 1e-9)}/{state.num_train_epochs}"
