"""Running a request's statements: once, live, or as a diff to confirm."""
