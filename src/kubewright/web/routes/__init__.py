"""The HTTP routes: the page's own, and those for scripts."""
