"""What is known of a kind's fields: their types, their defaults, and which are sensitive."""
