# Ratings with users' tags (Harper and Konstan, 2015).
defaults: [files, _self_]
name: movielens_small
