"""What our metrics share."""

from typing import Any

import evaluate
from datasets import Features


class VideoMetric(evaluate.Metric):
    input_features: Any

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"keep_in_memory": options.get("num_process", 1) == 1} | options)

    def _info(self) -> evaluate.MetricInfo:
        features = [Features(columns) for columns in self.input_features]
        return evaluate.MetricInfo(description=type(self).__doc__, citation="", features=features)

    def compute(self, *, predictions: Any = None, references: Any = None, **options: Any) -> Any:
        """Inputs given all at once skip the round trip through Arrow, which takes far longer than the scoring."""
        if predictions is None or references is None or self.writer is not None or self.num_process > 1:
            return super().compute(predictions=predictions, references=references, **options)
        if len(predictions) != len(references) or not len(references):
            raise ValueError(
                f"Expected one prediction for each reference, got {len(predictions)} and {len(references)}."
            )
        return self._compute(predictions=predictions, references=references, **options)
