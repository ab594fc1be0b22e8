"""PyTorch's private operators can change or vanish in any release, and saved folders outlive releases."""

from collections.abc import Callable
from functools import wraps


def falling_back_to[**Arguments, Result](
    public: Callable[Arguments, Result],
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """The decorated function is used until it fails where `public` does not."""

    def decorate(private: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        works = True

        @wraps(private)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            nonlocal works
            if works:
                try:
                    return private(*args, **kwargs)
                except AttributeError, RuntimeError, TypeError:
                    pass
            result = public(*args, **kwargs)
            works = False
            return result

        return call

    return decorate
