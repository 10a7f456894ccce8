"""The control loop that rules and Python reconcilers share."""
