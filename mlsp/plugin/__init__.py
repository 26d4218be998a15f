"""The plugin interface, and running plugins."""
