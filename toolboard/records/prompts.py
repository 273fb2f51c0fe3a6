"""Revisions of the prompts. Revision 2 gave some built-in tasks new worked examples, and changed nothing else."""

FIRST_REVISION = 1
NEW_EXAMPLES_REVISION = 2
PROMPT_REVISION = 2
"""Raise this when the wording in `targets` changes: it makes every entrant a new one, and no older run can go on."""

NEW_EXAMPLES = {
    "multiverse-math": "0f32c405e05b",
    "relational-data": "6aabfafe87dd",
    "support-desk": "5f0c3ebed53e",
    "typewriter-1": "e285249e0925",
    "typewriter-26": "76f6cde79682",
}
"""Those tasks, each with a hash of its new examples, which are no part of its play version. Any others would be."""


def revision_for(shots: int, began_with: int | None = None) -> int:
    """An entrant that is shown no examples has the first prompts still, and so has a run that began with them."""
    has_the_first = not shots or began_with == FIRST_REVISION
    return FIRST_REVISION if has_the_first and PROMPT_REVISION == NEW_EXAMPLES_REVISION else PROMPT_REVISION
