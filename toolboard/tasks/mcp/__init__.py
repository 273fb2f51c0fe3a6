"""Tools from MCP servers. The SDK is an optional extra, and loads only when a server is first reached.

config.py      the config files of Claude Desktop, Cursor and VS Code; variables.py fills in their ${...}
secrets.py     which of a config's values are secret, and hiding them
connection.py  one live server, for blocking callers; keeper.py sees to it that its processes end
scratch.py     an episode's own folder
tools.py       what the servers offer, and the user's choice among it; schemas.py reads their arguments
episode.py     the servers of one episode, and what the model is shown of their results
servers.py     `mcp_environment`
"""
