"""Other programs' spellings, so that their users' scripts and Deployments keep working."""
