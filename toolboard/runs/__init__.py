"""Carrying plans out.

queue.py         one thread that takes job after job; jobs.py is one of them, and progress.py what watchers see of it
enrolment.py     a folder for each run, as it is queued
choosing.py      the strategy, where that is left to `auto`
playing.py       a run's episodes, side by side; player.py plays one, and timing.py times a few alone
retelling.py     a stored episode as a clean conversation, to train on
second_pass.py   evaluators and judges, on stored episodes
cluster.py       the queue on Ray; remote.py is the other end
api.py, experiments.py   the library's functions
"""
