# A generated shop of hobby books. Nothing in it is real.
defaults: [files, _self_]
name: generated
users: 1000
items: 1200
seed: 0
