"""Typewriter: copy a string onto paper, one letter a call. Only the paper decides whether it is right.

With one tool it tests a long run of calls; with 26, choosing among many tools. The idea and the tools are from
LangChain Benchmarks (MIT; see NOTICE.md). The instructions and the cases are written here.
"""

from collections.abc import Callable
from functools import partial
from string import ascii_lowercase
from zlib import crc32

from toolboard import Case, Draw, Environment, Episode, Score, Task, ToolCall

CLASSIC = (
    "a aa aaa aaaa sun fox lamp rain apple chair garden window kitchen mountain telescope basketball "
    "temperature neighborhood refrigerator extraordinary"
)
WORDS = (
    "ox up go we cup map red owl jam key bird fish moon tree wolf quiz cloud tiger lemon piano bridge candle "
    "forest rocket blanket dolphin library volcano elephant sandwich umbrella treasure butterfly chocolate pineapple "
    "lighthouse strawberry playground grasshopper thermometer caterpillar encyclopedia championship international"
)
EXAMPLE_WORDS = (
    "hi melon balcony jet shadow frog my whisper cabin zip quartz lake to village brush mud pocket wave if journey "
    "glove box planet drum by kingdom spoon web turtle nest on harvest flute gym silver coat at picture crown van "
    "donkey milk so feather badge pig hammer yard of chimney brick"
)
"""No case has one. They vary in length, as a small model types as many letters as its examples have."""
LENGTHS = {1: (2, 3), 2: (4, 5), 3: (6, 7), 4: (8, 10), 5: (11, 13)}
SEED_GROUPS = 61

Keystroke = Callable[[str], ToolCall]


def one_tool() -> Environment:
    paper: list[str] = []

    def type_letter(letter: str) -> str:
        """Type one letter onto the paper."""
        if len(letter) != 1:
            raise ValueError("give exactly one character")
        paper.append(letter)
        return "OK"

    return Environment([type_letter], lambda: "".join(paper))


def a_tool_per_letter() -> Environment:
    paper: list[str] = []

    def key_for(letter: str) -> Callable[[], str]:
        def press() -> str:
            paper.append(letter)
            return "OK"

        press.__name__, press.__doc__ = letter, f"Type the letter {letter}."
        return press

    return Environment(map(key_for, ascii_lowercase), lambda: "".join(paper))


def make_case(keystroke: Keystroke, text: str) -> Case:
    level = next(level for level, (_, longest) in LENGTHS.items() if len(text) <= longest)
    return Case(question=text, reference=text, state=text, solution=list(map(keystroke, text)), difficulty=level)


def generate(keystroke: Keystroke, draw: Draw) -> Case:
    """Seed 0 and the worked examples have the real words. A later seed has letters that no seed near it has."""
    shortest, longest = LENGTHS[draw.difficulty]
    while draw.seed > 0:
        text = "".join(draw.rng.choices(ascii_lowercase, k=draw.rng.randint(max(shortest, 3), longest)))
        if crc32(text.encode()) % SEED_GROUPS == draw.seed % SEED_GROUPS and text not in f"{CLASSIC} {WORDS}".split():
            return make_case(keystroke, text)
    if draw.rng.random() < 0.5:
        return make_case(
            keystroke, draw.rng.choice([word for word in WORDS.split() if shortest <= len(word) <= longest])
        )
    letters = [draw.rng.choice(ascii_lowercase) for _ in range(draw.rng.randint(shortest, longest))]
    return make_case(keystroke, "".join(letters))


def example(keystroke: Keystroke, text: str) -> Case:
    """The tools say only "OK", so the thoughts keep the place."""
    thoughts = [f"Left to type: [{' '.join(text[typed:])}]" for typed in range(len(text) + 1)]
    return make_case(keystroke, text).model_copy(update={"thoughts": thoughts})


def grade(case: Case, episode: Episode) -> Score:
    wanted = next(text for text in (case.state, case.reference, case.question) if text is not None)
    right = episode.state == wanted
    return Score(value=right, explanation=f'typed "{episode.state}"' + ("" if right else f', expected "{wanted}"'))


def typewriter(
    name: str, alias: str, purpose: str, environment: Callable[[], Environment], keystroke: Keystroke
) -> Task:
    return Task(
        name=name,
        aliases=[f"Tool Usage - Typewriter ({alias})"],
        description=purpose,
        instructions=(
            "Copy the user's text onto the paper with the typewriter. Each call types one letter, so type the "
            "letters in order, and nothing else. When the whole text is typed, give it as your answer."
        ),
        environment=environment,
        cases=[make_case(keystroke, text) for text in CLASSIC.split()],
        generate=partial(generate, keystroke),
        levels=len(LENGTHS),
        examples=[example(keystroke, text) for text in EXAMPLE_WORDS.split()],
        grade=grade,
    )


with_one_tool = typewriter(
    "typewriter-1",
    "1 tool",
    "A long run of calls to one tool.",
    one_tool,
    lambda letter: ToolCall(name="type_letter", arguments={"letter": letter}),
)
with_26_tools = typewriter(
    "typewriter-26", "26 tools", "Choosing among many tools.", a_tool_per_letter, lambda letter: ToolCall(name=letter)
)
