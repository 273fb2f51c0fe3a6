"""Looks for better settings on development cases, and tests the one winner on cases that were held out.

plan.py         what was asked for, checked; budget.py shares out the episodes, and split.py the cases
candidates.py   the settings that are worth trying; examples.py makes worked examples from development cases
search.py       which candidate plays which cases, and who wins; rewriting.py lets gepa propose instructions
trials.py       plays through the queue, once only and within the budget; journal.py is its record on disk
outcome.py      the held-out result; handover.py writes the files that repeat the winner
reserved.py     which cases are held out, for whoever must not train on them
tuner.py        one tuning from start to end, on a thread that anyone may watch or stop
"""
