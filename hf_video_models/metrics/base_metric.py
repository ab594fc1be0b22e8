"""What our metrics share."""

from collections.abc import Sequence
from typing import Any

import evaluate
import numpy as np
from datasets import Features


class VideoMetric(evaluate.Metric):
    input_features: list[dict]

    def __init__(self, **settings: Any) -> None:
        super().__init__(**{"keep_in_memory": settings.get("num_process", 1) == 1} | settings)

    def _info(self) -> evaluate.MetricInfo:
        features = [Features(columns) for columns in self.input_features]
        return evaluate.MetricInfo(description=type(self).__doc__, citation="", features=features)

    def compute(
        self,
        *,
        predictions: Sequence | np.ndarray | None = None,
        references: Sequence | np.ndarray | None = None,
        **settings: Any,
    ) -> dict:
        """Inputs given all at once skip the round trip through Arrow, which takes far longer than the scoring."""
        if predictions is None or references is None or self.writer is not None or self.num_process > 1:
            return super().compute(predictions=predictions, references=references, **settings)
        if len(predictions) != len(references) or not len(references):
            raise ValueError(
                f"Expected one prediction for each reference, got {len(predictions)} and {len(references)}."
            )
        return self._compute(predictions=predictions, references=references, **settings)
