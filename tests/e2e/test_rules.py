"""Generated recurrence rules, judged by python-dateutil."""

import datetime
import itertools
import json
import random

import pytest
from dateutil import rrule, tz

from rig import epoch

DAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
LAST_YEAR = 2036


def draw_rule(dice):
    """A rule that RFC 5545 allows. It avoids what dateutil reads otherwise than the RFC: days with and without numbers in one list,
    weeks without days, and weeks 52 and 53 where they reach into January. test_time.c has those."""
    def some(values):
        return ",".join(map(str, dice.sample(list(values), dice.randint(1, 3))))

    def from_either_end(most):
        return some([*range(1, most + 1), *range(-most, 0)])

    frequency = dice.choice(["HOURLY", "DAILY", "WEEKLY", "WEEKLY", "MONTHLY", "MONTHLY", "YEARLY"])
    is_long = frequency in ("MONTHLY", "YEARLY")
    choices = [("INTERVAL", 0.5, dice.choice([2, 2, 3, 4, 5, 7, 12])), ("WKST", 0.3, dice.choice(DAYS)),
               ("BYMONTH", 0.25, some(range(1, 13))), ("BYHOUR", 0.3, some(range(4, 24))), ("BYMINUTE", 0.15, some(range(60))),
               ("BYSECOND", 0.05, some(range(60))), ("BYDAY", 0.5, some(DAYS)),
               ("BYMONTHDAY", 0.25 * (frequency != "WEEKLY"), from_either_end(31)), ("BYSETPOS", 0.25 * is_long, from_either_end(4)),
               ("BYYEARDAY", 0.15 * (frequency == "YEARLY"), from_either_end(366))]
    parts = {name: value for name, chance, value in choices if dice.random() < chance}
    if frequency == "YEARLY" and dice.random() < 0.25:
        parts.update(BYWEEKNO=some([1, 2, 20, 51, -1, -2]), BYDAY=some(DAYS))
    elif is_long and dice.random() < 0.3:
        parts["BYDAY"] = some(f"{number}{day}" for number in (1, 2, 4, 5, -1, -2) for day in DAYS)
    return ";".join(f"{name}={value}" for name, value in {"FREQ": frequency, **parts, "COUNT": dice.randint(1, 12)}.items())


def starts_by_dateutil(rule, start):
    try:
        return list(rrule.rrulestr(rule, dtstart=start))
    except ValueError as error:
        assert "empty" in str(error)
        return []


@pytest.mark.heavy
@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
def test_generated_rules_agree_with_dateutil(make_site, monkeypatch, zone):
    # Otherwise dateutil searches a rule with no occurrences until the year 9999.
    monkeypatch.setattr(datetime, "MAXYEAR", LAST_YEAR)
    alpha, dice, clocks, compared = make_site(["alpha"]).start().alpha, random.Random(zone), tz.gettz(zone), 0
    cutoff = datetime.datetime(LAST_YEAR, 12, 1, tzinfo=clocks).timestamp()
    for _ in range(1000):
        rule = draw_rule(dice)
        start = datetime.datetime(2031, 1, 1, dice.randint(4, 23), dice.choice([0, 30])) + datetime.timedelta(days=dice.randrange(730))
        expected = sorted({int(tz.resolve_imaginary(local.replace(tzinfo=clocks)).timestamp()) for local in starts_by_dateutil(rule, start)})
        result = alpha.run("--json", "create", "--nodes", 1, "--start", start.isoformat(), "--tz", zone, "--duration", "1s", "--repeat", rule, "--dry-run")
        answer = json.loads(result.stdout)
        assert not result.returncode or "no occurrence" in answer["error"]["message"], (rule, start, answer)
        found = [epoch(occurrence["start"]) for occurrence in answer.get("occurrences", [])]
        found, expected = (list(itertools.takewhile(lambda moment: moment < cutoff, moments)) for moments in (found, expected))
        assert found == expected, (rule, start)
        compared += bool(expected)
    assert compared > 800
