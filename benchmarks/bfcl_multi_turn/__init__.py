"""The Berkeley Function Calling Leaderboard's multi-turn cases (Apache-2.0), from its makers' package.

A scripted user asks for several things in turn, of simulated services such as a file system, a car and a travel
agency. In some cases a function or a value is missing until a later turn. Any route to the key's state and results
passes.
"""

from toolboard import Case, Environment, Task

from .grading import grade
from .reading import read_cases
from .world import Services


def environment(case: Case) -> Environment:
    """A question that is from no file of BFCL's has no services."""
    return Services(case) if "services" in case.metadata else Environment()


task = Task(
    name="bfcl-multi-turn",
    description="Conversations with tools from the Berkeley Function Calling Leaderboard, whose files you bring.",
    instructions=(
        "Use the tools to carry out each of the user's requests, and then answer briefly. "
        "If a request needs a tool that you lack, or a value that you cannot find out, say so and wait for the user."
    ),
    environment=environment,
    read_cases=read_cases,
    grade=grade,
    max_observation=200_000,  # long results are what `long_context` tests
)
