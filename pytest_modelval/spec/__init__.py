"""From a TOML file to a checked, frozen description of a gate. Imports no numerical library."""
