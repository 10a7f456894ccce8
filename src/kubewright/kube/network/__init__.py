"""What any connection needs: TLS, a proxy, and words for why it failed."""
