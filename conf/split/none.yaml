# Train on everything.
name: none
validation: 0  # the share held out for choosing settings, drawn as the test part is
seed: 0
