"""Results for other people: exports, a static page, a Hugging Face Space, LangSmith."""
