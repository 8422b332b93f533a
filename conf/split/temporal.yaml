# Hold out the latest pairs.
defaults: [none, _self_]
name: temporal
test: 0.2
