"""How a run that began in format 1 pairs with later ones: where the model saw the same.

Its `task_version` covered cases and scoring too, and its worked examples depended on which cases were chosen.
"""

from collections.abc import Sequence

from toolboard.records import Case, RunInfo, fingerprint
from toolboard.records.identity import material_hash, set_hash

BUILT_IN = {
    "bef439a8742f": "a08fdd55da85",  # chat-extraction
    "864580705d9c": "04cdf28407f1",  # docs-qa
    "f211b84efe84": "73613eb005d8",  # email-extraction
    "1830b4485a3c": "d77006d709b0",  # guardrails
    "e3976e1e1a19": "092f8a27f849",  # multiverse-math
    "8e7b6c61050c": "f7790d18bf9c",  # relational-data
    "8a1feeae1bec": "b22fe7ca4ddc",  # report-qa
    "7d2c1d0814e8": "90356d57faef",  # typewriter-1
    "cfec56db2ed4": "5a96f38ce00b",  # typewriter-26
    "db3348d4c557": "da6ab1a0779e",  # bfcl
    "657853dfffec": "0e3795086334",  # qa
}
"""From the version that format 1 gave a built-in task to the play version of that same task. Never change these."""

_NO_MATERIAL = material_hash(None, None)


def version_of(info: RunInfo, cases: Sequence[Case]) -> str:
    """What runs must share to be compared: the play version, the documents or the schema, and the user's model."""
    if info.material is not None:
        return fingerprint([info.task_version, info.material, *([info.user.id] if info.user else [])])
    from toolboard.rag.documents import Corpus
    from toolboard.tasks.registry import registry
    from toolboard.tasks.released import as_first_released

    version, materials = BUILT_IN.get(info.task_version, info.task_version), [_NO_MATERIAL]
    if info.task_version in BUILT_IN and (task := registry.get(info.task)):
        materials.append(material_hash(task.schema, Corpus.find(task.documents).hash if task.documents else None))
        task = as_first_released(task)
        shown = task.worked_examples(info.entrant.shots, avoid={case.question for case in cases})
        if shown != task.worked_examples(info.entrant.shots) and info.variant is None:
            version = fingerprint([version, [case.question for case in shown]])
    material = next((each for each in materials if set_hash(each, cases) == info.cases_hash), info.cases_hash)
    return fingerprint([version, material])


def saw_the_same(old: RunInfo, cases: Sequence[Case], new: RunInfo) -> bool:
    """For a user's task, schema or documents, which only a later run on them can vouch for."""
    same_task = old.task_version == new.former_version or BUILT_IN.get(old.task_version) == new.task_version
    same_examples = not old.entrant.shots or {fingerprint(case.question) for case in cases}.isdisjoint(new.examples)
    return same_task and same_examples and set_hash(new.material or "", cases) == old.cases_hash
