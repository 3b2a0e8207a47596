"""Speed, memory and accuracy, measured beside peers. Run a module with `python -m`."""
