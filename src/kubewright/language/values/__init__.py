"""What expressions evaluate to, and how values compare and combine."""
