# A share of the items lose all feedback and keep their text. They alone are candidates.
defaults: [none, _self_]
name: cold_items
test: 0.2
