# Hold out random ratings.
defaults: [none, _self_]
name: ratings
test: auto  # a share; auto is 0.1 from a million ratings up, and else 0.2
