"""Makes the deck and the questions of `slides-qa` from a seed: `python -m scripts.make_slides [SEED FOLDER]`.

The deck is kept as a file, so that its bytes are the same on every machine. Each chart is a picture, and the titles and
the notes are real text. Every product has two slides that differ by one word, so retrieval can fail.
"""

import json
import random
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reportlab import rl_config
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from benchmarks.chart_qa import questions
from benchmarks.chart_qa.charts import KINDS, Chart, make_chart
from benchmarks.chart_qa.drawing import SIDE, draw_chart

SEED = 2
"""Retrieval and the prompts were developed on seed 1."""
FOLDER = Path(__file__).resolve().parent.parent / "benchmarks" / "slides_qa"
DECK = "review.pdf"

# fmt: off
PRODUCTS = ("bicycle", "camera", "candle", "carpet", "clock", "guitar", "hammock", "helmet", "jacket", "kayak",
            "kettle", "ladder", "lamp", "laptop", "mattress", "mirror", "piano", "pillow", "printer", "saddle",
            "scooter", "sofa", "suitcase", "telescope", "tent", "toaster", "tractor", "trumpet", "umbrella", "wallet")
MEASURES = ("sales", "returns", "orders", "complaints")
NOTES = ("Counted at the end of each month.", "Checked against the ledger.", "To be discussed with the board.",
         "The team expects a change next season.", "Trade fairs are left out.")
# fmt: on
_WIDTH, _HEIGHT, _CHART_HEIGHT = 640, 480, 384


@dataclass(frozen=True)
class Slide:
    product: str
    measure: str
    note: str
    chart: Chart


def make_slides(seed: int) -> list[Slide]:
    """Every fourth has two series."""
    rng = random.Random(f"{seed}/slides")
    topics = [(product, measure) for product in rng.sample(PRODUCTS, 18) for measure in rng.sample(MEASURES, 2)]
    slides = []
    for place, (product, measure) in enumerate(rng.sample(topics, len(topics))):
        series = 2 if place % 4 == 3 else 1
        kind = rng.choice(KINDS if series == 1 else ("bar", "table"))
        slides.append(Slide(product, measure, rng.choice(NOTES), make_chart(rng, kind, "", series, measure.title())))
    return slides


def make_cases(seed: int) -> list[dict[str, Any]]:
    """Level 1 reads a value, level 2 finds the highest or the lowest, and level 3 reads one of two series."""
    rng = random.Random(f"{seed}/questions")
    cases = []
    for place, slide in enumerate(make_slides(seed)):
        levels = (3,) if len(slide.chart.series) > 1 else (1, 2) if place % 9 < 4 else (1 + place % 2,)
        for level in levels:
            ask = questions.extreme if level == 2 else questions.value_of
            topic = f"{slide.product} {slide.measure}"
            asked = ask(rng, slide.chart, f"{topic} figure" if level == 3 else f"number of {topic}")
            cases.append({**asked, "difficulty": level, "pages": [f"{DECK}, page {place + 1}"]})
    return [{"id": f"slides-{number:02d}", **case} for number, case in enumerate(rng.sample(cases, len(cases)), 1)]


def write_deck(slides: list[Slide], path: Path) -> None:
    rl_config.useA85 = False
    canvas = Canvas(str(path), (_WIDTH, _HEIGHT), invariant=True, pageCompression=True)
    for slide in slides:
        canvas.setFillColor("#17365d")
        canvas.rect(0, _HEIGHT - 64, _WIDTH, 64, stroke=0, fill=1)
        canvas.setFillColor("white")
        canvas.setFont("Helvetica-Bold", 34)
        canvas.drawString(24, _HEIGHT - 45, f"{slide.product.title()} {slide.measure} by {slide.chart.noun}")
        picture = draw_chart(slide.chart, _CHART_HEIGHT).quantize(12, method=2).convert("RGB")  # for a small file
        canvas.drawImage(ImageReader(picture), (_WIDTH - SIDE) / 2, 28, SIDE, _CHART_HEIGHT)
        canvas.setFillColor("#555555")
        canvas.setFont("Helvetica", 18)
        canvas.drawString(24, 10, slide.note)
        canvas.showPage()
    canvas.save()


def make(seed: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_deck(make_slides(seed), folder / DECK)
    lines = [json.dumps(case) + "\n" for case in make_cases(seed)]
    (folder / "cases.jsonl").write_text("".join(lines), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    make(*((int(sys.argv[1]), Path(sys.argv[2])) if sys.argv[1:] else (SEED, FOLDER)))
