"""The API server: credentials, requests, discovery, watches, the live reader, the writer."""
