"""What needs a running server: admin passwords, the mail sender and the domain's appearance."""
