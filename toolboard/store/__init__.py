"""Results on disk: folders, their formats, and the cache of scores.

results.py     a folder of runs
run.py         one run, as it stood when it was opened
folder.py      that run's files
images.py      its copy of each image
summary.py     what a board needs of it, cached
regrading.py   its task's scores, made again when the scorer or an answer key has changed
sheets.py      which evaluator's and which judge's scores it shows
peers.py       what runs of one task learn from each other
twins.py       runs that join another entrant's row, as what sets the two apart made no difference to them
format_1.py    how runs of the first format pair with later ones
tables.py      a run as a data frame
"""
