"""The eevee operator: bot modules, their NATS server, and backups of their volumes."""
