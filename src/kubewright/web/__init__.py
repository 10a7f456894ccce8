"""The web console: its API, and its built front end. The front end's source is in `console/`."""
