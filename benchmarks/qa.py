"""Your own questions: no tools, and no cases until `--cases` brings them. Multiple choice included."""

from toolboard import Task

task = Task(
    name="qa",
    description="Your own questions, from a file: graded by reference, by rules, by evaluators or by a judge.",
    instructions="Answer the question directly and briefly.",
)
