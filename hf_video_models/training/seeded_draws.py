"""An epoch's samples, as a function of the seed and the epoch alone."""

import numpy as np
import torch
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..data.rows import VideoDataset
from ..models.base.results import Row


class SeededDraws(torch.utils.data.Dataset, TrainerCallback):
    """Shuffled rows, each with the seed of its augmentation.

    Loaders fetch ahead, so a global generator would give a resumed run, or one with other workers, other clips.
    """

    def __init__(self, dataset: VideoDataset, rows: np.ndarray, size: int, seed: int) -> None:
        """An epoch takes `size` of `rows`, which may repeat the data set's indices."""
        self.dataset, self._rows, self._size, self._seed = dataset, rows, size, seed
        self._epoch = torch.zeros((), dtype=torch.long).share_memory_()  # which persistent workers see too
        self._drawn: tuple[int, np.ndarray, np.ndarray] | None = None

    def on_epoch_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: object
    ) -> None:
        self._epoch.fill_(int((state.epoch or 0) + 1e-9))

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> Row:
        epoch = int(self._epoch)
        if self._drawn is None or self._drawn[0] != epoch:
            random = np.random.default_rng([self._seed, epoch])
            self._drawn = (
                epoch,
                np.resize(random.permutation(self._rows), self._size),
                random.integers(2**62, size=self._size),
            )
        _, rows, seeds = self._drawn
        return {**self.dataset[int(rows[index])], "seed": int(seeds[index])}


class SeededSteps(TrainerCallback):
    """Dropout as a function of the seed and the step alone.

    Starting a loader draws from torch's generator, and a resumed run starts persistent workers at another time.
    """

    def on_step_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: object
    ) -> None:
        seed = int(np.random.default_rng([args.seed, args.process_index, state.global_step]).integers(2**62))
        # For each kind of accelerator that is not in use, torch.manual_seed takes milliseconds to record the stack.
        (torch.default_generator if args.device.type == "cpu" else torch).manual_seed(seed)
