"""A study is one job on one set of nodes. Its strategy chooses the next launches, and the runner starts them."""
