"""The Gradio app. Its callbacks are thin: they call what the CLI and the library call, and draw with `views`."""
