"""From data set rows to a model's batch."""

from collections.abc import Mapping, Sequence

import torch

from ..models.base.base_processor import VideoProcessor
from ..models.base.results import Row
from ..recipes.recipe import Recipe
from ..tasks.known_tasks import recipe_for, task_named
from ..tasks.task import Batch, Batching


class VideoCollator:
    """Makes batches from the rows of `load_video_dataset`, so that a plain `Trainer` can train any of our models.

    That `Trainer` needs `remove_unused_columns=False`. A row with a `seed` is drawn and augmented with it.

    Args:
        processor: the model's video processor.
        training: whether rows without a seed get a random one. By default a classifier's clips are the processor's
            plain ones, and a tracker's or detector's samples are random.
        recipe: has the augmentation.
        num_labels: needed for lists of labels, and for mixup and cutmix.
        label_indices: for each of the data's labels, the model's index.

    Example:
        >>> model, processor = load_model("my_model")
        >>> rows = load_video_dataset("my_videos")["train"]
        >>> batch = VideoCollator(processor, training=True)([rows[0], rows[1]])
        >>> model(**batch).logits.shape
        torch.Size([2, 2])
    """

    def __init__(
        self,
        processor: VideoProcessor,
        *,
        training: bool | None = None,
        recipe: Recipe | str = "default",
        num_labels: int | None = None,
        label_indices: Sequence[int] | None = None,
    ) -> None:
        self.processor, self._task = processor, task_named(processor.task)
        self.training = self._task.always_draws if training is None else training
        self.batching = Batching(processor, recipe_for(processor.task, recipe), num_labels, label_indices)

    def __call__(self, rows: Sequence[Mapping[str, object]]) -> Batch:
        if rows[0].keys().isdisjoint(self._task.columns):
            raise ValueError(
                f"The rows have {sorted(rows[0])}, but no {' or '.join(self._task.columns)}. "
                "With a plain Trainer, pass TrainingArguments(remove_unused_columns=False)."
            )
        return self._task.collate(rows, [self._seed(row) for row in rows], self.batching)

    def _seed(self, row: Row) -> int | None:
        if "seed" in row:
            return int(row["seed"])
        return int(torch.randint(2**62, ())) if self.training else None
