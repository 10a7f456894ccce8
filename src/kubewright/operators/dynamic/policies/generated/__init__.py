"""A policy as a ValidatingAdmissionPolicy, which the API server runs with no webhook."""
