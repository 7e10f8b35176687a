"""The search for bad nodes: who meets whom, and who is to blame. It knows nothing of ranks or files."""
