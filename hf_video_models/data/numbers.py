"""Times and other numbers, as people type them and as spreadsheets save them."""

import math
import re
from contextlib import suppress

from .text_files import DataError

_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:\.\d*)?)")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def is_time(text: str) -> bool:
    return is_number(text.removesuffix("s").strip()) or bool(_CLOCK.fullmatch(text.replace(",", ".")))


def whole_number(text: str) -> int | None:
    """pandas and spreadsheets write 3 as 3.0 or 3.00E+00."""
    if not is_number(text) or re.search(r",\d{3}$", text):
        return None
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() and 0 <= number < 2**53 else None


def parse_number(text: str, location: str, has_decimal_commas: bool = False) -> float:
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text) and not has_decimal_commas:
        raise DataError(f"{location}: in {text!r}, the comma could mark thousands or decimals. Write 1234 or 1.234.")
    if is_number(text) and math.isfinite(number := float(text.replace(",", "."))):
        return number
    raise DataError(f"{location}: {text!r} is not a number.")


def parse_seconds(value: object, location: str, has_decimal_commas: bool = False) -> float:
    """Seconds, `m:ss.s` or `h:mm:ss.s`, with a decimal point or comma."""
    text = str(value).strip().removesuffix("s").strip()
    if is_number(text):
        return parse_number(text, location, has_decimal_commas)
    if clock := _CLOCK.fullmatch(text.replace(",", ".")):
        with suppress(ValueError, OverflowError):
            return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3])
    raise DataError(f"{location}: {value!r} is not a time. Write seconds (75.5) or h:mm:ss.s (0:01:15.5).")
