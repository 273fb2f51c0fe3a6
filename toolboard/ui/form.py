"""The controls that say what to run, and how their values become the settings of `toolboard run`."""

import re
from typing import Any, get_args

import gradio as gr

from toolboard.errors import InputError
from toolboard.records import Mode, Precision, Strategy
from toolboard.ui.context import Context
from toolboard.ui.widgets import model_picker

QUICK, STANDARD, THOROUGH = "Quick look", "Standard", "Thorough"
_QUICK_CASES, _THOROUGH_CASES = 8, 200
_NUMBERS = ("shots", "thinking", "max_tokens", "max_steps", "limit", "seed", "trials", "concurrency", "chunk_size", "k")


class Form:
    def __init__(self, context: Context) -> None:
        self._context, self.controls = context, dict[str, Any]()
        owner = context.access.is_owner
        self.controls["model"] = model_picker(
            context.models,
            owner,
            elem_id="models",
            info="Pick from the list, or type any Hub id or folder." if owner else None,
        )
        self.controls["task"] = gr.Dropdown(
            self.task_choices(), value=["multiverse-math"], multiselect=True, label="Tasks", elem_id="tasks"
        )
        self.controls["depth"] = gr.Radio(
            [QUICK, STANDARD, THOROUGH],
            value=STANDARD,
            label="Depth",
            info=f"{_QUICK_CASES} cases, the classic 20 to 44, or {_THOROUGH_CASES} generated ones.",
        )

    def task_choices(self) -> list[str]:
        return [task.name for task in self._context.tasks.values() if task.cases or task.generate]

    def add_advanced(self) -> None:
        add, owner = self.controls.update, self._context.access.is_owner

        def texts(**labels: tuple[str, str]) -> None:
            with gr.Row():
                add(
                    {
                        key: gr.Textbox(label=label, placeholder=hint, min_width=110, max_lines=1)
                        for key, (label, hint) in labels.items()
                    }
                )

        with gr.Accordion("Advanced", open=False):
            add(
                strategy=gr.CheckboxGroup(
                    get_args(Strategy), value=["react"], label="Strategies", info="Every combination runs."
                )
            )
            add(precision=gr.CheckboxGroup(get_args(Precision), value=["auto"], label="Precisions"))
            add(constrained=gr.Checkbox(label="Constrain replies to the tools and schemas"))
            add(
                system_prompt=gr.Textbox(
                    label="System prompt",
                    lines=3,
                    info="Replaces the task's own, which is {instructions}. A line of --- separates several.",
                )
            )
            texts(shots=("Examples", "3, or 0 3"), thinking=("Thinking budget", "off, or tokens"))
            texts(max_tokens=("Tokens a reply", "512"), max_steps=("Steps", "by the case"))
            texts(limit=("Cases", "by depth"), seed=("Seed", "0"))
            texts(trials=("Trials", "1"), temperature=("Temperature", "0"))
            add(retrieval=gr.CheckboxGroup(get_args(Mode), value=["chunks"], label="Retrieval"))
            texts(chunk_size=("Chunk size", "500, or 250 500"), k=("Passages", "3"))
            texts(judge=("Judge", "a model"), criteria=("Criteria", "correctness"))
            with gr.Column(visible=owner):
                texts(endpoint=("Endpoint", "http://localhost:8000/v1"), judge_endpoint=("Judge's endpoint", ""))
                texts(agent=("Your agent", "FILE.py:FACTORY"), evaluators=("Evaluators", "FILE.py:NAME"))
                texts(embedder=("Embedder", "all-MiniLM-L6-v2"), concurrency=("Side by side", "32"))
                add(trust_remote_code=gr.Checkbox(label="Let these models run their authors' code"))

    @property
    def inputs(self) -> list[Any]:
        return list(self.controls.values())

    def options(self, values: tuple[Any, ...]) -> dict[str, Any]:
        """Everything but the tasks and the depth. Whatever is left empty is left out."""
        given = {
            key: value.strip() if isinstance(value, str) else value
            for key, value in zip(self.controls, values, strict=True)
        }
        options = {key: value for key, value in given.items() if value and key not in ("task", "depth")}
        for key in options.keys() & {*_NUMBERS, "temperature"}:
            options[key] = _numbers(key, str(options[key]))
        for key, between in (("system_prompt", r"(?m)^---+\s*$"), ("criteria", ";"), ("evaluators", ";")):
            if key in options:
                parts = [part.strip() for part in re.split(between, str(options[key]))]
                options[key] = [part for part in parts if part or key == "system_prompt"]
        for key, default in (("strategy", ["react"]), ("precision", ["auto"]), ("retrieval", ["chunks"])):
            if options.get(key) == default:
                del options[key]
        return options

    def sweeps(self, values: tuple[Any, ...]) -> list[dict[str, Any]]:
        """One, unless a thorough run has tasks both with and without a generator."""
        options, given = self.options(values), dict(zip(self.controls, values, strict=True))
        references = [self._context.reference_of(name) for name in given["task"] or ()]
        if not references or not options.get("model"):
            raise InputError("Choose at least one model and one task.")
        depth = {"limit": _QUICK_CASES} if given["depth"] == QUICK else {}
        generated = [each for each in references if given["depth"] == THOROUGH and self._context.tasks[each].generate]
        sweeps = [
            {
                "model": options["model"],
                "task": [each for each in references if each not in generated],
                **depth,
                **options,
            },
            {"model": options["model"], "task": generated, "split": "generated", "limit": _THOROUGH_CASES, **options},
        ]
        return [sweep for sweep in sweeps if sweep["task"]]


def _numbers(key: str, text: str) -> Any:
    try:
        if key == "temperature":
            return float(text.replace(",", "."))
        if key in ("shots", "chunk_size", "k"):
            return [int(word) for word in text.replace(",", " ").split()]
        return 0 if key == "thinking" and text.lower() == "off" else int(text)
    except ValueError:
        raise InputError(f"{text[:30]!r} is not a number, as {key.replace('_', ' ')} must be.") from None
