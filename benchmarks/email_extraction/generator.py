"""Emails put together from parts. Level 2 adds a footer; level 3 quotes a message with someone else's details."""

import random

from toolboard import Case, Draw

FIRST = (
    "Anouk",
    "Bashir",
    "Corin",
    "Delphine",
    "Emeka",
    "Freya",
    "Gustav",
    "Hana",
    "Ivo",
    "Juniper",
    "Kasimir",
    "Lotte",
)
LAST = (
    "Ashgrove",
    "Belmonte",
    "Corvane",
    "Dray",
    "Ellery",
    "Fairlie",
    "Gorse",
    "Halloran",
    "Imrie",
    "Jardine",
    "Kestle",
)
STREETS = ("Alder Row", "Brindle Lane", "Cobble Street", "Dovecote Road", "Eastgate Avenue", "Furrow Way")
TOWNS = ("Ambleford, OR", "Brackwater, ME", "Cindervale, OH", "Dunlow, VT", "Eskridge Falls, MN")
TOPICS = ("roof repair", "wedding flowers", "new office chairs", "summer course", "garden fence", "printed brochures")
TONES = {
    "positive": ("I am delighted with the {}, thank you so much!", "What wonderful work on the {}! We are thrilled."),
    "neutral": ("This message concerns the {}.", "The paperwork for the {} was filed today."),
    "negative": ("I am very unhappy with the {}.", "The handling of the {} has been dreadful, and I am angry."),
}
REQUESTS = ("Send the invoice", "Confirm the date", "Sign the attached form", "Return the keys", "Update the order")
DEADLINES = ("by Monday", "by Friday", "this week", "before noon", "today")
FOOTERS = ("Sent from my phone", "Reference no. 4471-B", "This message is confidential.")


def generate(draw: Draw) -> Case:
    rng = draw.rng
    topic, tone = rng.choice(TOPICS), rng.choice(list(TONES))
    requests = [f"{request} {rng.choice(DEADLINES)}" for request in rng.sample(REQUESTS, rng.choice([0, 1, 1, 2]))]
    name, phone, address = _person(rng)
    sender = {
        "sender": name if draw.difficulty == 1 or rng.random() < 0.8 else None,
        "phone": phone if rng.random() < 0.6 else None,
        "address": address if rng.random() < 0.6 else None,
    }
    body = " ".join(
        [rng.choice(TONES[tone]).format(topic), *(f"Please {each[0].lower()}{each[1:]}." for each in requests)]
    )
    signature = [sender["sender"] or "The Front Office", sender["phone"], sender["address"]]
    parts = [f"Subject: {topic.capitalize()}", body, "\n".join(filter(None, signature))]
    if draw.difficulty > 1:
        parts.append(rng.choice(FOOTERS))
    if draw.difficulty > 2:
        other = next(person for person in iter(lambda: _person(rng), None) if person[0] != name)
        parts.append("> {} wrote:\n> The details are attached.\n> {}\n> {}".format(*other))
    return Case(
        question="\n\n".join(parts), reference={**sender, "action_items": [*requests], "topic": topic, "tone": tone}
    )


def _person(rng: random.Random) -> tuple[str, str, str]:
    return (
        f"{rng.choice(FIRST)} {rng.choice(LAST)}",
        f"{rng.randint(201, 989)}-555-01{rng.randint(10, 99)}",
        f"{rng.randint(2, 980)} {rng.choice(STREETS)}, {rng.choice(TOWNS)}",
    )
