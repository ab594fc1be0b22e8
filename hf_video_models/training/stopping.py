"""Ending a run when its validation score has stopped rising."""

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..files.messages import logger

# Under this key, an entry of the log has its scores' confidence intervals.
INTERVALS = "intervals"

# Where the intervals are wider than this, a level score may still hide a gain.
_SURE_ENOUGH = 0.1


class StopsWithValidation(TrainerCallback):
    """After `patience` epochs without a new best score, if the validation data is large enough to show that.

    It reads only the log, so a resumed run stops where an uninterrupted one would.
    """

    def __init__(self, patience: int) -> None:
        self._patience = patience

    def on_evaluate(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        entries = [entry for entry in state.log_history if INTERVALS in entry]
        earlier, recent = entries[: -self._patience], entries[-self._patience :]
        if not earlier or state.global_step >= state.max_steps:
            return
        gain = max(entry["eval_score"] for entry in recent) - max(entry["eval_score"] for entry in earlier)
        low, high = next(filter(None, recent[-1][INTERVALS].values()), (0, 1))
        has_clearly_fallen = gain < low - high
        if has_clearly_fallen or (gain <= 0 and high - low <= _SURE_ENOUGH):
            logger.warning(f"Stopping, because the validation score has not risen for {self._patience} epochs.")
            control.should_training_stop = True
