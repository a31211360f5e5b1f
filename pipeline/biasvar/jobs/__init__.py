"""The things a user asks for. This is the one place that wires the layers together."""
