"""Flags as the user typed them, for messages."""


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def not_for_method(method: str, name: str) -> ValueError:
    return ValueError(f"--method {method} has no {flag(name)}; leave it out")
