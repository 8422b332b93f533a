# A share of the items lose all feedback, and the others that share of their pairs. All are candidates.
defaults: [none, _self_]
name: mixed
test: 0.2
