# Every item of one genre loses all feedback. They alone are candidates.
defaults: [none, _self_]
name: genre
target: null
column: genres  # of item_features
