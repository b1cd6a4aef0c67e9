"""Results as text, Markdown, HTML and plots. Nothing here needs a running pytest."""
