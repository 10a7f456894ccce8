"""The HTTP API that eevee's admin module calls, and the metrics that it serves."""
