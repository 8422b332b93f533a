# Your own file of held-out interactions.
defaults: [none, _self_]
name: given
test: null
candidates: all  # or test: rank only the items of that file
