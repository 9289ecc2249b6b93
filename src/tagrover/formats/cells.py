"""One cell of a table as a text, an EPC, a number or a time. Each parser raises a ValueError that names the cause."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime

_WRAPPED = re.compile(r"""b?'(.*)'|=?"(.*)"|'(.*)|(.*)""", re.DOTALL)  # Python's bytes; a spreadsheet's guards for text
_SCIENTIFIC = re.compile(r"\d([.,]\d+E\+?|E\+)\d+")
_HEX = re.compile(r"[0-9A-F]{4,128}")
_GROUPED = re.compile(r"[-+]?\d{1,3}([,.])\d{3}(?=[,.])(\1\d{3})*((?!\1)[,.]\d+)?")
_NOT_GIVEN = {"", "-", "--", "NA", "N/A", "#N/A", "NAN", "NULL", "NONE", "\\N"}
_MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
_NAMED_MONTH = re.compile(rf"(?i)^(?:(\d\d?)[- ])?({'|'.join(_MONTHS)})[a-z]*(?(1)| (\d\d?),?)[- ](\d{{4}})")
# A spreadsheet starts a formula at the start of a cell, and in many countries a cell at each semicolon.
_FORMULA = re.compile(r"(^|;)(?='*[-=+@\t\r])")
_GUARDED_FORMULA = re.compile(r"(^|;)'(?='*[-=+@\t\r])")
_DATE = re.compile(
    r"(?P<date>\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4})[T_, ]+(?P<hour>\d{1,2}):(?P<minute>\d\d)(:(?P<second>\d\d([.,]\d+)?))?"
    r" ?(?P<half>[AP]M)? ?(Z|UTC|GMT)?(?P<zone>[-+]\d\d(:?\d\d)?)?",
    re.IGNORECASE,
)


def guard_text(text: str) -> str:
    """With an apostrophe in front of whatever a spreadsheet would run as a formula."""
    return _FORMULA.sub(r"\1'", text)


def unguard_text(text: str) -> str:
    return _GUARDED_FORMULA.sub(r"\1", text)


def clean_epc(text: str) -> str:
    """Upper-case hex, from any case, with dashes, colons or spaces, `0x`, or as `b'...'`. Empty stays empty."""
    if _HEX.fullmatch(epc := text.upper()):
        return text if text == epc else epc  # one string, where the caller keeps both
    epc = _unwrapped(text).upper()
    if _SCIENTIFIC.fullmatch(epc):
        raise ValueError(
            f"a spreadsheet turned this EPC into the number {epc}; export it again with the column as text"
        )
    epc = re.sub(r"[-:\s]", "", epc).removeprefix("0X")
    if epc and not _HEX.fullmatch(epc):
        raise ValueError(f"{text[:60]!r} is not an EPC, which is 4 to 128 hex digits")
    return epc


def looks_like_epc(text: str) -> bool:
    """Whether a cell can be taken for an EPC with no header to say so."""
    if len(text) < 5:
        return False
    try:
        epc = clean_epc(text)
    except ValueError:
        return bool(re.fullmatch(r"\d([.,]\d+)?E\+(19|[2-9]\d)", text.strip().upper()))
    return len(epc) >= (20 if epc.isdigit() else 16) and len(epc) % 4 == 0 and not _DATE.match(text.strip())


def parse_number(text: str) -> float:
    """A number with either decimal mark, or NaN where none is given. A lone comma or point is the decimal mark."""
    plain = re.sub(r"[\s'’]", "", _unwrapped(text)).replace("−", "-")
    if plain.upper() in _NOT_GIVEN:
        return math.nan
    if grouped := _GROUPED.fullmatch(plain):
        plain = plain.replace(grouped[1], "")
    try:
        return float(plain.replace(",", "."))
    except ValueError:
        raise ValueError(f"{text[:60]!r} is not a number") from None


def may_be_thousands(text: str) -> bool:
    return bool(re.fullmatch(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}", text.strip()))


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(_unwrapped(text)))


def parse_date(text: str) -> float:
    """A date and time as seconds since 1970, or NaN where none is given. One without a zone is taken as UTC."""
    text = _unwrapped(text)
    if text.upper() in _NOT_GIVEN:
        return math.nan
    try:
        moment = datetime.fromisoformat(text.replace("/", "-"))
    except ValueError:
        moment = _spelled_date(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def parse_iso_dates(texts: Sequence[str]) -> list[float] | None:
    """The same for many at once, or None unless all are ISO 8601, and all or none have a zone."""
    try:
        moments = [datetime.fromisoformat(text.replace("/", "-")) for text in texts]
        epoch = datetime(1970, 1, 1, tzinfo=moments[0].tzinfo and UTC)
        return [(moment - epoch).total_seconds() for moment in moments]
    except (ValueError, TypeError):
        return None


def _spelled_date(text: str) -> datetime:
    match = _DATE.fullmatch(_NAMED_MONTH.sub(_numbered_month, " ".join(text.split())))
    if not match:
        raise ValueError(f"{text[:60]!r} is not a date and time; write it as 2024-02-01 14:30:05.123, or in seconds")
    first, second, third = map(int, re.split(r"[-/.]", match["date"]))
    if first > 31:
        year, month, day = first, second, third
    elif "." in match["date"] or first > 12 or first == second:
        day, month, year = first, second, third
    elif second > 12:
        month, day, year = first, second, third
    else:
        raise ValueError(f"{match['date']} may have the day or the month first; write dates as year-month-day")
    hour = int(match["hour"]) % 12 + 12 * (match["half"].upper() == "PM") if match["half"] else int(match["hour"])
    date = f"{year + 2000 * (year < 100):04}-{month:02}-{day:02}"
    try:
        return datetime.fromisoformat(
            f"{date}T{hour:02}:{match['minute']}:{match['second'] or '00'}{match['zone'] or ''}"
        )
    except ValueError as error:
        raise ValueError(f"{text!r} is not a date and time: {error}") from None


def _numbered_month(date: re.Match[str]) -> str:
    return f"{date[1] or date[3]}.{_MONTHS.index(date[2].lower()) + 1}.{date[4]}"


def _unwrapped(text: str) -> str:
    text = text.strip().strip("\u200b\ufeff")
    if text[:1] not in "b'\"=":
        return text
    match = _WRAPPED.fullmatch(text)
    return match[match.lastindex].strip() if match and match.lastindex else text
