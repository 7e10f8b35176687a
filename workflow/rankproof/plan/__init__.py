"""From a config file to cases and launches. Nothing here looks at the machine."""
