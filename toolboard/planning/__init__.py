"""From options to a checked plan. Whatever can be refused without loading a model is refused here.

settings.py    one run's options, checked; commands.py writes them as a command
sweeps.py      a plan for every combination of options
subjects.py    the task, with its versions and its cases
mcp.py         a task with the tools of MCP servers
entrants.py    what is tested
conversations.py   who plays the user, and checks of turns and policies; chats.py is the playground's
grading.py     evaluators and the judge
resuming.py    plans that go on with a stored run; follow_ups.py plays one again with a setting changed
plan.py        what comes out
preview.py     what a run would do with a file
doctor.py      what this machine has and lacks
depths.py, quotas.py   the app's quick and thorough runs, and what a visitor may ask for
"""
