"""KanidmRestore: putting a backup in place of a Kanidm's database."""
