"""Questions on a chart, with computed answers. A question never names its answer or the candidates for it."""

import random
from typing import Any

from .charts import NAMES, YEARS, Chart

_EXACT, _AS_WORD = {"tolerance": 0}, {"match": "contains"}
Fields = dict[str, Any]
"""Of a `Case`."""


def value_of(rng: random.Random, chart: Chart, what: str = "value") -> Fields:
    name, place = rng.choice(list(chart.series)), rng.randrange(len(chart.labels))
    which = f"{name} {what}" if len(chart.series) > 1 else what
    return _number(f"What is the {which} for {chart.labels[place]}?", chart.series[name][place])


def extreme(rng: random.Random, chart: Chart, what: str = "value") -> Fields:
    [values] = chart.series.values()
    word, pick = rng.choice([("highest", max), ("lowest", min)])
    return _label(f"Which {chart.noun} has the {word} {what}?", chart, values.index(pick(values)))


def difference(rng: random.Random, chart: Chart) -> Fields:
    [values] = chart.series.values()
    low, high = sorted(rng.sample(range(len(values)), 2), key=values.__getitem__)
    question = f"How much higher is the value for {chart.labels[high]} than for {chart.labels[low]}?"
    return _number(question, values[high] - values[low])


def comparison(rng: random.Random, chart: Chart) -> Fields:
    (first, firsts), (second, seconds) = chart.series.items()
    gaps = [one - other for one, other in zip(firsts, seconds, strict=True)]
    if rng.random() < 0.5:
        return _label(f"For which {chart.noun} is {first} higher than {second}?", chart, gaps.index(max(gaps)))
    place = rng.randrange(len(gaps))
    high, low = (first, second) if gaps[place] > 0 else (second, first)
    return _number(f"For {chart.labels[place]}, how much higher is {high} than {low}?", abs(gaps[place]))


def _label(question: str, chart: Chart, place: int) -> Fields:
    """Every other name of its kind is a rival, so that a list of guesses fails with or without the picture."""
    answer, is_year = chart.labels[place], chart.noun == "year"
    rivals = [name for name in (map(str, YEARS) if is_year else NAMES[chart.noun]) if name != answer]
    # As a date, a year would be found in a range of years.
    return {"question": question, "reference": answer, "rivals": rivals, "rules": _AS_WORD if is_year else {}}


def _number(question: str, answer: int) -> Fields:
    return {"question": question, "reference": answer, "rules": _EXACT}
