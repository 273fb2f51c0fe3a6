"""HTML for the app and for the static page. Every piece of text goes through `markup.tag`, which escapes it."""
