"""What can be tested: an agent on a model, a user's function, their HTTP service, or their log.

session.py     what every target is: it opens a session, which responds to messages
agent.py       a model under a strategy: react.py, native.py, langchain.py, or direct.py where there are no tools
function.py, service.py, log.py
replies.py     how a model's reply is read, with react_format.py and binding.py
briefing.py    what an agent is told first, with passages.py for documents
"""
