"""The Kanidm operator with real servers in real pods. As a package, they share its fixtures."""
