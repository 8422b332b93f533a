k: [10, 20, 50, 100]  # the list lengths that metrics are reported at
