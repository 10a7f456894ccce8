"""An operator process from start to uninstall."""
