"""The ways in which models write tool calls and reasoning.

scanner.py         the one reader of JSON and Python literals
readers.py         a few lines for each shape of call
table.py           a row for each dialect, and `read_calls`
unknown_forms.py   telling a call that no dialect reads from an answer
embedded_json.py   the JSON values among prose
reasoning.py       splitting thinking from the reply
grammar.py         grammars that allow only valid calls
"""
