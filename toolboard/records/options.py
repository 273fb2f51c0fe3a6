"""Every option of a run, declared once.

The flag, the keyword, the field of the form, the shown command, what a visitor may set and the wording of an error all
come from here. An option that `Entrant` has too is part of the entrant.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from toolboard.records.base import Record

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8", "nf4"]
Strategy = Literal["auto", "react", "native", "langchain"]
"""An entrant has `auto` only until its run begins."""
Tiles = Literal["auto", "on", "off"]
Grader = Literal["auto", "rules"]
Split = Literal["classic", "generated"]
Mode = Literal[
    "chunks", "multi-vector", "long-context", "agentic", "closed-book", "page-images", "page-summaries", "right-page"
]
Group = Literal["Entrant", "Agent", "Sampling", "Images", "Cases", "User", "MCP", "Retrieval", "Grading", "Process"]


@dataclass(frozen=True)
class Option:
    group: Group
    label: str
    """Its name in the app."""
    help: str
    flags: tuple[str, ...] = ()
    """By default, its own name."""
    metavar: str | None = None
    hint: str = ""
    """What an empty field shows, where that is not the default."""
    repeats: bool = False
    """It takes several values, and every combination runs."""
    is_path: bool = False
    visitors: bool | int = False
    """Whether a visitor to a public app may set it. A number is the most that they may give, or the longest text."""
    in_form: bool = True
    """False where the app has a control for it elsewhere."""
    in_app: str | None = None
    """What its control starts at, where that is not the default."""
    zero: str | None = None
    """A word that stands for 0."""
    neutral: float | None = None
    """For a field of `Sampling`, the value at which it changes nothing."""


# fmt: off
class Sampling(Record):
    """How a token is chosen. The engine gets this whole, and a server gets each value under its name."""

    temperature: Annotated[float | None, Field(ge=0, le=2), Option(
        "Sampling", "Temperature", "Default: 0, or 0.7 with trials.", hint="0, or 0 0.7", repeats=True, visitors=True,
        neutral=0,
    )] = None
    top_p: Annotated[float | None, Field(gt=0, le=1), Option(
        "Sampling", "Top-p", "Sample from the likeliest tokens whose chances add up to this. Default: 1, for all.",
        hint="1, or 0.9 1", repeats=True, visitors=True, neutral=1,
    )] = None
    top_k: Annotated[int | None, Field(ge=0, le=1_000_000), Option(
        "Sampling", "Top-k", "Sample from this many of the likeliest tokens. Default: 0, for all.", hint="0, or 0 20",
        repeats=True, visitors=True, neutral=0,
    )] = None
    min_p: Annotated[float | None, Field(ge=0, le=1), Option(
        "Sampling", "Min-p", "Drop tokens with less than this share of the best one's chance. Default: 0.",
        hint="0, or 0 0.05", repeats=True, visitors=True, neutral=0,
    )] = None

    def in_full(self) -> dict[str, Any]:
        """Every value, with the neutral one where none is set."""
        return {name: value if getattr(self, name) is None else getattr(self, name) for name, value in NEUTRAL.items()}

    def in_effect(self) -> dict[str, Any]:
        """Only the values that can change a choice of token. At temperature 0 there are none."""
        return {name: value for name, value in self.in_full().items() if self.temperature and value != NEUTRAL[name]}


NEUTRAL = {name: field.metadata[-1].neutral for name, field in Sampling.model_fields.items()}


class Settings(Sampling):
    """What the user asked for. The fields are the arguments of `toolboard.run` and the flags of `toolboard run`."""

    model_config = ConfigDict(allow_inf_nan=False)

    model: Annotated[str, Option(
        "Entrant", "Models", "A preset, Hub id, folder or GGUF file.", ("-m", "--model"), repeats=True, visitors=True,
        in_form=False,
    )] = ""
    target: Annotated[str | None, Option(
        "Entrant", "Your function or service", "What to test, in place of a model.", metavar="FILE.py:FUNCTION|URL",
        hint="FILE.py:FUNCTION, or a URL", repeats=True, is_path=True,
    )] = None
    name: Annotated[str | None, Field(max_length=80), Option(
        "Entrant", "Name", "What to call the entrant on the board.", metavar="LABEL", hint="on the board",
    )] = None
    endpoint: Annotated[str | None, Option(
        "Entrant", "Endpoint", "The OpenAI-compatible server that runs the model.", metavar="URL",
        hint="http://localhost:8000/v1",
    )] = None
    precision: Annotated[Precision, Option(
        "Entrant", "Precisions", "The precision of the model's weights.", repeats=True, visitors=True,
    )] = "auto"
    trust_remote_code: Annotated[bool, Option(
        "Entrant", "Let these models run their authors' code", "Only for the models that need it.",
    )] = False

    strategy: Annotated[Strategy, Option(
        "Agent", "Strategies", "How the model is asked to use tools. auto chooses react or native by a short probe.",
        repeats=True, visitors=True, in_app="auto",
    )] = "react"
    agent: Annotated[str | None, Option(
        "Agent", "Your agent", "Your own LangChain agent.", metavar="FILE.py:FACTORY", is_path=True,
    )] = None
    system_prompt: Annotated[str | None, Field(max_length=100_000), Option(
        "Agent", "System prompt", "Replaces the task's system prompt. Write {instructions} to include that in yours.",
        ("--system-text",), repeats=True, visitors=4000,
    )] = None
    shots: Annotated[int, Field(ge=0, le=50), Option(
        "Agent", "Examples", "How many worked examples are shown. An agent of your own gets none by default.",
        hint="3, or 0 3", repeats=True, visitors=5,
    )] = 3
    example_seed: Annotated[int, Field(ge=0), Option(
        "Agent", "Choice of examples", "Another number shows other examples, in another order.", hint="0, or 0 1",
        repeats=True, visitors=True,
    )] = 0
    examples: Annotated[str | None, Option(
        "Agent", "File of examples", "Solved cases, to show in place of the task's own examples.", metavar="FILE",
        repeats=True, is_path=True,
    )] = None
    constrained: Annotated[bool, Option(
        "Agent", "Constrain replies to the tools and schemas", "The model can then write only what fits them.",
        visitors=True,
    )] = False
    max_steps: Annotated[int | None, Field(ge=1, le=1000), Option(
        "Agent", "Steps", "The most replies to one message. Default: grows with the case.", hint="by the case",
        visitors=30,
    )] = None

    recommended_sampling: Annotated[bool, Option(
        "Sampling", "Sample as the checkpoint recommends", "From its generation_config.json. Values set here win.",
        visitors=True,
    )] = False
    sample_seed: Annotated[int | None, Field(ge=0), Option(
        "Sampling", "Sampling seed", "For sampling alone. Default: the seed of the cases.", hint="as the cases'",
        visitors=True,
    )] = None
    thinking: Annotated[int | None, Field(ge=0), Option(
        "Sampling", "Thinking budget", "The most tokens of reasoning before a reply, or off.", metavar="N|off",
        hint="off, or tokens", visitors=1024, zero="off",
    )] = None
    max_tokens: Annotated[int, Field(ge=1), Option(
        "Sampling", "Tokens a reply", "The most tokens that one reply may have.", visitors=1024,
    )] = 512

    image_size: Annotated[int | None, Field(ge=32, le=4096), Option(
        "Images", "Image size", "An image's longest edge. Default: its own, up to 1024.", metavar="PIXELS",
        hint="up to 1024, or 512 1024", repeats=True, visitors=1024,
    )] = None
    image_tiles: Annotated[Tiles, Option(
        "Images", "Image tiles", "Whether a large image is also seen in tiles. auto is the model's own way.",
        repeats=True, visitors=True,
    )] = "auto"
    projector: Annotated[str | None, Option(
        "Images", "Projector", "A GGUF model's mmproj file. Default: the one beside it.", metavar="FILE",
        hint="mmproj FILE.gguf", repeats=True, is_path=True,
    )] = None

    task: Annotated[str, Field(min_length=1), Option(
        "Cases", "Tasks", "A task's name or file.", ("-t", "--task"), repeats=True, visitors=True, in_form=False,
    )]
    split: Annotated[Split | None, Option(
        "Cases", "Split", "A task's fixed cases (classic), or generated ones.", visitors=True, in_form=False,
    )] = None
    cases: Annotated[str | None, Option(
        "Cases", "File of cases", "Your own cases: a file, or langsmith:NAME.", metavar="FILE", is_path=True,
        visitors=True, in_form=False,
    )] = None
    columns: Annotated[tuple[str, ...], Option(
        "Cases", "Columns", "What a column of the file of cases is for, as in question=Prompt.", ("--column",),
        metavar="ROLE=HEADER", visitors=2000, in_form=False,
    )] = ()
    lists: Annotated[Literal["any", "all"] | None, Option(
        "Cases", "Lists", "Where the right answer is a list: whether any one item is enough, or all are needed.",
        visitors=True, in_form=False,
    )] = None
    output_schema: Annotated[str | None, Option(
        "Cases", "Schema", "The fields to extract from each case: a JSON Schema or a pydantic model.", ("--schema",),
        metavar="FILE.json|FILE.py:MODEL", is_path=True, visitors=True, in_form=False,
    )] = None
    limit: Annotated[int | None, Field(ge=1, le=100_000), Option(
        "Cases", "Cases", "How many cases, spread over difficulty.", hint="by depth", visitors=200,
    )] = None
    seed: Annotated[int, Field(ge=0), Option("Cases", "Seed", "Picks the generated cases.", visitors=True)] = 0
    trials: Annotated[int, Field(ge=1, le=100), Option("Cases", "Trials", "Attempts at each case.", visitors=5)] = 1

    user: Annotated[str | None, Option(
        "User", "User's model", "A model that plays the user, in cases that have a user_goal.", metavar="MODEL",
        hint="a model",
    )] = None
    user_endpoint: Annotated[str | None, Option(
        "User", "User's endpoint", "The server of the model that plays the user.", metavar="URL",
    )] = None
    user_key_env: Annotated[str | None, Field(pattern=r"^[A-Z_][A-Z0-9_]*$"), Option(
        "User", "User's key variable", "The environment variable that holds that server's key.", metavar="NAME",
    )] = None

    mcp: Annotated[str | None, Option(
        "MCP", "MCP config", "Gives the model the tools of these servers, which it will really call.",
        metavar="CONFIG.json", is_path=True, in_form=False,
    )] = None
    mcp_tools: Annotated[tuple[str, ...], Option(
        "MCP", "MCP tools", "A tool to offer: NAME, SERVER/NAME, either with *, or read-only. Default: all.",
        ("--mcp-tool",), metavar="NAME", in_form=False,
    )] = ()
    mcp_files: Annotated[str | None, Option(
        "MCP", "Starting files", "A folder that each episode's {scratch} is a copy of.", metavar="FOLDER",
        is_path=True, in_form=False,
    )] = None
    mcp_state: Annotated[str | None, Option(
        "MCP", "Final state", "The tool that reads the final state, or {scratch} for the files that changed.",
        metavar="TOOL", in_form=False,
    )] = None

    documents: Annotated[tuple[str, ...], Option(
        "Retrieval", "Documents", "Your own documents.", metavar="PATH", is_path=True, visitors=True, in_form=False,
    )] = ()
    retrieval: Annotated[Mode | None, Option(
        "Retrieval", "Retrieval", "How documents reach the model. Default: chunks, or page-images for slides and "
        "scans. closed-book also withholds a case's images.", repeats=True, visitors=True,
    )] = None
    chunk_size: Annotated[int | None, Field(ge=50, le=20_000), Option(
        "Retrieval", "Chunk size", "Characters in a chunk. Default: 500.", hint="500, or 250 500",
        repeats=True, visitors=True,
    )] = None
    chunk_overlap: Annotated[int | None, Field(ge=0), Option(
        "Retrieval", "Chunk overlap", "Characters that a chunk shares with the next. Default: 50.", hint="50",
        repeats=True, visitors=200,
    )] = None
    k: Annotated[int | None, Field(ge=1, le=100), Option(
        "Retrieval", "Passages", "Passages or pages to retrieve. Default: 3.", ("--k", "-k"), hint="3", repeats=True,
        visitors=10,
    )] = None
    embedder: Annotated[str | None, Option(
        "Retrieval", "Embedder", "A sentence-transformers model.", hint="all-MiniLM-L6-v2", repeats=True,
    )] = None
    summariser: Annotated[str | None, Option(
        "Retrieval", "Summariser", "The vision model that writes page-summaries. Default: smolvlm-256m.",
        metavar="MODEL", hint="smolvlm-256m", repeats=True,
    )] = None

    grader: Annotated[Grader, Option(
        "Grading", "Grader", "How free text in your own cases is graded. auto may use a small local model, and rules "
        "needs none.", visitors=True,
    )] = "auto"
    evaluators: Annotated[tuple[str, ...], Option(
        "Grading", "Evaluators", "A LangSmith-style evaluator.", ("--evaluator",), metavar="FILE.py:NAME", is_path=True,
    )] = ()
    judge: Annotated[str | None, Option(
        "Grading", "Judge", "A model that judges, in a second pass.", metavar="MODEL", hint="a model", visitors=True,
    )] = None
    judge_endpoint: Annotated[str | None, Option(
        "Grading", "Judge's endpoint", "The judge's server.", metavar="URL",
    )] = None
    criteria: Annotated[tuple[str, ...], Option(
        "Grading", "Criteria", "What the judge checks: a built-in criterion, or your own words. Default: correctness.",
        ("--criterion",), hint="correctness", visitors=300,
    )] = ()
    judge_key_env: Annotated[str | None, Field(pattern=r"^[A-Z_][A-Z0-9_]*$"), Option(
        "Grading", "Judge's key variable", "The environment variable that holds that server's key.", metavar="NAME",
    )] = None

    concurrency: Annotated[int | None, Field(ge=1, le=256), Option(
        "Process", "Side by side", "How many episodes are played at once.", hint="32", visitors=32,
    )] = None
    trace: Annotated[bool, Option(
        "Process", "Let LangChain send traces to LangSmith", "Without it none is sent, whatever the environment says.",
    )] = False
# fmt: on
