"""The parts of talking to an OpenAI-compatible server. `llm/endpoint.py` makes a model of them.

fields.py          what a request holds, less what this server refuses
llama_sampling.py  the samplers that llama-server is to run, for a GGUF file too
connection.py      sends it until there is a reply, an outcome or an outage
faults.py          whose fault an error is
throttle.py        how many requests go side by side
stream.py          from the pieces of a response to a reply
truncation.py      whether Ollama has dropped part of a conversation
"""
