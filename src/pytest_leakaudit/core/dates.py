"""Dates written as text, in any of the usual spellings."""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

_MONTHS = "january february march april may june july august september october november december"
_MONTH_OF = {name[:n]: i for i, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, 9)}
_FIELDS = {
    "Y": r"(?P<year>\d{4})",
    "C": r"(?P<year>(?:19|20)\d\d)",  # where little else says that these digits are a year
    "y": r"(?P<year>\d\d)",
    "m": r"(?P<month>\d\d?)",
    "M": r"(?P<month>\d\d)",
    "b": r"(?P<month>[a-z]{3,9})",
    "d": r"(?P<day>\d\d?)(?:st|nd|rd|th)?",
    "D": r"(?P<day>\d\d)",
    "q": r"q(?P<quarter>[1-4])",
    "w": r"w(?P<week>\d\d?)",
    " ": r"[-/.,_ 年月]+",
    "_": r"[-/.,_ ]*",
}
_SPELLINGS = (
    *("Y m d", "d m Y", "m d Y", "CMD", "DMC", "MDC", "d m y", "m d y", "y M D"),
    *("Y_b_d", "d_b_Y", "b_d Y", "d_b_y", "b_d y", "C m", "m C", "C_b", "b_C", "C_q", "q_C", "C_w"),
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
_LAYOUTS = [
    re.compile(_WEEKDAY + "".join(_FIELDS[field] for field in spelling) + "[.日月]?", re.IGNORECASE)
    for spelling in _SPELLINGS
]
_CLOCK = re.compile(
    r"[ T_,:]+(?:at )?(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([ap]m)? ?(z|utc|gmt)?([+-][\d:]+)?$",
    re.IGNORECASE,
)
_LONGEST_DATE = 64  # characters; spares matching patterns against whole documents
_TWO_DIGIT_PIVOT = 69  # POSIX reads 69 as 1969 and 68 as 2068


class AmbiguousDatesError(ValueError):
    """The texts are dates, but which dates is not certain."""


def parse_dates(texts: Iterable[str], *, guess: bool = False) -> dict[str, dt.datetime] | None:
    """The time that each text spells, or None unless they all spell one.

    Texts of one shape are read in one layout, so `13/04/2020` settles what `03/04/2020` means.
    Where nothing settles it, `guess` takes the day to come first rather than raise.
    """
    times: dict[str, dt.datetime] = {}
    written: dict[str, tuple[str, dt.time]] = {}
    layouts_of: dict[str, list[re.Pattern[str]]] = {}
    for text in texts:
        if text in times or text in written:
            continue
        if text[4:5] == "-" or text[8:9] == "T":
            with suppress(ValueError):  # ISO 8601, many times faster
                times[text] = dt.datetime.fromisoformat(text)
                continue
        if len(text) > _LONGEST_DATE:
            return None
        try:
            day, _ = written[text] = _day_and_clock(text.strip())
        except ValueError:
            return None
        if day not in layouts_of:
            layouts_of[day] = [layout for layout in _LAYOUTS if layout.fullmatch(day)]
            if not layouts_of[day]:
                return None
    alike = defaultdict(list)
    for day, layouts in layouts_of.items():
        alike[layouts[0]].append(day)
    dates: dict[str, dt.date] = {}
    for days in alike.values():
        readings = [reading for layout in layouts_of[days[0]] if (reading := _read(days, layout))]
        if not readings:
            return None
        if not guess:
            _check_readings_agree(readings)
        dates |= readings[0]
    return times | {text: dt.datetime.combine(dates[d], at) for text, (d, at) in written.items()}


def shift_years(text: str, years: int) -> str:
    """A date so many years later, in the same spelling."""
    day, _ = _day_and_clock(text.strip())
    found = next(layout for layout in _LAYOUTS if _read([day], layout)).search(text)
    assert found is not None
    width = len(found["year"])
    year = (int(found["year"]) + years) % 10**width
    return f"{text[: found.start('year')]}{year:0{width}}{text[found.end('year') :]}"


def _day_and_clock(text: str) -> tuple[str, dt.time]:
    if (clock := _CLOCK.search(text)) is None:
        day, _, rest = text.partition("T")
        is_compact = text[:4].isdecimal() and rest[:2].isdecimal()  # as in 20210304T1015
        return (day, dt.time.fromisoformat(rest)) if is_compact else (text, dt.time())
    hour, rest, half, utc, offset = clock.groups()
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    zone = offset or ("Z" if utc else "")
    return text[: clock.start()], dt.time.fromisoformat(f"{hours:02}{rest}{zone}")


def _read(days: list[str], layout: re.Pattern[str]) -> dict[str, dt.date] | None:
    dates = {}
    for day in days:
        if (found := layout.fullmatch(day)) is None:
            return None
        try:
            dates[day] = _date(**found.groupdict())
        except ValueError:
            return None
    return dates


def _date(year: str, month: str = "", day: str = "1", quarter: str = "", week: str = "") -> dt.date:
    full_year = int(year)
    if len(year) == 2:
        full_year += 1900 if full_year >= _TWO_DIGIT_PIVOT else 2000
    if week:
        return dt.date.fromisocalendar(full_year, int(week), 1)
    if quarter:
        return dt.date(full_year, 3 * int(quarter) - 2, 1)
    return dt.date(full_year, int(_MONTH_OF.get(month.lower(), month)), int(day))


def _check_readings_agree(readings: list[dict[str, dt.date]]) -> None:
    for other in readings[1:]:
        for day, date in readings[0].items():
            if other[day] != date:
                raise AmbiguousDatesError(
                    f"{day!r} could be {date} or {other[day]}, and no other date says which"
                )
