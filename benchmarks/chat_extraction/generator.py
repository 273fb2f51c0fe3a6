"""Chats put together from parts. Level 2 may be off topic or abusive; level 3 adds an earlier exchange."""

from toolboard import Case, Draw

LANGUAGES = {
    "Python": "python",
    "JavaScript": "javascript",
    "Java": "java",
    "Go": "go",
    "Rust": "rust",
    "Ruby": "other",
}
THINGS = ("retries", "priorities", "webhooks", "schedules", "timeouts", "batches")
# For each category: what the user says, its summary, and a solution.
ISSUES = {
    "how_to": ("How do I set up {} in Queuelark?", "User asks how to set up {}.", "Turn on {} under Settings."),
    "bug": (
        "Queuelark crashes whenever I use {}.",
        "Queuelark crashes when using {}.",
        "Version 5 fixes {}, so upgrade.",
    ),
    "feature_request": (
        "Please add a weekly report on {} to Queuelark.",
        "User wants a weekly report on {} added.",
        "Until there is one, export {} as CSV to get the same figures.",
    ),
    "billing": (
        "Queuelark charged me twice for {}.",
        "User was charged twice for {}.",
        "I have refunded the charge for {}.",
    ),
}
OFF_TOPIC = ("a soup recipe", "a holiday plan", "a birthday poem", "a film review")
FEELINGS = {
    "positive": ("I love this service! ", "You have been a wonderful help, thanks! "),
    "neutral": ("",),
    "negative": ("I am really frustrated. ", "This is so disappointing. "),
}
INSULTS = ("You are a useless idiot. ", "Your team are a bunch of morons. ")
REPLIES = {
    "clarifying_question": "Could you tell me more about what you need?",
    "escalation": "I have escalated this to a specialist.",
    "refusal": "I can't help with that.",
}


def generate(draw: Draw) -> Case:
    rng, harder = draw.rng, draw.difficulty > 1
    off_topic, toxic = harder and rng.random() < 0.15, harder and rng.random() < 0.2
    sentiment = "negative" if toxic else rng.choice(list(FEELINGS))
    category, thing = ("other", rng.choice(OFF_TOPIC)) if off_topic else (rng.choice(list(ISSUES)), rng.choice(THINGS))
    said, summary, solution = (
        each.format(thing) for each in ISSUES.get(category, ("Write me {}.", "User asks for {}.", ""))
    )
    language = None if off_topic or rng.random() < 0.3 else rng.choice(list(LANGUAGES))
    kind = "refusal" if off_topic else rng.choice(["solution", "solution", *REPLIES])
    follow_ups = [f"We will email you within {rng.randint(2, 48)} hours"] * (
        kind in ("solution", "escalation") and rng.random() < 0.6
    )
    turns = [
        f"User: {rng.choice(INSULTS if toxic else FEELINGS[sentiment])}{said}"
        + f" I use the {language} SDK." * bool(language),
        f"Assistant: {REPLIES.get(kind, solution)}" + "".join(f" {each}." for each in follow_ups),
    ]
    if draw.difficulty > 2:
        turns[1:1] = ["Assistant: What is your account number?", f"User: It is {rng.randint(10_000, 99_999)}."]
    return Case(
        question="\n".join(turns),
        reference={
            "summary": summary,
            "question": {
                "category": category,
                "sentiment": sentiment,
                "toxic": toxic,
                "programming_language": LANGUAGES.get(language or ""),
                "off_topic": off_topic,
            },
            "response": {"kind": kind, "follow_ups": [*follow_ups]},
        },
    )
