"""What the name of a column suggests that it holds. The patterns are for names in lower-case words."""

from __future__ import annotations

import re


def _any_word(words: str) -> str:
    return rf"(.* )?({words})( .*)?"


STATE = _any_word("states?|status|rating|grade|stage|class|category|regime|weather|location|label")
IDENTITY = (
    r"(.* )?(id|ids|ptnum)|(subject|patient|person|individual|user|customer|client|session|case|firm|company|unit|"
    r"machine|path|run|chain|trial|trajectory|replicate|seq|sequence|series|ticker)s?( ?(id|no|nr|num|number|name))?"
)
ROW_NUMBER = r"unnamed 0|index|idx|no|nr|row ?(names?|number)?|obs"
STEP = r"step|wave|visit|episode|spell"
DATE = _any_word("date|datetime|timestamp|datum|fecha|period")
_LENGTH = "wait|hold|inter|between|since last|dwell|sojourn|service|spent"
TIME = (
    rf"{DATE}|(?!.*({_LENGTH})){_any_word('times?|zeit')}|"
    rf"(t|ts|{STEP}|tick|(year|quarter|month|week|day|hour|minute|second)s?)( \w{{1,6}})?"
)
DURATION = _any_word(
    "gaps?|intervals?|durations?|wait(ing)?|inter ?(arrival|event|spike)s?|isi|between|since last|lifetimes?|"
    "holding|sojourn|dwell|spent|tbf"
)
COUNT = _any_word("n|counts?|number|num|freq|frequency|weight|events|arrivals")
CHANCE = _any_word("p|prob|probability|rate|value")
FROM = r"(state |rating )?(from|source|origin|current|previous|prev|before|old|initial)( ?state| ?rating)?|state (in|t)"
TO = r"(state |rating )?(to|target|dest|destination|next|after|new|final)( ?state| ?rating)?|state (out|t ?1)"
CALENDAR = {
    "year": "year|yr|yyyy",
    "month": "month|mon?|mm",
    "quarter": "quarter|qtr",
    "day": "day|dy|dd",
    "hour": "hour|hr|hh",
    "minute": "minute",
    "second": "second",
}
VALUES = ("adj(usted)? ?close", "close( last)?|last", "price|(obs )?value")  # from the likeliest


def fits_name(name: str, pattern: str) -> bool:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()  # `start date`, for StartDate
    return re.fullmatch(pattern, words) is not None
