"""What a process tells of itself: Events, logs, metrics, traces and health probes."""
