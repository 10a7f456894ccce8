"""DynamicOperator: rules written as queries."""
