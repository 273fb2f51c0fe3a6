"""Draws a chart with Pillow and its own font. Every value is printed, large enough to read at 512 pixels."""

import math
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from .charts import HIGHEST, Chart

SIDE = 512
_INK, _RULE = "#111111", "#999999"
_COLOURS = ("#2f6fbd", "#e07b1a", "#3a9a55", "#c9443d", "#8a63b8")
_MARGIN = 16


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


class _Sheet:
    """The picture, and the part of it that the plot may still use: from `top` down."""

    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGB", (width, height), "white")
        self.pen = ImageDraw.Draw(self.image)
        self.width, self.height, self.top = width, height, _MARGIN

    def write(self, x: float, y: float, text: object, size: int = 24, anchor: str = "mm", colour: str = _INK) -> None:
        self.pen.text((round(x), round(y)), str(text), colour, _font(size), anchor)


def draw_chart(chart: Chart, height: int = SIDE) -> Image.Image:
    sheet = _Sheet(SIDE, height)
    if chart.title:
        sheet.write(SIDE / 2, 40, chart.title, 34)
        sheet.top = 80
    if len(chart.series) > 1 and chart.kind != "table":
        _legend(sheet, chart)
    {"bar": _bars, "line": _lines, "pie": _pie, "table": _table}[chart.kind](sheet, chart)
    return sheet.image


def _legend(sheet: _Sheet, chart: Chart) -> None:
    for place, name in enumerate(chart.series):
        left = 100 + 180 * place
        sheet.pen.rectangle((left, sheet.top, left + 22, sheet.top + 22), _COLOURS[place])
        sheet.write(left + 30, sheet.top + 11, name, anchor="lm")
    sheet.top += 36


def _axes(sheet: _Sheet, chart: Chart) -> tuple[list[float], float, float]:
    """Where each label stands, where zero is, and the pixels to one unit."""
    step, zero = (sheet.width - 2 * _MARGIN) / len(chart.labels), sheet.height - 64
    places = [_MARGIN + step * (place + 0.5) for place in range(len(chart.labels))]
    sheet.pen.line((_MARGIN, zero, sheet.width - _MARGIN, zero), _INK, 2)
    for x, label in zip(places, chart.labels, strict=True):
        sheet.write(x, zero + 32, label, anchor="ms")
    return places, zero, (zero - sheet.top - 36) / HIGHEST


def _bars(sheet: _Sheet, chart: Chart) -> None:
    places, zero, unit = _axes(sheet, chart)
    width = 64 if len(chart.series) == 1 else 46
    for side, values in enumerate(chart.series.values()):
        for x, value in zip(places, values, strict=True):
            left, top = x + width * (side - len(chart.series) / 2), zero - value * unit
            sheet.pen.rectangle((left, top, left + width - 2, zero - 1), _COLOURS[side])
            sheet.write(left + width / 2, top - 16, value, 26)


def _lines(sheet: _Sheet, chart: Chart) -> None:
    places, zero, unit = _axes(sheet, chart)
    highest = [max(values) for values in zip(*chart.series.values(), strict=True)]
    for x in places:
        sheet.pen.line((x, sheet.top, x, zero - 1), "#e2e2e2")
    for colour, values in zip(_COLOURS, chart.series.values(), strict=False):
        sheet.pen.line([(x, zero - value * unit) for x, value in zip(places, values, strict=True)], colour, 4)
    # After all the lines, so that none crosses a value. The lower of two values is written below its point.
    for colour, values in zip(_COLOURS, chart.series.values(), strict=False):
        for x, value, most in zip(places, values, highest, strict=True):
            y = zero - value * unit
            middle = y + (-23 if value == most else 23)
            sheet.pen.rectangle((x - 18, middle - 13, x + 18, middle + 13), "white")
            sheet.pen.circle((x, y), 7, colour)
            sheet.write(x, middle, value, 26, colour=_INK if len(chart.series) == 1 else colour)


def _pie(sheet: _Sheet, chart: Chart) -> None:
    [values] = chart.series.values()
    x, y = sheet.width / 2, (sheet.top + sheet.height - _MARGIN) / 2
    radius, start = min(135, y - sheet.top - 52), -90.0
    for colour, label, value in zip(_COLOURS, chart.labels, values, strict=True):
        end = start + 360 * value / sum(values)
        sheet.pen.pieslice((x - radius, y - radius, x + radius, y + radius), start, end, colour, "white", 2)
        middle, start = math.radians((start + end) / 2), end
        across, down = x + (radius + 56) * math.cos(middle), y + (radius + 36) * math.sin(middle)
        sheet.write(across, down - 13, label)
        sheet.write(across, down + 13, value, 26)


def _table(sheet: _Sheet, chart: Chart) -> None:
    rows = [(chart.noun.title(), *chart.series), *zip(chart.labels, *chart.series.values(), strict=True)]
    width = (sheet.width - 4 * _MARGIN) / len(rows[0])
    height = min(66, (sheet.height - sheet.top - _MARGIN) / len(rows))
    for down, row in enumerate(rows):
        for across, cell in enumerate(row):
            left, top = 2 * _MARGIN + across * width, sheet.top + down * height
            sheet.pen.rectangle((left, top, left + width, top + height), "white" if down else "#dbe7f5", _RULE)
            sheet.write(left + width / 2, top + height / 2, cell, 26)
