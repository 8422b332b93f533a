# Hold out random pairs. All items are candidates.
defaults: [none, _self_]
name: warm
test: 0.2
