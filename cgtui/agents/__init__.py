"""The coding agents that cgtui knows, one package each."""
