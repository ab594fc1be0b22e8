"""95% confidence intervals of scores."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable

from scipy import stats

_UPPER_QUANTILE = 0.975


def effective_count(units: Iterable[Hashable]) -> float:
    """How many independent samples these are worth, if those of one unit, such as a video, all go the same way.

    This is Kish's effective sample size. The samples of a single unit have only each other, and count one by one.
    """
    sizes = list(Counter(units).values())
    return sum(sizes) ** 2 / sum(size**2 for size in sizes) if len(sizes) > 1 else sum(sizes)


def share_interval(share: float, count: float) -> list[float]:
    """Wilson's interval. For any other mean of values from 0 to 1, it errs on the wide side."""
    spread = float(stats.norm.ppf(_UPPER_QUANTILE)) ** 2 / count
    centre, reach = share + spread / 2, math.sqrt(spread * max(share * (1 - share), 0) + spread**2 / 4)
    return [
        max(min((centre - reach) / (1 + spread), share), 0.0),
        min(max((centre + reach) / (1 + spread), share), 1.0),
    ]


def error_interval(errors: list[float], count: float) -> list[float] | None:
    """Student's interval for the mean of errors, which are not negative. One sample gives none."""
    if len(errors) < 2:
        return None
    mean, deviation = float(stats.tmean(errors)), float(stats.tstd(errors))
    reach = float(stats.t.ppf(_UPPER_QUANTILE, max(count - 1, 1))) * deviation / math.sqrt(count)
    return [max(mean - reach, 0.0), mean + reach]
